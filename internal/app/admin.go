package app

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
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

// Released is how many entries and blocks a release has removed, and from which account.
type Released struct {
	Entries, Blocks int
	Names           []string
}

// Release is [slowdoor.Guard.Release] for all the names that the site's guards know of an
// account. It also lifts the blocks on those, and on the login's one address. A block on a
// network is about others too, so it stays.
func (g *Guard) Release(ctx context.Context, login slowdoor.Login) (done Released, err error) {
	logins := []slowdoor.Login{login}
	if login.User != "" {
		whom, parts, err := g.parts(ctx, login)
		if err != nil {
			return done, err
		}
		for _, part := range parts[1:] {
			n, err := g.Guard.Release(ctx, as(login, part))
			if done.Entries += n; err != nil {
				return done, err
			}
		}
		logins, done.Names = whom.logins(g, login.IP), whom.Names
	}
	n, err := g.Guard.Release(ctx, login)
	if done.Entries += n; err != nil {
		return done, err
	}
	lifted, err := g.app.lift(ctx, func(t Target) bool { return t.coversAny(g, logins) && t.Range.From() == t.Range.To() })
	done.Blocks = len(lifted)
	return done, err
}

// Forgotten is what [Guard.Forget] has changed.
type Forgotten struct {
	slowdoor.Account          // as it was; if it is not Known, nothing was
	AtOtherGuards    []string // the site's guards at which the name still has trust
}

// as returns a login under the name of a part of its account.
func as(login slowdoor.Login, part slowdoor.Account) slowdoor.Login {
	login.User = part.Names[0]
	return login
}

// Forget is [slowdoor.Guard.Forget] for all the names that the site's guards know of an
// account, and says whose trust has gone.
func (g *Guard) Forget(ctx context.Context, login slowdoor.Login) (done Forgotten, err error) {
	whom, parts, err := g.parts(ctx, login)
	if err != nil {
		return done, err
	}
	done.Account = slowdoor.Account{Realm: whom.Realm, Name: whom.Name, Email: whom.Email, Names: whom.Names, Alike: whom.Alike}
	for _, part := range parts {
		err = g.Guard.Forget(ctx, as(login, part))
		if _, isMisspelt := errors.AsType[*slowdoor.SpellingError](err); err != nil && !isMisspelt {
			return done, err
		}
		done.Known = done.Known || part.Known
		done.Addresses, done.Devices = append(done.Addresses, part.Addresses...), append(done.Devices, part.Devices...)
	}
	for _, a := range whom.Addresses {
		done.AtOtherGuards = withNew(done.AtOtherGuards, []string{a.Guard})
	}
	for _, d := range whom.Devices {
		done.AtOtherGuards = withNew(done.AtOtherGuards, []string{d.Guard})
	}
	done.AtOtherGuards = slices.DeleteFunc(done.AtOtherGuards, func(name string) bool { return name == g.Settings.Name })
	return done, nil
}

// Revoke takes its trust from one device of an account, or else from login.IP.
func (g *Guard) Revoke(ctx context.Context, login slowdoor.Login, device string) error {
	if login.User == "" || (device != "") == login.IP.IsValid() {
		return &Mistake{Text: "Name a user, and either a device or an address."}
	}
	what, revoke := "address", g.RevokeAddress
	if device != "" {
		what, revoke = "device", func(ctx context.Context, login slowdoor.Login) error {
			return g.RevokeDevice(ctx, login, strings.ToLower(device))
		}
	}
	_, parts, err := g.parts(ctx, login)
	if err != nil {
		return err
	}
	var found bool
	for _, part := range parts {
		err := revoke(ctx, as(login, part))
		if found = found || err == nil; err != nil && !errors.Is(err, slowdoor.ErrNotFound) {
			return err
		}
	}
	if !found {
		return &Mistake{Text: "That user has no such " + what + " at the guard " + g.Settings.Name + ", so nothing has changed.", NotFound: true}
	}
	return nil
}

// An UnlockLink has a URL only if public_url is set, or an embedded guard has an unlock page.
type UnlockLink struct {
	Token, URL string

	// Alike is set by [Guard.UnlockLink] if the name has never logged in, and others like it have.
	Alike []string
}

// UnlockLink makes a link for a user, and logs that.
func (g *Guard) UnlockLink(ctx context.Context, login slowdoor.Login) (UnlockLink, error) {
	link, err := g.NoticeLink(ctx, login)
	if err != nil {
		return link, err
	}
	if account, err := g.Account(ctx, login); err == nil && !account.Known {
		link.Alike = account.Alike
	}
	login.User = g.nameForLog(ctx, login.Realm, login.User)
	g.app.Log.InfoContext(ctx, "unlock_link_made", append(g.LogAttrs(), "user", login.User)...)
	g.NoteChange(ctx, history.UnlockLinkMade, login)
	return link, nil
}

// nameForLog hides a name that looks like a secret and has never logged in, as events do.
// An app may pass on whatever a client has typed.
func (g *Guard) nameForLog(ctx context.Context, realm, name string) string {
	if ident.LooksSecret(ident.ClipName(name)) {
		if account, _ := g.Account(ctx, slowdoor.Login{Realm: realm, User: name}); !account.Known {
			return ident.KeyForLog(name)
		}
	}
	return ident.ClipName(name)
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
	return UnlockLink{Token: token, URL: g.unlockURL(token)}, nil
}

func (g *Guard) unlockURL(token string) string {
	if g.unlockPage == nil {
		return g.Site.UnlockURL(g.Settings.Name, token)
	}
	link, query := *g.unlockPage, g.unlockPage.Query()
	query.Set("token", token)
	link.RawQuery = query.Encode()
	return link.String()
}

// TakesUnlockLinks is false if an embedding program has named no page for the guard's links.
func (g *Guard) TakesUnlockLinks() bool { return g.unlockPage != nil || !g.app.IsEmbedded() }

// ResetLimit forgets the requests of a key, given as a caller of the API would send it.
func (a *App) ResetLimit(ctx context.Context, l *Limit, text string) error {
	key := l.Key.OfText(text)
	err := l.Limiter.Reset(ctx, key)
	if err == nil {
		a.Log.InfoContext(ctx, "limit_reset", "limit", l.Config.Name, "key", ident.KeyForLog(key))
		a.noteReset(ctx, l)
	}
	return err
}
