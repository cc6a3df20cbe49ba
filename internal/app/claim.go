package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Servers on one shared store may be replicas, which have to share their users, or may guard
// different apps, whose users have nothing to do with each other. Unless the settings name
// the users, a server finds out from a register in the store. The first app there has the
// default users, and so keeps what it stored before there was a register. Each further
// app is given a set of its own.

const (
	registerVersion = 1
	mostRegistered  = 1000

	// A server renews its place in the register, which shows that its app is being served.
	renewInterval = 5 * time.Second
	servingLife   = 3 * renewInterval
)

// A guardedApp is what tells one app from another.
type guardedApp struct {
	Preset    string   `json:"preset,omitempty"`
	Routes    []string `json:"routes"` // of its logins
	PublicURL string   `json:"public_url,omitempty"`
	Upstream  string   `json:"upstream"`
}

func appOf(s *config.Site) guardedApp {
	app := guardedApp{Preset: s.App, Upstream: s.Upstream.Address()}
	for _, login := range s.Logins {
		for _, pattern := range login.Match {
			app.Routes = append(app.Routes, pattern.String())
		}
	}
	if s.PublicURL != nil {
		app.PublicURL = strings.ToLower(s.PublicURL.Host) + strings.TrimRight(s.PublicURL.Path, "/")
	}
	return app
}

// couldBe reports whether two servers could be guarding one app, wherever they reach it.
func (a *guardedApp) couldBe(b *guardedApp) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	sharesRoute := slices.ContainsFunc(a.Routes, func(route string) bool { return slices.Contains(b.Routes, route) })
	return agree(a.Preset, b.Preset) && (sharesRoute || a.Upstream == b.Upstream) && (agree(a.PublicURL, b.PublicURL) || a.Upstream == b.Upstream)
}

// is reports whether they plainly are.
func (a *guardedApp) is(b *guardedApp) bool {
	if a.PublicURL != "" && b.PublicURL != "" {
		return a.couldBe(b) && a.PublicURL == b.PublicURL
	}
	return a.couldBe(b) && a.Upstream == b.Upstream
}

type registration struct {
	guardedApp
	Users   string           `json:"users"`
	Servers map[string]int64 `json:"servers"` // until when each counts as serving it
}

// enter finds a server's app in the register, or adds it. An app that nobody is serving
// any more may have moved to another address, and is then not taken for a new one.
func enter(register []*registration, app guardedApp, now int64) ([]*registration, *registration) {
	for _, fits := range []func(*registration) bool{
		func(r *registration) bool { return r.is(&app) },
		func(r *registration) bool { return r.couldBe(&app) && !r.isServed(now) },
	} {
		if i := slices.IndexFunc(register, fits); i >= 0 {
			return register, register[i]
		}
	}
	fresh := &registration{}
	if len(register) > 0 {
		fresh.Users = cmp.Or(app.Preset, "app") + "-" + strings.ToLower(rand.Text()[:6])
	}
	if len(register) >= mostRegistered {
		register = slices.Delete(register, 1, 2) // the first has to keep the default users taken
	}
	return append(register, fresh), fresh
}

// A claim is this server's place in the register. The app's lock for applying guards it.
type claim struct {
	id      string
	users   string // the top level's, if its settings name none
	found   bool   // the register has been read
	cancel  context.CancelFunc
	renewer sync.WaitGroup
}

func needsClaim(cfg *config.Config) bool {
	usesDefault := func(s *config.Site) bool { return s.NamesUsers && (s.Name == "" || s.Users == "") }
	return cfg.Store.IsShared() && cfg.Upstream != nil && len(cfg.Logins) > 0 && !slices.ContainsFunc(cfg.AllSites(), usesDefault)
}

// claimUsers finds the top level's users. If the store is down they are the default ones,
// until it is back.
func (a *App) claimUsers(cfg *config.Config) {
	c := &a.claim
	if !needsClaim(cfg) {
		c.users, c.found = "", false
		return
	}
	if c.cancel == nil {
		var ctx context.Context
		ctx, c.cancel = context.WithCancel(context.Background())
		c.id = rand.Text()
		c.renewer.Go(func() { a.keepClaim(ctx) })
	}
	a.enroll(cfg, servingLife)
}

func (a *App) register() *store.Side {
	return store.OpenSide(a.Store, store.SideOptions{Name: "apps.", MaxKeys: 1})
}

// enroll says in the register for how much longer this server counts as serving its app.
func (a *App) enroll(cfg *config.Config, life time.Duration) {
	c, app := &a.claim, appOf(&cfg.Site)
	var (
		users   string
		damaged error
	)
	err := a.register().Update(context.Background(), [16]byte{}, func(now int64, old []byte) *store.Record {
		var register []*registration
		if damaged = nil; len(old) > 0 && (old[0] != registerVersion || json.Unmarshal(old[1:], &register) != nil || slices.Contains(register, nil)) {
			damaged = wire.ErrDamaged
			return nil
		}
		// A running server keeps its users, whatever a reload has changed.
		var own *registration
		switch i := slices.IndexFunc(register, func(r *registration) bool { return r.Users == c.users }); {
		case !c.found:
			register, own = enter(register, app, now)
		case i >= 0:
			own = register[i]
		default: // the store has lost it
			own = &registration{Users: c.users}
			register = append(register, own)
		}
		users, own.guardedApp = own.Users, app
		own.serve(c.id, now, life)
		text, _ := json.Marshal(register) // it has only strings and numbers
		return &store.Record{Value: append([]byte{registerVersion}, text...), Expires: now + longestClockJump.Milliseconds(), Permanent: true}
	})
	if err != nil || damaged != nil {
		return // the store reports its own outage
	}
	if !c.found && users != "" {
		a.Warn(fmt.Sprintf("the store also serves another app, so this one has users of its own, named %s; if the two are one app, "+
			"set users: %s on all its servers, and to silence this set users: %[1]s", users, config.DefaultUsers))
	}
	c.users, c.found = users, true
}

func (r *registration) serve(server string, now int64, life time.Duration) {
	servers := map[string]int64{server: now + life.Milliseconds()}
	for id, until := range r.Servers {
		if id != server && until > now {
			servers[id] = until
		}
	}
	r.Servers = servers
}

func (r *registration) isServed(now int64) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Servers)), func(until int64) bool { return until > now })
}

// keepClaim renews the claim until ctx ends, and then gives it up.
func (a *App) keepClaim(ctx context.Context) {
	renew := func(life time.Duration) {
		a.applying.Lock()
		defer a.applying.Unlock()
		cfg, before := a.Current().Config, a.claim.users
		if needsClaim(cfg) {
			a.enroll(cfg, life)
		}
		if a.claim.users != before && life > 0 {
			_ = a.apply(cfg) // these settings have been applied before
		}
	}
	for tick := time.Tick(renewInterval); ; {
		select {
		case <-ctx.Done():
			renew(0)
			return
		case <-tick:
			renew(servingLife)
		}
	}
}

func (c *claim) stop() {
	if c.cancel != nil {
		c.cancel()
		c.renewer.Wait()
	}
}
