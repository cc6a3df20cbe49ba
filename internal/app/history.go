package app

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync/atomic"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// A keeper has the app's recorder. Servers of different apps may share a store, and each
// then has a history of its own, named after the users that it has claimed.
type keeper struct {
	recorder atomic.Pointer[history.Recorder] // nil until the first Apply
	name     string                           // the app's lock for applying guards it
}

// observe is for the events of the guards, the limits and the store.
func (k *keeper) observe(e slowdoor.Event) {
	if r := k.recorder.Load(); r != nil {
		r.Observe(e)
	}
}

func (k *keeper) close() {
	if r := k.recorder.Load(); r != nil {
		_ = r.Close() // the store has reported its own outage
	}
}

// History returns the recorder. While history is off, that answers [history.ErrOff].
func (a *App) History() *history.Recorder { return a.history.recorder.Load() }

// LacksHistory reports whether an embedding program keeps no history. Unlike the server's
// administrator, its operators cannot turn that on, so they are not shown what it would give.
func (a *App) LacksHistory() bool { return a.IsEmbedded() && a.History().Keep() == history.Off }

// applyHistory starts the recorder, or changes how long it keeps things.
func (a *App) applyHistory(next *State) error {
	r, keep := a.History(), next.Config.History
	if r == nil || a.history.name != a.claim.users {
		a.history.close()
		host, _ := os.Hostname() // the journal can do without it
		var err error
		r, err = history.Open(history.Config{
			Store: a.Store, Secrets: a.Secrets.Signing, Keep: keep, Name: a.claim.users, Replica: host, Now: a.Now,
		})
		if err != nil {
			return err
		}
		a.history.name = a.claim.users
		a.history.recorder.Store(r)
	}
	for _, g := range next.AllGuards() {
		r.Describe(g.Settings)
	}
	return r.SetKeep(keep)
}

// RecentAttempts is [history.Recorder.Attempts] at this guard, on all the sites that share it.
// Its error is [history.ErrOff] if history is off. In an outage it is [slowdoor.ErrUnavailable],
// and comes with the attempts that this replica has not been able to write.
func (g *Guard) RecentAttempts(ctx context.Context, login slowdoor.Login) ([]history.Attempt, error) {
	return g.app.History().Attempts(ctx, g.Settings.Users, g.Settings.Name, login)
}

// HistoryScope is this guard, on its one site.
func (g *Guard) HistoryScope() history.Scope {
	return history.Scope{Users: g.Settings.Users, Guard: g.Settings.Name, Site: g.Site.historyName()}
}

func (s *Site) historyName() string {
	if s.isSetOfUsers {
		return history.Any
	}
	return s.Name
}

// Has reports whether a scope of recorded attempts belongs to the site.
func (s *Site) Has(scope history.Scope) bool {
	return scope.Users == s.Users && (scope.Site == s.Name || s.isSetOfUsers)
}

// HistoryScope returns the scope with a site's and a guard's name, either of which may be empty
// for them all. The name of a set of users stands for all its sites. Its error is a *[Mistake].
func (s *State) HistoryScope(siteName, guardName string) (history.Scope, error) {
	scope, sites := history.Scope{Users: history.Any, Guard: cmp.Or(guardName, history.Any), Site: history.Any}, s.Sites
	if siteName != "" {
		site, err := s.Site(siteName)
		if err != nil {
			return scope, err
		}
		if scope.Users, sites = site.Users, []*Site{site}; site.Name == siteName {
			scope.Site = site.historyName()
		}
	}
	if guardName != "" && !slices.ContainsFunc(sites, func(site *Site) bool { return site.Guards[guardName] != nil }) {
		return scope, notFound("guard", guardName, sites[0].GuardNames())
	}
	return scope, nil
}

// SiteOf returns the site that a part of the history is about, or nil if it is about all
// users, or the site is gone. Of several sites with the same users, it returns the first.
func (s *State) SiteOf(scope history.Scope) *Site {
	if site := s.byName[scope.Site]; site != nil && site.Users == scope.Users {
		return site
	}
	return s.byUsers[scope.Users]
}
