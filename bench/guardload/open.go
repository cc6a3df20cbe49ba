package main

import (
	"io"
	"log/slog"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
)

func openGuard(cfg *config.Config, out io.Writer) *slowdoor.Guard {
	log, _ := logs.NewQueued(out, false, slog.LevelInfo)
	s := must(server.Listen(app.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: log}))
	return s.App.Current().Top().MainGuard().Guard
}
