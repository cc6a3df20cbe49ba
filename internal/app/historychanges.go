package app

import (
	"context"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// NoteChange puts a change to a user in the journal, for which the guard sends no event
// of its own.
func (g *Guard) NoteChange(ctx context.Context, kind slowdoor.EventKind, login slowdoor.Login) {
	scope := history.Scope{Users: g.Settings.Users, Guard: g.Settings.Name, Site: history.Any}
	g.app.History().Note(ctx, history.Entry{Kind: kind, Scope: scope, Realm: login.Realm, User: login.User, IP: login.IP})
}

func (a *App) noteBlock(ctx context.Context, kind slowdoor.EventKind, t Target, length time.Duration) {
	entry := history.Entry{Kind: kind, Scope: history.Everything, Source: t.IP(), Wait: length}
	if t.User != "" {
		entry.Users, entry.Realm, entry.User = t.Users, t.Realm, t.User
	}
	a.History().Note(ctx, entry)
}

// noteReset leaves the key out. It may be an API key, and no test can tell that for sure.
func (a *App) noteReset(ctx context.Context, l *Limit) {
	a.History().Note(ctx, history.Entry{Kind: history.LimitReset, Scope: history.Everything, Rule: l.Config.Name})
}
