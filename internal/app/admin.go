package app

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// This file has what an administrator can do, where that is more than a call to a
// guard. The API and the dashboard call it, and the commands call the API.

// A Mistake is an error in what was asked for. Its text is a sentence for whoever asked.
type Mistake struct {
	Text     string
	NotFound bool // what it names does not exist
}

func (m *Mistake) Error() string { return m.Text }

// Released is how many entries and blocks a release has removed.
type Released struct{ Entries, Blocks int }

// Release is [slowdoor.Guard.Release], and also lifts the blocks on the login's
// user and on its one address. A block on a network is about others too, so it stays.
func (g *Guard) Release(ctx context.Context, login slowdoor.Login) (done Released, err error) {
	if done.Entries, err = g.Guard.Release(ctx, login); err != nil {
		return done, err
	}
	done.Blocks, err = g.app.lift(ctx, func(t Target) bool { return t.covers(g.subject(login)) && t.Range.From() == t.Range.To() })
	return done, err
}

// An UnlockLink has a URL only if public_url is set.
type UnlockLink struct{ Token, URL string }

// UnlockLink makes a link for a user, and logs that.
func (g *Guard) UnlockLink(ctx context.Context, login slowdoor.Login) (UnlockLink, error) {
	link, err := g.NoticeLink(ctx, login)
	if err == nil {
		g.app.Log.Info("unlock_link_made", append(g.LogAttrs(), "user", ident.ClipName(login.User))...)
	}
	return link, err
}

// NoticeLink is UnlockLink for a notice, which is no administrator's doing and is not logged.
func (g *Guard) NoticeLink(ctx context.Context, login slowdoor.Login) (UnlockLink, error) {
	token, err := g.UnlockToken(ctx, login)
	if _, noDevices := errors.AsType[*slowdoor.ConfigError](err); noDevices {
		err = &Mistake{Text: "This guard has no device lane, so it has no unlock links."}
	}
	if err != nil {
		return UnlockLink{}, err
	}
	return UnlockLink{token, g.Site.UnlockURL(g.Settings.Name, token)}, nil
}

// IsBlocked reports whether an administrator has shut a login out. The setting deny is not that.
func (g *Guard) IsBlocked(login slowdoor.Login) bool { return g.app.blocks.wait(g.subject(login)) > 0 }

// Blocks returns the blocks that refuse a login, oldest first. For a login with
// no user and no address, it returns them all.
func (g *Guard) Blocks(ctx context.Context, login slowdoor.Login) ([]Block, error) {
	blocks, err := g.app.blocks.list(ctx)
	if login.User != "" || login.IP.IsValid() {
		blocks = slices.DeleteFunc(blocks, func(b Block) bool { return !b.covers(g.subject(login)) })
	}
	return blocks, err
}

// Block shuts addresses out of every guard, or a user out of those for its users, for
// a time, in place of any earlier block on it.
func (a *App) Block(ctx context.Context, target Target, length time.Duration) error {
	err := a.blocks.add(ctx, target, length)
	if err == nil {
		a.Log.Info("blocked", append(target.logAttrs(), "wait_seconds", int64(length/time.Second))...)
	}
	return err
}

// TargetToLift is [State.ParseTarget], but also takes the users of a site that has been removed.
func (s *State) TargetToLift(site, realm, user, ip string) (Target, error) {
	if _, err := s.Site(site); err == nil || user == "" {
		return s.ParseTarget(site, realm, user, ip)
	}
	target, err := s.ParseTarget("", realm, user, ip)
	target.Users = site
	return target, err
}

// Unblock ends the block on exactly a target, and reports whether there was one.
func (a *App) Unblock(ctx context.Context, target Target) (bool, error) {
	n, err := a.lift(ctx, func(t Target) bool { return t == target })
	return n > 0, err
}

func (a *App) lift(ctx context.Context, match func(Target) bool) (int, error) {
	lifted, err := a.blocks.lift(ctx, match)
	for _, target := range lifted {
		a.Log.Info("unblocked", target.logAttrs()...)
	}
	return len(lifted), err
}

// ResetLimit forgets the requests of a key, given as a caller of the API would send it.
func (a *App) ResetLimit(ctx context.Context, l *Limit, text string) error {
	key := l.Key.OfText(text)
	err := l.Limiter.Reset(ctx, key)
	if err == nil {
		a.Log.Info("limit_reset", "limit", l.Config.Name, "key", ident.KeyForLog(key))
	}
	return err
}
