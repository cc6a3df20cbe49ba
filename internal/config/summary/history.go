package summary

import (
	"fmt"
	"io"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/report"
)

func writeHistory(w io.Writer, cfg *config.Config) {
	if cfg.History == history.Off {
		fmt.Fprintf(w, "History is off, and any that was kept is erased.\n")
		return
	}
	fmt.Fprintf(w, "History is kept for %s.\n", report.Length(cfg.History))
}
