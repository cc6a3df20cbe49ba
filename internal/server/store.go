package server

import (
	"log/slog"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func openStore(opts Options) (*slowdoor.Store, error) {
	cfg := opts.Config
	onEvent := func(e slowdoor.Event) { logs.Event(opts.Log, slog.LevelInfo, e) }
	switch cfg.Store.Kind {
	case config.Valkey:
		return valkeystore.Open(valkeystore.Config{URL: cfg.Store.URL, Password: opts.Secrets.StorePassword, OnEvent: onEvent})
	case config.Disk:
		return diskstore.Open(diskstore.Config{Dir: cfg.StateDir, Now: opts.Now, PruneInterval: cfg.PruneInterval, OnEvent: onEvent})
	default:
		return slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: opts.Now, PruneInterval: cfg.PruneInterval}), nil
	}
}
