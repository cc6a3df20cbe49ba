package slowdoor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// Trust treats a client as if it had logged in as login.User: its address
// becomes known, and the result's Device is its token. Use it when the user has
// proved themselves in another way, such as by a password reset. It clears no
// counter. It does nothing under a policy with no trusted lanes, or for a fifth new
// spelling of one name in a day, and the result is then not Settled.
func (guard *Guard) Trust(ctx context.Context, login Login) (Result, error) {
	g := guard.live.Load()
	d, err := g.openAccount(&login)
	if d == nil {
		return Result{}, err
	}
	defer d.close()
	d.addSpellings()
	err = d.update(ctx, func(d *decision) {
		if d.result.Settled = d.countSpelling(); d.result.Settled {
			d.earnTrust()
			d.saveAccount()
			d.report(d.event(EventTrusted))
		}
	})
	if err != nil {
		return Result{}, err
	}
	d.dropReplacedAddress(ctx)
	return Result{Settled: d.result.Settled, Device: d.deviceCookie()}, nil
}

// Forget revokes the device tokens and known addresses of login.User, in that
// exact spelling, and ends the demotions that misuse of them has caused. After
// a password reset, call Forget and then [Guard.Trust].
//
// It returns nil only once the store has the revocation for good, and otherwise
// [ErrUnavailable].
func (guard *Guard) Forget(ctx context.Context, login Login) error {
	g := guard.live.Load()
	d, err := g.openAccount(&login)
	if d == nil {
		return err
	}
	defer d.close()
	var known []trust.Known
	err = d.update(ctx, func(d *decision) {
		known = slices.Clone(d.account.Addresses)
		d.account.Revoke(d.now)
		d.saveAccount().Durable = true
		d.report(d.event(EventForgotten))
	})
	// On a full disk it has taken effect, and a second call would not find the addresses.
	if err != nil && !errors.Is(err, store.ErrUnsaved) {
		return err
	}

	// End the demotions. Those by device need not be, since their tokens are void.
	for i := range g.rules {
		r := &g.rules[i]
		var addrs []ident.AddressKey
		switch {
		case r.trusted() && r.by == ByUser:
			addrs = []ident.AddressKey{{}}
		case r.trusted() && r.by == ByUserIP:
			for _, k := range known {
				addrs = append(addrs, k.Key)
			}
		}
		for _, addr := range addrs {
			if _, err := g.release(ctx, r, r.key(&keyParts{exactName: d.exact, trustedAddress: addr})); err != nil {
				return err
			}
		}
	}
	return err
}

// openAccount returns a decision on a user's account record alone, or nil if
// the guard keeps none.
func (g *engine) openAccount(login *Login) (*decision, error) {
	if login.User == "" {
		return nil, fmt.Errorf("trust belongs to a user: %w", ErrIncomplete)
	}
	if err := g.checkLength(login); err != nil || g.cfg.Disabled || g.lanes&inTrusted == 0 {
		return nil, err
	}
	d := g.newDecision()
	g.identify(&d.client, &d.parts, login)
	d.addAccount()
	return d, nil
}

func (d *decision) earnTrust() {
	if d.g.lanes&inKnown != 0 && d.ip.IsValid() {
		d.replaced = d.account.Learn(d.parts[trustedAddress], d.now)
	}
	if d.g.lanes&inDevice != 0 {
		d.issued = d.account.Issue(d.token, randomID(), d.now)
	}
}

// deviceCookie signs the token that the last step issued, if it issued one.
func (d *decision) deviceCookie() string {
	if d.issued.Issued == 0 {
		return ""
	}
	return trust.WriteCookie(d.g.ring, d.issued, d.exact, d.otherTokens)
}
