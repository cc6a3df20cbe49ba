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
	if d := cfg.Notices.Digest; d != nil {
		var to []string
		if d.ByMail {
			to = append(to, cfg.Notices.Mail.Operator)
		}
		for _, chat := range d.Chats {
			to = append(to, chat.Name)
		}
		fmt.Fprintf(w, "A digest of it goes to %s each day at %02d:%02d, %s.\n", join(to, " and "), d.Hour, d.Minute, d.Zone)
	}
}
