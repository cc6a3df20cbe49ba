package app

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// Apply puts settings that [config.Load] has accepted into effect. A guard or a
// limit that keeps its name is changed in place, so it loses no count, waiter or signal.
func (a *App) Apply(cfg *config.Config) error {
	a.applying.Lock()
	defer a.applying.Unlock()
	a.claimUsers(cfg)
	if err := a.apply(cfg); err != nil {
		return err
	}
	a.warnAbout(a.Current())
	return nil
}

func (a *App) apply(cfg *config.Config) (err error) {
	old := a.Current()
	next := &State{
		Config: cfg, Limits: map[string]*Limit{}, Webmail: gate.OpenWebmailLogins(a.Store, a.Secrets.Signing, cfg.MaxKeys),
		byName: map[string]*Site{}, byUsers: map[string]*Site{}, hasPlaces: cfg.HasPlaces(),
	}
	parts := gate.Options{
		Limiters: map[string]*slowdoor.Limiter{}, Store: a.Store, Secrets: a.Secrets.Signing, MaxKeys: cfg.MaxKeys, Work: a.work,
		WebmailLogins: next.Webmail, SendLink: a.SendLink, Hold: a.Hold,
	}
	if next.ClientIP, err = a.newResolver(cfg.ClientIP); err != nil {
		return err
	}
	if parts.ForwardAuthIP, err = a.newResolver(cfg.ForwardAuthIP); err != nil {
		return err
	}
	parts.ClientIP = next.ClientIP

	for _, settings := range cfg.AllSites() {
		site := &Site{Site: settings, Users: settings.Users, Guards: map[string]*Guard{}}
		if site.Name == "" {
			site.Users = cmp.Or(site.Users, a.claim.users)
		}
		next.Sites, next.byName[site.Name] = append(next.Sites, site), site
		next.byUsers[site.Users] = cmp.Or(next.byUsers[site.Users], site)
	}
	for _, site := range next.Sites {
		for _, settings := range site.Limits {
			name := settings.Config.Name
			if next.Limits[name], err = a.applyLimit(old.Limits[name], settings, site.Name); err != nil {
				return err
			}
			parts.Limiters[name] = next.Limits[name].Limiter
		}
		if err := a.applyGuards(site, old, next); err != nil {
			return err
		}
		site.Gate = a.newGate(site, cfg, parts)
	}
	if err := a.applyHistory(next); err != nil {
		return err
	}
	a.rates.govern(next.Limits)
	a.state.Store(next)

	for _, g := range old.AllGuards() {
		if site := next.byUsers[g.Site.Users]; site == nil || site.Guards[g.Settings.Name] == nil {
			g.Close() // its attempts in flight can still be settled
		}
	}
	return nil
}

func (a *App) newGate(site *Site, cfg *config.Config, parts gate.Options) *gate.Gate {
	parts.Guards, parts.Log = map[string]*slowdoor.Guard{}, a.Log
	for name, g := range site.Guards {
		parts.Guards[name] = g.Guard
	}
	if site.Name != "" {
		parts.Scope, parts.Log = "site "+site.Name, a.Log.With("site", site.Name)
	} else if site.Users != "" {
		parts.Scope = "users " + site.Users
	}
	settings := site.Settings
	settings.Limits = cfg.LimitsOf(site.Site)
	return gate.New(settings, parts)
}

// applyGuards gives a site the guards of its users. The first site with those starts or changes them.
func (a *App) applyGuards(site *Site, old, next *State) (err error) {
	if first := next.byUsers[site.Users]; first != site {
		for name, g := range first.Guards {
			shared := *g
			shared.Site, site.Guards[name] = site, &shared
		}
		return nil
	}
	// Events that come from no login, such as signals, can name a site if only one has these users.
	only := site.Name
	if slices.ContainsFunc(next.Sites, func(other *Site) bool { return other != site && other.Users == site.Users }) {
		only = ""
	}
	for name, settings := range site.Site.Guards {
		var running *Guard
		if before := old.byUsers[site.Users]; before != nil {
			running = before.Guards[name]
		}
		settings.Users, settings.OnEvent = site.Users, a.reporter(slog.LevelInfo, only)
		if site.Guards[name], err = a.applyGuard(running, settings); err != nil {
			return err
		}
		site.Guards[name].Site = site
	}
	return nil
}

func (a *App) newResolver(cfg clientip.Config) (*clientip.Resolver, error) {
	cfg.OnWarning = a.Warn
	return clientip.New(cfg)
}

// applyGuard changes a running guard, or starts one if that is nil.
func (a *App) applyGuard(running *Guard, settings slowdoor.Config) (g *Guard, err error) {
	g = &Guard{app: a}
	settings.Store, settings.Secrets = a.Store, a.Secrets.Signing
	denied := settings.Block
	users, names := settings.Users, config.Names(settings)
	settings.Block = func(login slowdoor.Login) time.Duration {
		var wait time.Duration
		if a.blocks.exist() {
			wait = a.blocks.wait(subject{login, users, names})
		}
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
	g.describe(settings)
	return g, nil
}

// applyLimit changes a running limit, or starts one if that is nil.
func (a *App) applyLimit(running *Limit, settings gate.Limit, site string) (l *Limit, err error) {
	l = &Limit{Limit: settings}
	c := settings.Config
	c.Store, c.OnEvent = a.Store, a.reporter(settings.LogLevel, site)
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
	a.warnAboutRates(s)
	var dry []string
	for _, g := range s.AllGuards() {
		if g.Settings.DryRun && (g.Site.Name == "" || !s.Top().MainGuard().Settings.DryRun) {
			dry = append(dry, strings.TrimPrefix(g.Site.Name+"/"+g.Settings.Name, "/"))
		}
	}
	if len(dry) > 0 {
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
	guards, logins := len(cfg.Guards), len(cfg.Logins)
	for _, site := range cfg.Sites {
		logins += len(site.Logins)
	}
	a.Log.Info("reloaded", "guards", guards, "logins", logins, "limits", len(a.Current().Limits), "sites", len(cfg.Upstreams()))
}

// ReloadFailed reports whether the last reload left the old settings running.
func (a *App) ReloadFailed() bool { return a.reloadFailed.Load() }
