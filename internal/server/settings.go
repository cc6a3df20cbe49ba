package server

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/server/dashboard"
	"github.com/slowdoor/slowdoor/internal/server/forwardauth"
	"github.com/slowdoor/slowdoor/internal/server/limits"
	"github.com/slowdoor/slowdoor/internal/server/notes"
	"github.com/slowdoor/slowdoor/internal/server/proxy"
)

// handlers are what one version of the settings makes. A request keeps the
// ones that it began with. All state is in the store, so none is lost with them.
type handlers struct {
	cfg    *config.Config
	guards map[string]*slowdoor.Guard
	limits *limits.Set
	api    http.Handler // with the dashboard
	proxy  *proxy.Proxy
}

// apply puts settings that [config.Load] has accepted into effect.
func (s *Server) apply(cfg *config.Config) error {
	old := s.live.Load()
	guards, err := s.newGuards(cfg)
	if err != nil {
		return err
	}
	resolver, err := s.newResolver(cfg.ClientIP)
	if err != nil {
		return err
	}
	set, err := old.limits.With(cfg.Limits, cfg.Allow)
	if err != nil {
		return err
	}
	gate, err := s.newGate(cfg, guards, set)
	if err != nil {
		return err
	}
	book := func(name string) *notes.Book { return notes.Open(s.store, name, s.opts.Secrets.Signing, cfg.MaxKeys) }
	s.live.Store(&handlers{
		cfg:    cfg,
		guards: guards,
		limits: set,
		api: s.dashboard.Handler(dashboard.Config{Settings: cfg, Guards: guards, ClientIP: resolver}, api.New(api.Config{
			Settings: cfg, Secrets: s.opts.Secrets, Guards: guards, Limits: set, Blocks: s.blocks,
			ClientIP: resolver, Log: s.opts.Log, Drain: &s.drain, ForwardAuth: gate, Metrics: s.metrics.Handler,
			DovecotNotes: book("dovecot"),
		})),
		proxy: old.proxy.With(proxy.Config{
			Upstream: cfg.Upstream, Logins: cfg.Logins, Guards: guards, Limits: set, ClientIP: resolver, Log: s.opts.Log,
			Sessions: book("sessions"), CORS: cfg.CORSOrigins, Keys: keyring.New(s.opts.Secrets.Signing, "proxy."),
			Breach: cfg.Breach, DryRun: cfg.DryRun, MinFailure: cfg.MinFailure,
		}),
	})
	notices := cfg.Notices
	notices.UnlockURL = s.unlockURL
	s.notifier.Use(notices)
	old.closeGuards()
	for _, message := range cfg.Warnings {
		s.warn(message)
	}
	names := slices.Sorted(maps.Keys(cfg.Guards))
	if names = slices.DeleteFunc(names, func(name string) bool { return !cfg.Guards[name].DryRun }); len(names) > 0 {
		s.warn("these guards are in a dry run, and stop nothing yet: " + strings.Join(names, ", "))
	}
	return nil
}

// closeGuards ends their detection. Attempts in flight can still be settled.
func (h *handlers) closeGuards() {
	for _, g := range h.guards {
		g.Close()
	}
}

// unlockURL is empty for a guard with no devices, and during an outage.
func (s *Server) unlockURL(ctx context.Context, name string, login slowdoor.Login) string {
	live := s.live.Load()
	if guard := live.guards[name]; guard != nil {
		if token, err := guard.UnlockToken(ctx, login); err == nil {
			return live.cfg.UnlockURL(name, token)
		}
	}
	return ""
}

func (s *Server) newResolver(cfg clientip.Config) (*clientip.Resolver, error) {
	cfg.OnWarning = s.warn
	return clientip.New(cfg)
}

func (s *Server) newGuards(cfg *config.Config) (guards map[string]*slowdoor.Guard, err error) {
	guards = map[string]*slowdoor.Guard{}
	for name, c := range cfg.Guards {
		c.Store, c.Secrets = s.store, s.opts.Secrets.Signing
		observer := s.dashboard.Observer(&c)
		c.OnEvent = func(e slowdoor.Event) {
			logs.Event(s.opts.Log, slog.LevelInfo, e)
			s.metrics.Count(e)
			observer.Observe(&e)
			if !c.DryRun || e.Signal != "" {
				s.notifier.Observe(e)
			}
			if s.opts.OnEvent != nil {
				s.opts.OnEvent(e)
			}
		}
		s.blocks.Guard(&c)
		s.metrics.AddGuard(&c)
		if guards[name], err = slowdoor.New(c); err != nil {
			return nil, err
		}
	}
	return guards, nil
}

func (s *Server) newGate(cfg *config.Config, guards map[string]*slowdoor.Guard, set *limits.Set) (*forwardauth.Gate, error) {
	resolver, err := s.newResolver(cfg.ForwardAuth.ClientIP)
	if err != nil {
		return nil, err
	}
	gate := &forwardauth.Gate{
		ClientIP: resolver, Log: s.opts.Log, CORS: cfg.CORSOrigins,
		Guards: map[string]*slowdoor.Guard{}, Locks: cfg.ForwardAuth.Locks, Limits: set,
	}
	for _, name := range cfg.ForwardAuth.Guards {
		gate.Guards[name] = guards[name]
	}
	return gate, nil
}

// Reload loads the settings again and puts them into effect. If that fails, it
// logs why, and the old ones keep running. Calls must not overlap.
func (s *Server) Reload(load func() (*config.Config, error)) {
	cfg, err := load()
	if err == nil && cfg.EmptyFile {
		// It may be half saved, and would turn every limit off.
		err = &config.Error{Problem: "the file is empty", Hint: "write {} in it to go back to the defaults"}
	}
	if err == nil {
		err = keepsListeners(s.opts.Config, cfg)
	}
	if err == nil {
		err = s.apply(cfg)
	}
	s.metrics.Reloaded(err == nil)
	if err != nil {
		hint := ""
		if bad, ok := errors.AsType[*config.Error](err); ok {
			hint = bad.Hint
		}
		s.opts.Log.Error("reload_failed", "error", err, "hint", hint, "message", "the old settings keep running")
		return
	}
	if names := needRestart(s.opts.Config, cfg); len(names) > 0 {
		s.warn("these settings change only with a restart: " + strings.Join(names, ", "))
	}
	s.opts.Log.Info("reloaded", "guards", len(cfg.Guards), "logins", len(cfg.Logins), "limits", len(cfg.Limits))
}

func keepsListeners(running, next *config.Config) error {
	var setting string
	switch {
	case (running.Upstream == nil) != (next.Upstream == nil):
		setting = "upstream"
	case (running.TLS == nil) != (next.TLS == nil):
		setting = "tls"
	case (running.APITLS == nil) != (next.APITLS == nil):
		setting = "api_tls"
	default:
		return nil
	}
	return &config.Error{Setting: setting, Problem: "cannot be added or removed while running", Hint: "restart the server"}
}

func needRestart(running, next *config.Config) []string {
	var names []string
	note := func(name string, same bool) {
		if !same {
			names = append(names, name)
		}
	}
	note("listen", running.Listen == next.Listen)
	note("api_listen", running.APIListen == next.APIListen)
	note("state_dir", running.StateDir == next.StateDir)
	note("store", running.Store == next.Store)
	note("prune_interval", running.PruneInterval == next.PruneInterval)
	note("log_format", running.LogJSON == next.LogJSON)
	note("log_level", running.LogLevel == next.LogLevel)
	return names
}
