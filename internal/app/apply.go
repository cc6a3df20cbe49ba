package app

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// Apply puts settings that [config.Load] has accepted into effect. A guard or a
// limit that keeps its name is changed in place, so it loses no count, waiter or
// signal. Calls must not overlap.
func (a *App) Apply(cfg *config.Config) error {
	old := a.Current()
	next := &State{Config: cfg, Guards: map[string]*Guard{}, Limits: map[string]*Limit{}}
	parts := gate.Options{
		Guards: map[string]*slowdoor.Guard{}, Limiters: map[string]*slowdoor.Limiter{},
		Store: a.Store, Secrets: a.Secrets.Signing, MaxKeys: cfg.MaxKeys, Log: a.Log, Work: a.work,
		SendLink: a.SendLink, Hold: a.Hold,
	}

	var err error
	if next.ClientIP, err = a.newResolver(cfg.ClientIP); err != nil {
		return err
	}
	if parts.ForwardAuthIP, err = a.newResolver(cfg.ForwardAuthIP); err != nil {
		return err
	}
	for name, settings := range cfg.Guards {
		if next.Guards[name], err = a.applyGuard(old.Guards[name], settings); err != nil {
			return err
		}
		parts.Guards[name] = next.Guards[name].Guard
	}
	for _, settings := range cfg.Limits {
		name := settings.Config.Name
		if next.Limits[name], err = a.applyLimit(old.Limits[name], settings); err != nil {
			return err
		}
		parts.Limiters[name] = next.Limits[name].Limiter
	}
	parts.ClientIP = next.ClientIP
	next.Gate = gate.New(cfg.Site, parts)
	a.state.Store(next)

	for name, g := range old.Guards {
		if next.Guards[name] == nil {
			g.Close() // its attempts in flight can still be settled
		}
	}
	a.warnAbout(next)
	return nil
}

func (a *App) newResolver(cfg clientip.Config) (*clientip.Resolver, error) {
	cfg.OnWarning = a.Warn
	return clientip.New(cfg)
}

// applyGuard changes a running guard, or starts one if that is nil.
func (a *App) applyGuard(running *Guard, settings slowdoor.Config) (g *Guard, err error) {
	g = &Guard{Names: config.Names(settings), app: a}
	settings.Store, settings.Secrets, settings.OnEvent = a.Store, a.Secrets.Signing, a.reporter(slog.LevelInfo)
	denied := settings.Block
	settings.Block = func(login slowdoor.Login) time.Duration {
		wait := a.blocks.wait(login, g.Names)
		if denied != nil {
			wait = max(wait, denied(login))
		}
		return wait
	}
	if running != nil {
		g.Guard, err = running.Guard, running.Update(settings)
	} else {
		g.Guard, err = slowdoor.New(settings)
	}
	if err != nil {
		return nil, err
	}
	settings.Policy = g.Policy()
	g.Settings, g.Addresses = settings, ident.Mask{V4: 32, V6: settings.Policy.IPPrefixV6}
	return g, nil
}

// applyLimit changes a running limit, or starts one if that is nil.
func (a *App) applyLimit(running *Limit, settings gate.Limit) (l *Limit, err error) {
	l = &Limit{Limit: settings}
	c := settings.Config
	c.Store, c.OnEvent = a.Store, a.reporter(settings.LogLevel)
	if running != nil {
		l.Limiter, err = running.Limiter, running.Limiter.Update(c)
	} else {
		l.Limiter, err = slowdoor.NewLimiter(c)
	}
	return l, err
}

func (a *App) warnAbout(s *State) {
	for _, message := range s.Config.Warnings {
		a.Warn(message)
	}
	if dry := slices.DeleteFunc(s.GuardNames(), func(name string) bool { return !s.Guards[name].Settings.DryRun }); len(dry) > 0 {
		a.Warn("these guards are in a dry run, and stop nothing yet: " + strings.Join(dry, ", "))
	}
}

// Reload loads the settings again and puts them into effect. If that fails, it
// logs why, and the old ones keep running. Calls must not overlap.
func (a *App) Reload(load func() (*config.Config, error)) {
	var ignored []string
	cfg, err := load()
	if err == nil {
		ignored, err = cfg.Follow(a.Current().Config)
	}
	if err == nil {
		err = a.Apply(cfg)
	}
	a.reloadFailed.Store(err != nil)
	if err != nil {
		hint := ""
		if bad, ok := errors.AsType[*config.Error](err); ok {
			hint = bad.Hint
		}
		a.Log.Error("reload_failed", "error", err, "hint", hint, "message", "the old settings keep running")
		return
	}
	if len(ignored) > 0 {
		a.Warn("these settings change only with a restart: " + strings.Join(ignored, ", "))
	}
	a.Log.Info("reloaded", "guards", len(cfg.Guards), "logins", len(cfg.Logins), "limits", len(cfg.Limits))
}

// ReloadFailed reports whether the last reload left the old settings running.
func (a *App) ReloadFailed() bool { return a.reloadFailed.Load() }
