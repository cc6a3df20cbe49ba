package gate

import (
	"cmp"
	"context"
	"encoding/binary"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A session that has been forgotten no longer spends its user's budget. So one that
// awaits a second factor is kept for far longer than anyone needs to type a code.
const (
	sessionLife        = 24 * time.Hour
	pendingSessionLife = 30 * 24 * time.Hour
)

const sessionVersion = 1

// unseen stands for every session that no login here has begun. They share one budget,
// since an outside provider or a remember-me cookie can begin any number of them.
// The realm keeps it apart from users.
var unseen = session{realm: "session", user: "(unknown)"}

// A session is what the gate knows of one of the app's session cookies. It tells
// whose a code is, on a form that has no name.
type session struct {
	realm, user string
	proven      bool   // the user's secret was right, on the route that was meant
	awaiting    string // the guard whose trust a second factor will earn
}

// sessions keeps them as side state, under keyed hashes of the cookies.
type sessions struct {
	cookies []string // the patterns for the site's session cookies
	side    *store.Side
	names   *store.Side // apart, so that failed logins cannot push sessions out
	ring    *keyring.Ring
	log     *slog.Logger
}

func newSessions(logins []Login, opts Options) *sessions {
	const name = "notes.sessions"
	s := &sessions{
		side:  store.OpenSide(opts.Store, store.SideOptions{Name: name, MaxKeys: opts.MaxKeys, LocalInOutage: true}),
		names: store.OpenSide(opts.Store, store.SideOptions{Name: "notes.session_names", MaxKeys: opts.MaxKeys, LocalInOutage: true}),
		ring:  keyring.New(opts.Secrets, name+opts.Scope), log: opts.Log,
	}
	for _, login := range logins {
		if login.Session != "" && !slices.Contains(s.cookies, login.Session) {
			s.cookies = append(s.cookies, login.Session)
		}
	}
	return s
}

// key is the same for all values that some app takes for one session. Otherwise
// each spelling of a cookie would be a new session, with a new budget.
func (ss *sessions) key(c credential.Cookie) keyring.MAC {
	return ss.ring.Sign(keyring.Note, nil, c.Pattern+"="+ident.Fold(strings.ReplaceAll(route.Unescape(c.Value), "+", " ")))
}

// proof is stored with a proven session, so that only its exact value proves the user.
func (ss *sessions) proof(value string) uint64 {
	mac := ss.ring.Sign(keyring.Note, nil, value)
	return binary.BigEndian.Uint64(mac[:])
}

// find returns the session with a cookie's value.
func (ss *sessions) find(ctx context.Context, c credential.Cookie) (s session, err error) {
	if c.Value == "" {
		return unseen, nil
	}
	proof := ss.proof(c.Value)
	err = ss.side.Update(ctx, ss.key(c), func(_ int64, record []byte) *store.Record {
		r := wire.Open(record, sessionVersion)
		s = session{realm: string(r.Bytes()), user: string(r.Bytes()), awaiting: string(r.Bytes())}
		s.proven = r.Uint64() == proof
		if r.Close() != nil || !s.isKnown() {
			s = unseen
		}
		return nil
	})
	s.proven = s.proven && !ss.hasHadOtherName(ctx, c, s.user)
	return s, err
}

func (s *session) isKnown() bool { return s.user != "" && s.realm != unseen.realm }

// choose returns the session that a request is counted under. Several of its cookies
// may fit the patterns, and only the app knows which is its own. So the first that is
// known counts, and those that stand for anyone else are removed.
func (ss *sessions) choose(r *http.Request, patterns string) (chosen session, err error) {
	cookies, _ := credential.Cookies(r.Header, patterns) // reading the login has checked them
	chosen = unseen
	found := make([]session, len(cookies))
	for i, c := range cookies {
		if found[i], err = ss.find(r.Context(), c); err != nil {
			return session{}, err
		}
		if !chosen.isKnown() {
			chosen = found[i]
		}
	}
	for i, c := range cookies {
		if found[i] != chosen {
			credential.DropCookies(r.Header, []string{c.Name})
		}
	}
	return chosen, nil
}

func (ss *sessions) keep(ctx context.Context, c credential.Cookie, s session) {
	var proof uint64
	if s.proven {
		proof = ss.proof(c.Value)
	}
	life := sessionLife
	if s.awaiting != "" {
		life = pendingSessionLife
	}
	record := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes([]byte{sessionVersion}, s.realm), s.user), s.awaiting)
	record = binary.BigEndian.AppendUint64(record, proof)
	logs.GuardError(ss.log, ss.side.Update(ctx, ss.key(c), func(now int64, _ []byte) *store.Record {
		return &store.Record{Value: record, Expires: now + life.Milliseconds(), EvictLast: s.awaiting != ""}
	}))
}

// follow carries a session's user over to the cookie that replaces it. An app may
// replace one on any route, and keep the second factor pending.
func (ss *sessions) follow(answer *Answer) {
	for _, patterns := range ss.cookies {
		for _, c := range answer.cookies(patterns) {
			if !ss.carryOver(answer.Request, c) {
				answer.Header.Del("Set-Cookie") // or the new session would have a new budget
			}
		}
	}
}

// carryOver returns false if it cannot tell whose session has been replaced.
func (ss *sessions) carryOver(r *http.Request, fresh credential.Cookie) bool {
	ctx, sent := context.WithoutCancel(r.Context()), credential.CookieValues(r.Header, fresh.Name)
	if len(sent) > credential.MaxCookies {
		return false
	}
	var known []session
	for _, value := range sent {
		if value == fresh.Value {
			return true
		}
		old := credential.Cookie{Pattern: fresh.Pattern, Value: value}
		if names := ss.addName(ctx, old, noName); names != noName {
			ss.addName(ctx, fresh, names)
		}
		s, err := ss.find(ctx, old)
		logs.GuardError(ss.log, err)
		if s.isKnown() {
			s.proven = false // it may have become someone else's
			known = append(known, s)
		}
	}
	if known = slices.Compact(known); len(known) == 1 {
		ss.keep(ctx, fresh, known[0])
	}
	return len(known) <= 1
}

// rememberSession ties the session that the app has begun to the attempt's user.
func (a *attempt) rememberSession(answer *Answer, v Verdict) {
	if a.Session == "" || a.login.User == "" {
		return
	}
	cookies := answer.cookies(a.Session)
	if len(cookies) == 0 {
		cookies, _ = credential.Cookies(answer.Request.Header, a.Session) // any that are unclear are none
	}
	s := session{realm: a.login.Realm, user: a.login.User, proven: a.provesUser()}
	if len(s.user) > ident.MaxName {
		// It can only be padding, which must not buy a new budget.
		s.user, s.proven = ident.ClipName(ident.Fold(s.user)), false
	}
	if v == Pending {
		s.awaiting = cmp.Or(a.session.awaiting, a.Guard)
	}
	for _, c := range cookies {
		a.x.gate.sessions.keep(a.ctx, c, s)
	}
}

// trustFirstFactor follows a right second factor. It gives the session's user the
// trust that the password alone did not earn, and returns the second factor's result
// with that token added to its device cookie.
func (a *attempt) trustFirstFactor(who slowdoor.Identity, second slowdoor.Result) slowdoor.Result {
	opts := &a.x.gate.opts
	guard := opts.Guards[a.session.awaiting]
	if guard == nil || guard == a.guard {
		return second
	}
	login := a.login
	login.Device = cmp.Or(second.Device, login.Device)
	result, err := guard.TrustAs(a.ctx, login, who)
	logs.GuardError(opts.Log, err)
	result.Device = cmp.Or(result.Device, second.Device)
	return result
}
