package app

import (
	"cmp"
	"log/slog"
	"net/url"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// Parts are what a Go program has made for itself, and goes on owning. There is at least one
// guard or limiter, and no two have the same name and users.
type Parts struct {
	Guards      []*slowdoor.Guard
	Limiters    []*slowdoor.Limiter
	History     *history.Recorder // may be nil
	UnlockPages map[*slowdoor.Guard]*url.URL
	ClientIP    *clientip.Resolver
	Log         *slog.Logger
}

// Embed returns an app for administering a program's parts. It has no gates and no secrets,
// and must not be given to Apply, Stop or Close. Its guards heed the blocks until detach is called.
func Embed(parts Parts) (a *App, detach func(), err error) {
	var undo []func()
	if parts.History == nil {
		// A recorder that is off erases its store's history, so it gets an empty one.
		empty := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		if parts.History, err = history.Open(history.Config{Store: empty, Keep: history.Off}); err != nil {
			empty.Close()
			return nil, nil, err
		}
		undo = append(undo, func() {
			parts.History.Close()
			empty.Close()
		})
	}

	a = newApp(parts.store(), parts.ratesStore(), Options{Log: parts.Log})
	a.parts = &parts
	a.history.recorder.Store(parts.History)
	for _, g := range parts.Guards {
		parts.History.Describe(g.Config())
		undo = append(undo, g.Extend(slowdoor.Extension{Block: a.blocksFor(g), OnEvent: a.extendBlocks}))
	}
	a.rates.govern(a.Current().Limits)
	return a, func() {
		for _, step := range undo {
			step()
		}
		a.blocks.close()
		a.rates.close()
	}, nil
}

// IsEmbedded reports whether the app has come from [Embed].
func (a *App) IsEmbedded() bool { return a.parts != nil }

// store returns the one that keeps the blocks.
func (p *Parts) store() *slowdoor.Store {
	if len(p.Guards) > 0 {
		return p.Guards[0].Config().Store
	}
	return p.Limiters[0].Config().Store
}

// ratesStore returns the one that keeps administrators' rates. A limiter's own store comes first,
// unless it is in memory, where a rate would neither reach other replicas nor survive a restart.
func (p *Parts) ratesStore() *slowdoor.Store {
	for _, l := range p.Limiters {
		s := l.Config().Store
		if _, inMemory := store.Of(s).Backend.(*memory.Store); !inMemory {
			return s
		}
	}
	return p.store()
}

// blocksFor returns a guard's [slowdoor.Config.Block].
func (a *App) blocksFor(g *slowdoor.Guard) func(slowdoor.Login) time.Duration {
	users := g.Config().Users
	return func(login slowdoor.Login) time.Duration {
		// An update can change how the guard compares names, and asking it allocates. So it
		// is asked only about a login that is blocked when names are compared most loosely.
		if a.blocks.wait(subject{login, users, ident.Names{}}) == 0 {
			return 0
		}
		return a.blocks.wait(subject{login, users, config.Names(g.Config())})
	}
}

// stateOfParts describes the parts as they are now, since the program may update them at any
// time. Each set of users becomes a site, and the first by name stands for the top level.
func (a *App) stateOfParts() *State {
	s := &State{
		Config:   &config.Config{Store: describeStore(a.Store), History: a.History().Keep()},
		ClientIP: a.parts.ClientIP, Limits: map[string]*Limit{}, byName: map[string]*Site{}, byUsers: map[string]*Site{},
	}
	siteOf := func(users string) *Site {
		if s.byUsers[users] == nil {
			site := &Site{Site: &config.Site{Users: users}, Users: users, Guards: map[string]*Guard{}, isSetOfUsers: true}
			site.Name = users
			s.Sites, s.byUsers[users], s.byName[users] = append(s.Sites, site), site, site
		}
		return s.byUsers[users]
	}
	for _, guard := range a.parts.Guards {
		settings := guard.Config()
		g := &Guard{Guard: guard, Site: siteOf(settings.Users), unlockPage: a.parts.UnlockPages[guard], app: a}
		g.describe(settings)
		g.Site.Guards[settings.Name] = g
		if g.Site.mainGuard == "" || settings.Name == gate.DefaultGuard {
			g.Site.mainGuard = settings.Name
		}
	}
	if len(s.Sites) == 0 {
		siteOf("")
	}
	slices.SortFunc(s.Sites, func(a, b *Site) int { return cmp.Compare(a.Name, b.Name) })
	s.byName[""] = s.Top()

	for _, l := range a.parts.Limiters {
		settings := l.Config()
		s.Limits[settings.Name] = &Limit{Limit: gate.Limit{Config: settings, Key: gate.ByUser}, Limiter: l} // keys are taken as they are
	}
	return s
}

// describeStore names a store after its backend's package, as the setting store does.
func describeStore(s *slowdoor.Store) config.Store {
	kind := path.Base(reflect.TypeOf(store.Of(s).Backend).Elem().PkgPath())
	return config.Store{Kind: kind, Name: kind}
}
