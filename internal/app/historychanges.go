package app

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// origins are where the changes that are under way have come from. A guard's event does not say
// which request has caused it. But if all that could have are from one place, that is enough.
type origins struct {
	mu       sync.Mutex
	underWay map[string]int
}

// only returns the origin of all the changes under way, or nothing if they differ.
func (o *origins) only() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for origin := range maps.Keys(o.underWay) {
		if len(o.underWay) == 1 {
			return origin
		}
	}
	return ""
}

func (o *origins) add(origin string, n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.underWay == nil {
		o.underWay = map[string]int{}
	}
	if o.underWay[origin] += n; o.underWay[origin] == 0 {
		delete(o.underWay, origin)
	}
}

// BeginChange has the journal say where changes came from, until end is called. Every request
// that can release, block, forget or revoke has to call it.
func (a *App) BeginChange(origin string) (end func()) {
	a.history.origins.add(origin, 1)
	return func() { a.history.origins.add(origin, -1) }
}

// Origin names a face, such as "the dashboard", and the client of a request to it.
func (a *App) Origin(face string, r *http.Request) string {
	if ip := a.Current().ClientIP.IP(r); ip.IsValid() {
		return face + " at " + ip.String()
	}
	return face
}

// NoteChange puts a change to a user in the journal, for which the guard sends no event
// of its own. An empty origin is that of the changes under way.
func (g *Guard) NoteChange(kind slowdoor.EventKind, login slowdoor.Login, origin string) {
	scope := history.Scope{Users: g.Settings.Users, Guard: g.Settings.Name, Site: history.Any}
	g.app.History().Note(history.Entry{Kind: kind, Scope: scope, Realm: login.Realm, User: login.User, IP: login.IP, From: origin})
}

func (a *App) noteBlock(kind slowdoor.EventKind, t Target, length time.Duration) {
	entry := history.Entry{Kind: kind, Scope: history.Everything, Source: t.IP(), Wait: length}
	if t.User != "" {
		entry.Users, entry.Realm, entry.User = t.Users, t.Realm, t.User
	}
	a.History().Note(entry)
}

// noteReset leaves the key out. It may be an API key, and no test can tell that for sure.
func (a *App) noteReset(l *Limit) {
	a.History().Note(history.Entry{Kind: history.LimitReset, Scope: history.Everything, Rule: l.Config.Name})
}
