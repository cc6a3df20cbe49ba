package proxy

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/server/notes"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A session that has been forgotten has a budget of its own. So one that awaits
// a second factor is kept for far longer than anyone needs to type a code.
const (
	sessionLife        = 24 * time.Hour
	pendingSessionLife = 30 * 24 * time.Hour
)

const (
	sessionVersion = 1
	maxSessionName = 256

	// unseenRealm keeps the names made up for unknown sessions apart from users'.
	unseenRealm = "session"
)

// A session is what the proxy knows of one of the app's session cookies.
type session struct {
	realm, user string
	proven      bool   // the user's secret was right, on the route that was meant
	awaiting    string // the guard whose trust a second factor will earn
}

// sessionSubject is the same for all values that some app takes for one session.
// Otherwise each spelling of a cookie would be a new session, with a new budget.
func sessionSubject(cookie, value string) string {
	return cookie + "=" + ident.Fold(strings.ReplaceAll(route.Unescape(value), "+", " "))
}

func (s *session) encode(exactValue keyring.MAC) []byte {
	b := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes([]byte{sessionVersion}, s.realm), s.user), s.awaiting)
	if !s.proven {
		exactValue = keyring.MAC{}
	}
	return binary.BigEndian.AppendUint64(b, binary.BigEndian.Uint64(exactValue[:]))
}

// findSession returns the session with a cookie's value. One that no login here
// has begun is a user of its own, and proves nothing.
func (p *Proxy) findSession(ctx context.Context, cookie, value string) (s session, err error) {
	if value == "" {
		return session{}, nil
	}
	book, subject := p.cfg.Sessions, sessionSubject(cookie, value)
	exact := book.Hash(value)
	err = book.Update(ctx, subject, func(note []byte) *notes.Note {
		r := wire.Open(note, sessionVersion)
		s = session{realm: string(r.Bytes()), user: string(r.Bytes()), awaiting: string(r.Bytes())}
		s.proven = r.Uint64() == binary.BigEndian.Uint64(exact[:])
		if r.Close() != nil {
			s = session{realm: unseenRealm, user: fmt.Sprintf("%.8x", book.Hash(subject))}
		}
		return nil
	})
	return s, err
}

// rememberSession ties the session that the app has begun to the attempt's user.
func (a *attempt) rememberSession(resp *http.Response, v verdict) {
	if a.Session == "" || a.login.User == "" {
		return
	}
	sent, _ := credential.Cookie(resp.Request.Header, a.Session) // one that is unclear is none
	value := cmp.Or(newValue(resp, a.Session), sent)
	if value == "" {
		return
	}

	s := session{realm: a.login.Realm, user: a.login.User, proven: a.provesUser()}
	if len(s.user) > maxSessionName {
		// It can only be padding, which must not buy a new budget.
		s.user, s.proven = ident.Clip(ident.Fold(s.user), maxSessionName), false
	}
	if v == pending {
		s.awaiting = cmp.Or(a.session.awaiting, a.Guard)
	}
	a.proxy.keepSession(a.ctx, a.Session, value, s)
}

func (p *Proxy) keepSession(ctx context.Context, cookie, value string, s session) {
	book := p.cfg.Sessions
	note := &notes.Note{Value: s.encode(book.Hash(value)), Life: sessionLife}
	if s.awaiting != "" {
		note.Life, note.Dear = pendingSessionLife, true
	}
	p.logGuardError(book.Update(ctx, sessionSubject(cookie, value), func([]byte) *notes.Note { return note }))
}

func newValue(resp *http.Response, cookie string) string {
	set := LiveCookies(resp)
	if i := slices.IndexFunc(set, func(c *http.Cookie) bool { return c.Name == cookie }); i >= 0 {
		return set[i].Value
	}
	return ""
}

// followSessions carries a session's user over to the cookie that replaces it.
// An app may do that on any route, and keep the second factor pending.
func (p *Proxy) followSessions(resp *http.Response) {
	for _, cookie := range p.sessionCookies {
		if value := newValue(resp, cookie); value != "" && !p.followSession(resp.Request, cookie, value) {
			resp.Header.Del("Set-Cookie") // or the new session would have a new budget
		}
	}
}

// maxAlikeCookies allows for other apps' under the same name.
const maxAlikeCookies = 4

// followSession returns false if it cannot tell whose session has been replaced.
func (p *Proxy) followSession(r *http.Request, cookie, value string) bool {
	ctx, sent := context.WithoutCancel(r.Context()), credential.CookieValues(r.Header, cookie)
	if len(sent) > maxAlikeCookies {
		return false
	}
	var known []session
	for _, old := range sent {
		if old == value {
			return true
		}
		s, err := p.findSession(ctx, cookie, old)
		p.logGuardError(err)
		if s.user != "" && s.realm != unseenRealm {
			s.proven = false // it may have become someone else's
			known = append(known, s)
		}
	}
	if known = slices.Compact(known); len(known) == 1 {
		p.keepSession(ctx, cookie, value, known[0])
	}
	return len(known) <= 1
}

// completeFirstFactor gives a session's user the trust that the password alone
// did not earn, and returns the device cookie with that token added.
func (a *attempt) completeFirstFactor(device string) string {
	guard := a.proxy.cfg.Guards[a.session.awaiting]
	if guard == nil || guard == a.guard {
		return ""
	}
	login := a.login
	login.Device = cmp.Or(device, login.Device)
	result, err := guard.Trust(a.ctx, login)
	a.proxy.logGuardError(err)
	return result.Device
}
