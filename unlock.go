package slowdoor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// UnlockLife is how long a token from [Guard.UnlockToken] lasts.
const UnlockLife = time.Hour

var errNoUnlock = fmt.Errorf("the unlock token is wrong, used or expired: %w", ErrNotFound)

// UnlockToken returns the token for an unlock link, which makes one device known
// for the account with exactly the name login.User. It logs nobody in. Send it only to
// that account's own address. It is safe in a URL, works once, and is voided by
// [Guard.Forget].
//
// A guard with no device lane has no such tokens: that is a *[ConfigError].
func (guard *Guard) UnlockToken(ctx context.Context, login Login) (token string, err error) {
	return guard.UnlockTokenLasting(ctx, login, UnlockLife)
}

// UnlockTokenLasting is [Guard.UnlockToken] for a token with another life than [UnlockLife].
func (guard *Guard) UnlockTokenLasting(ctx context.Context, login Login, life time.Duration) (token string, err error) {
	if err := checkSpan("life", life); err != nil {
		return "", err
	}
	g := guard.live.Load()
	if _, err := g.accountName(&login); err != nil {
		return "", err
	}
	if g.cfg.Disabled || g.lanes&inDevice == 0 {
		return "", &ConfigError{"rules", "the guard " + g.cfg.Name + " has no device lane, and so no unlock links", "use the default preset"}
	}
	d := g.newDecision(ctx)
	defer d.close()
	g.identify(&d.client, &d.parts, &login)

	// Read the account and the time.
	d.addAccount()
	if err := d.update(ctx, func(*decision) {}); err != nil {
		return "", err
	}
	v := newVoucher(d.exact, d.now, life)
	v.revoked, v.realm, v.name = d.account.Revoked, d.realm, d.name
	return g.sealVoucher(keyring.UnlockToken, v), nil
}

// Unlock spends a token, and returns a [Result.Device] for the user that it was
// made for. Of the login it needs only Device, so that other users' tokens are
// kept, and IP. A token that cannot be used is [ErrNotFound].
//
// Mail scanners fetch links, so call it only once a person has confirmed.
//
// A person may press the button twice, and the browser then drops the first answer.
// To allow for that, add a dot and a random text to the token each time you show the
// button. Further calls with the same text, from the same address, return the same device.
func (guard *Guard) Unlock(ctx context.Context, token string, login Login) (Result, error) {
	d, press := guard.live.Load().openUnlock(ctx, token, &login)
	if d == nil {
		return Result{}, errNoUnlock
	}
	defer d.close()
	err := d.update(ctx, func(d *decision) {
		d.issued = trust.Token{}
		if !d.canUnlock(press) {
			return
		}
		if d.canSpendVoucher() {
			d.spendVoucher(press...).Durable = true
			d.report(d.event(EventUnlockLinkUsed))
		}
		// The device is named after the link, so a second press makes no second budget.
		d.issued = d.account.Issue(trust.Token{}, d.voucher.id, d.now)
		d.saveTrust()
		d.accountCell.Optional = true
	})
	if errors.Is(err, store.ErrUnsaved) {
		err = nil // the disk is full; the token is spent all the same, so it has to work
	}
	if err == nil && d.issued.Issued == 0 {
		err = errNoUnlock
	}
	if err != nil {
		return Result{}, err
	}
	d.shareTrust(ctx)
	return Result{Settled: true, Device: d.deviceCookie()}, nil
}

// CheckUnlock reports whether a token would let a client in, and spends nothing. It
// returns nil if so, and [ErrNotFound] if [Guard.Unlock] would. If the token is good
// but [Config.Block] shuts out its user or login.IP, it returns a *[RefusedError].
func (guard *Guard) CheckUnlock(ctx context.Context, token string, login Login) error {
	g := guard.live.Load()
	d, press := g.openUnlock(ctx, token, &login)
	if d == nil {
		return errNoUnlock
	}
	defer d.close()
	var good bool
	if err := d.update(ctx, func(d *decision) { good = d.canUnlock(press) }); err != nil {
		return err
	}
	if !good {
		return errNoUnlock
	}
	login.Realm, login.User = d.realm, d.name
	if wait := g.blockedFor(&login); wait > 0 && !g.cfg.DryRun {
		return &RefusedError{Reason: ReasonBlocked, RetryAfter: wholeSeconds(wait.Milliseconds())}
	}
	return nil
}

// openUnlock returns a decision on a token and its account, or nil if the token is not
// genuine. press stands for the text after the token and the client's address, and is
// nil if there is no such text.
func (g *engine) openUnlock(ctx context.Context, text string, login *Login) (d *decision, press []byte) {
	token, nonce, _ := strings.Cut(text, ".")
	v, ok := g.openVoucher(keyring.UnlockToken, token)
	if !ok || g.cfg.Disabled || g.lanes&inDevice == 0 {
		return nil, nil
	}
	if nonce != "" {
		sum := sha256.Sum256([]byte(ident.IPKey(login.IP) + " " + nonce))
		press = sum[:16]
	}
	d = g.newDecision(ctx)
	d.id, d.client = rand.Uint64(), client{realm: v.realm, name: v.name, exact: v.user, folded: v.user, ip: ident.PlainIP(login.IP)}
	d.looksSecret = ident.LooksSecret(v.name)
	// The user's present token is dropped and not renewed, since it may be demoted.
	_, d.otherTokens = trust.ReadCookie(g.ring, login.Device, v.user)
	d.addAccount()
	d.addProfile()
	d.addVoucher(v, store.Accounts)
	return d, press
}

// canUnlock reports whether the token is unspent, or was spent by this same press.
func (d *decision) canUnlock(press []byte) bool {
	pressedAgain := press != nil && d.now < d.voucher.expires && bytes.HasSuffix(d.voucherCell.Value, press)
	return d.account.Revoked == d.voucher.revoked && (pressedAgain || d.canSpendVoucher())
}
