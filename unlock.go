package slowdoor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// UnlockLife is how long a token from [Guard.UnlockToken] lasts.
const UnlockLife = time.Hour

var errNoUnlock = fmt.Errorf("the unlock token is wrong, used or expired: %w", ErrNotFound)

// UnlockToken returns the token for an unlock link, which makes one device known
// for login.User, in that exact spelling. It logs nobody in. Send it only to
// that account's own address. It is safe in a URL, works once, and is voided by
// [Guard.Forget].
//
// A guard with no device lane has no such tokens: that is a *[ConfigError].
func (guard *Guard) UnlockToken(ctx context.Context, login Login) (token string, err error) {
	g := guard.live.Load()
	d, err := g.openAccount(&login)
	if err != nil {
		return "", err
	}
	if d == nil || g.lanes&inDevice == 0 {
		return "", &ConfigError{"rules", "the guard " + g.cfg.Name + " has no device lane, and so no unlock links", "use the default preset"}
	}
	defer d.free()
	if err := d.update(ctx, func(*decision) {}); err != nil {
		return "", err
	}
	v := newVoucher(d.exact, d.now, UnlockLife)
	v.revoked, v.realm, v.name = d.account.Revoked, d.realm, d.name
	return g.sealVoucher(keyring.UnlockToken, v), nil
}

// Unlock spends a token, and returns a [Result.Device] for the user that it was
// made for. Of the login it needs only Device, so that other users' tokens are
// kept, and IP, for the event. A token that cannot be used is [ErrNotFound].
//
// Mail scanners fetch links, so call it only once a person has confirmed.
func (guard *Guard) Unlock(ctx context.Context, token string, login Login) (Result, error) {
	g := guard.live.Load()
	v, ok := g.openVoucher(keyring.UnlockToken, token)
	if !ok || g.cfg.Disabled || g.lanes&inDevice == 0 {
		return Result{}, errNoUnlock
	}
	d := g.decide(&ticket{id: rand.Uint64(), client: client{realm: v.realm, name: v.name, exact: v.user, folded: v.user, ip: login.IP}})
	defer d.free()
	// A new id, since the old one may be the very token that has been demoted.
	_, d.otherTokens = trust.ReadCookie(g.ring, login.Device, v.user)
	d.addAccount()
	d.addVoucher(v, store.Accounts)

	err := d.refuseIfFull(d.update(ctx, func(d *decision) {
		if !d.canSpend() || d.account.Revoked != v.revoked {
			return
		}
		d.spend().Durable = true
		d.issued = d.account.Issue(trust.Token{}, randomID(), d.now)
		d.saveAccount().Optional = true
		d.report(d.event(EventUnlockLinkUsed))
	}))
	if err == nil && d.issued.Issued == 0 {
		err = errNoUnlock
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Settled: true, Device: d.deviceCookie()}, nil
}
