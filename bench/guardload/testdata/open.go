// This takes the place of ../open.go in the first release's tree.

package main

import (
	"io"
	"log/slog"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/server/logs"
)

func openGuard(cfg *config.Config, out io.Writer) *slowdoor.Guard {
	s := must(server.Listen(server.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: logs.New(out, false, slog.LevelInfo)}))
	return s.Guard("login")
}
