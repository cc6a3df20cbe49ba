package slowdoor

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/slowdoor/slowdoor/internal/hold"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// A Confirm says when a right password from an untrusted client is not enough, and the
// account's owner has to confirm the login. That stops whoever has a leaked password
// but not the mailbox. After checking the password:
//
//  1. If [Attempt.NeedsConfirmation], call [Attempt.Hold] in place of Succeed, and
//     do not log the client in.
//  2. Mail the owner the code, and a link with the token that leads to [Guard.Confirm].
//  3. The waiting client calls [Guard.Claim], with the code or once the link has been
//     used. It is then a known device, and its next login gets in.
type Confirm string

// The choices.
const (
	ConfirmOff Confirm = "off"
	// ConfirmWaves is during [EventStuffingDetected], and for 30 days after a held
	// login to the account that nobody confirmed.
	ConfirmWaves  Confirm = "waves"
	ConfirmAlways Confirm = "always"
)

func (c *Config) validateConfirm() *ConfigError {
	hasDevices := slices.ContainsFunc(c.Policy.Rules, func(r Rule) bool { return r.laneSet()&inDevice != 0 })
	switch {
	case c.Confirm == "" || c.Confirm == ConfirmOff:
	case c.Confirm != ConfirmWaves && c.Confirm != ConfirmAlways:
		return &ConfigError{"confirm", fmt.Sprintf("%q is not a choice", c.Confirm), "use waves, always or off"}
	case !hasDevices:
		return &ConfigError{"confirm", "the guard has no device lane, so no client could become known", "use the default preset"}
	case c.Confirm == ConfirmWaves && c.Signals == nil:
		return &ConfigError{"confirm", "signals are off, so there are no waves", "turn signals on, or use always"}
	}
	return nil
}

// HoldLife is how long a held login can be confirmed.
const HoldLife = hold.Life * time.Millisecond

// A Hold is a login that waits for the account's owner.
type Hold struct {
	// Waiting is for the client to keep, and to present to [Guard.Claim].
	Waiting string

	// Token and Code are for the owner, and must go only to the account's own address.
	// The token is safe in a URL, and the code is eight digits.
	Token, Code string
}

// A HeldLogin is what the owner is asked to confirm.
type HeldLogin struct {
	Realm, User string
	IP          netip.Addr
	Time        time.Time

	Confirmed bool
	CodeWorks bool // it is false after five wrong codes
}

// ErrUnconfirmed is the error of [Guard.Claim] for a login that is still waiting.
var ErrUnconfirmed = errors.New("the login has not been confirmed")

var errNoHold = fmt.Errorf("the held login is wrong, used or expired: %w", ErrNotFound)

// holds returns the side state of the held logins. An outage must stop it, or each
// replica could take a code's guesses, and let a login be claimed, once more.
func (g *engine) holds() *store.Side {
	return store.OpenSide(g.cfg.Store, store.SideOptions{Name: "holds." + g.cfg.scope(), MaxKeys: g.cfg.MaxKeys})
}

// changeMark runs change on a name's mark, and stores it if that has changed it.
func (g *engine) changeMark(ctx context.Context, key [16]byte, change func(m *hold.Mark, now int64)) error {
	marks := store.OpenSide(g.cfg.Store, store.SideOptions{Name: "marks." + g.cfg.scope(), MaxKeys: g.cfg.MaxKeys, LocalInOutage: true})
	return publicError(marks.Update(ctx, key, func(now int64, record []byte) *store.Record {
		mark := hold.DecodeMark(record)
		old := mark
		if change(&mark, now); mark == old {
			return nil
		}
		return &store.Record{Value: mark.Encode(), Expires: mark.Until}
	}))
}

// Login returns whom the attempt is about: its Site, Realm, User, Email and IP, as in its events.
func (a *Attempt) Login() Login {
	return Login{Site: a.site, Realm: a.realm, User: a.name, Email: a.email, IP: a.ip}
}

// NeedsConfirmation reports whether [Config.Confirm] asks for this attempt to be held,
// should its secret be right. Skip it for an account that has a second factor.
func (a *Attempt) NeedsConfirmation(ctx context.Context) (needs bool, err error) {
	switch g := a.g; {
	case g.cfg.Confirm == "" || g.cfg.Confirm == ConfirmOff || g.cfg.DryRun || a.lane&inUntrusted == 0 || !a.hasUser():
		return false, nil
	case g.cfg.Confirm == ConfirmAlways || !a.allowListed && g.signals.detector.InWave():
		return true, nil
	}
	err = a.g.changeMark(ctx, a.folded, func(m *hold.Mark, now int64) { needs = m.Until > now })
	return needs, err
}

// Hold settles an attempt whose secret was right without letting it earn anything, and
// marks the account as needing confirmation. Pass all the account's names, such as its
// e-mail address and its own name, and always the same one first. Otherwise a guesser
// could come back under another.
//
// An account has five unconfirmed logins at once, and then one every two hours. Beyond
// that the error is a *[RefusedError]. After any error, do not log the client in.
func (a *Attempt) Hold(ctx context.Context, names ...string) (Hold, error) {
	g, ctx := a.g, context.WithoutCancel(ctx)
	if _, err := a.settle(ctx, held); err != nil {
		return Hold{}, err
	}
	if !a.hasUser() {
		return Hold{}, fmt.Errorf("a confirmation belongs to a user: %w", ErrIncomplete)
	}
	login := hold.Login{Realm: a.realm, Name: a.name, Exact: a.exact, IP: a.ip, Revoked: a.revoked}
	for _, name := range names {
		login.AddMark(g.hashCounted(a.realm, name))
	}
	login.AddMark(a.folded)

	var wait int64
	for i, key := range login.Marks {
		if err := g.changeMark(ctx, key, func(m *hold.Mark, now int64) {
			if m.Add(login.Source(g.ipMask.Trusted(a.ip)), now); i == 0 {
				wait = m.Take(now)
			}
		}); err != nil {
			return Hold{}, err
		}
	}
	if wait > 0 {
		return Hold{}, &RefusedError{Reason: ReasonLocked, RetryAfter: wholeSeconds(wait)}
	}

	id := randomID()
	if err := g.holds().Update(ctx, id, func(now int64, _ []byte) *store.Record {
		login.At = now
		return &store.Record{Value: login.Encode(), Expires: login.Expires()}
	}); err != nil {
		return Hold{}, publicError(err)
	}
	return Hold{g.ring.SealText(keyring.HoldWaiting, id[:]), g.ring.SealText(keyring.HoldToken, id[:]), g.holdCode(id[:])}, nil
}

func (g *engine) holdCode(id []byte) string {
	mac := g.ring.Sign(keyring.HoldCode, id, "")
	return fmt.Sprintf("%08d", binary.BigEndian.Uint64(mac[:])%1e8)
}

// changeHold runs change on the held login that a sealed id names, unless that has
// ended. It returns the login as change has left it.
func (g *engine) changeHold(ctx context.Context, purpose keyring.Purpose, sealed string, change func(l *hold.Login, id []byte)) (login hold.Login, err error) {
	id, found := g.ring.OpenText(purpose, sealed)
	if !found {
		return login, errNoHold
	}
	err = g.holds().Update(ctx, [16]byte(id), func(_ int64, record []byte) *store.Record {
		login, found = hold.DecodeLogin(record)
		if found = found && login.State != hold.Ended; !found {
			return nil
		}
		state, wrongCodes := login.State, login.WrongCodes
		if change(&login, id); login.State == state && login.WrongCodes == wrongCodes {
			return nil
		}
		return &store.Record{Value: login.Encode(), Expires: login.Expires()}
	})
	if err == nil && !found {
		err = errNoHold
	}
	return login, publicError(err)
}

// HeldLogin describes the login that a [Hold.Token] or a [Hold.Waiting] is for, and
// changes nothing. One that has expired or been claimed is [ErrNotFound].
func (guard *Guard) HeldLogin(ctx context.Context, tokenOrWaiting string) (HeldLogin, error) {
	g, purpose := guard.live.Load(), keyring.HoldToken
	if _, isToken := g.ring.OpenText(purpose, tokenOrWaiting); !isToken {
		purpose = keyring.HoldWaiting
	}
	l, err := g.changeHold(ctx, purpose, tokenOrWaiting, func(*hold.Login, []byte) {})
	if err != nil {
		return HeldLogin{}, err
	}
	return HeldLogin{l.Realm, l.Name, l.IP, time.UnixMilli(l.At), l.State == hold.Confirmed, l.CodeWorks()}, nil
}

// Confirm takes the owner's word for a held login, from any device. It gives the caller
// nothing: only the waiting client can claim it. A token that cannot be used is [ErrNotFound].
//
// Mail scanners fetch links, so call it only once a person has pressed a button.
func (guard *Guard) Confirm(ctx context.Context, token string) error {
	_, err := guard.live.Load().changeHold(ctx, keyring.HoldToken, token, func(l *hold.Login, _ []byte) { l.State = hold.Confirmed })
	return err
}

// Withdraw ends a held login whose mail could not be sent, so that it does not count
// among the account's five. The account still needs confirmation.
func (guard *Guard) Withdraw(ctx context.Context, h Hold) error {
	g := guard.live.Load()
	l, err := g.changeHold(ctx, keyring.HoldToken, h.Token, func(l *hold.Login, _ []byte) { l.State = hold.Ended })
	if err != nil {
		return err
	}
	return g.changeMark(ctx, l.Marks[0], func(m *hold.Mark, _ int64) { m.GiveBack() })
}

// Claim makes the client that holds a [Hold.Waiting] known, as [Guard.Trust] would, if
// the code is right or the login has been confirmed. The code may be empty. Of the login
// it needs only Device and IP.
//
// The error is [ErrUnconfirmed] while the login still waits. It is [ErrNotFound] if it has
// expired, has been claimed before, or has been voided by [Guard.Forget]. After
// [ErrUnavailable] it can be claimed again.
func (guard *Guard) Claim(ctx context.Context, waiting, code string, login Login) (Result, error) {
	g := guard.live.Load()
	code = strings.Join(strings.FieldsFunc(code, func(r rune) bool { return unicode.IsSpace(r) || r == '-' }), "")
	l, err := g.changeHold(ctx, keyring.HoldWaiting, waiting, func(l *hold.Login, id []byte) {
		if code != "" {
			l.TryCode(subtle.ConstantTimeCompare([]byte(code), []byte(g.holdCode(id))) == 1)
		}
	})
	if err != nil {
		return Result{}, err
	}
	if l.State != hold.Confirmed {
		return Result{}, ErrUnconfirmed
	}
	// The login ends only once the store has the trust, so that an outage in between does
	// not spend the confirmation. Of two claims at once, the one that ends it gets the token.
	ctx = context.WithoutCancel(ctx)
	result, err := g.trustHeld(ctx, &l, &login)
	if err == nil || errors.Is(err, errNoHold) {
		_, endErr := g.changeHold(ctx, keyring.HoldWaiting, waiting, func(l *hold.Login, _ []byte) { l.State = hold.Ended })
		err = cmp.Or(err, endErr)
	}
	if err != nil {
		return Result{}, err
	}
	for _, key := range l.Marks {
		// A mark that stays only asks for one more confirmation.
		_ = g.changeMark(ctx, key, func(m *hold.Mark, _ int64) { m.Confirm(l.Source(g.ipMask.Trusted(l.IP))) })
	}
	return result, nil
}

func (g *engine) trustHeld(ctx context.Context, l *hold.Login, login *Login) (Result, error) {
	d := g.newDecision(ctx)
	defer d.close()
	d.client = client{realm: l.Realm, name: l.Name, exact: l.Exact, folded: g.hashCounted(l.Realm, l.Name), ip: ident.PlainIP(login.IP)}
	_, d.otherTokens = trust.ReadCookie(g.ring, login.Device, l.Exact)
	g.fillParts(&d.parts, &d.client)
	if d.addTrust(); d.accountCell == nil {
		return Result{}, errNoHold // the policy has changed
	}
	err := d.update(ctx, func(d *decision) {
		if d.result.Settled = d.account.Revoked == l.Revoked && d.countSpelling(); d.result.Settled {
			d.earnTrust()
			d.accountCell.Optional = true
			d.report(d.event(EventLoginConfirmed))
		}
	})
	if err == nil && !d.result.Settled {
		err = errNoHold
	}
	if err != nil {
		return Result{}, err
	}
	d.shareTrust(ctx)
	return Result{Settled: true, Device: d.deviceCookie()}, nil
}
