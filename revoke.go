package slowdoor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// A SpellingError is the error of [Guard.Forget] for a name that has never logged in,
// when names that look like it have. Those may be other people's, so they keep their trust.
type SpellingError struct {
	Alike []string
}

func (e *SpellingError) Error() string {
	return fmt.Sprintf("slowdoor: nothing is known under that spelling of the name; did you mean %q?", strings.Join(e.Alike, `" or "`))
}

// Forget revokes the device tokens and known addresses of the account with the name
// login.User, under all its names, and ends the demotions that misuse of them has caused.
// After a password reset, call Forget and then [Guard.Trust].
//
// The spelling has to be exact, since a look-alike may be another account. If only a
// look-alike has logged in, the error is a *[SpellingError].
//
// It returns nil only once the store has the revocation for good, and otherwise
// [ErrUnavailable].
func (guard *Guard) Forget(ctx context.Context, login Login) error {
	g := guard.live.Load()
	if _, err := g.accountName(&login); err != nil || g.cfg.Disabled || g.lanes&inTrusted == 0 {
		return err
	}
	was, err := g.revoke(ctx, &login, func(account trust.Records, before *Account, now int64) (e Event) {
		for _, r := range account {
			r.Forget(now)
		}
		return Event{Kind: EventForgotten, Count: len(before.Devices) + len(before.Addresses)}
	})
	// On a full disk it has taken effect all the same.
	if err != nil && !errors.Is(err, store.ErrUnsaved) {
		return err
	}

	// End the demotions by user. Those by device need not end, since their tokens are void.
	for i := range g.rules {
		for n, r := 0, &g.rules[i]; n < len(was.Names) && r.trusted() && r.by == ByUser; n++ {
			if _, err := g.release(ctx, r.key(&keyParts{exactName: g.hashName(login.Realm, was.Names[n])})); err != nil {
				return err
			}
		}
	}
	if err != nil || was.Known {
		return err
	}
	alike, err := g.findAlike(ctx, &was)
	if len(alike) > 0 {
		return &SpellingError{alike}
	}
	return err
}

// RevokeDevice voids the token of the device with a [Device.ID], among those of the account
// with the name login.User. If it has no such device, the error is [ErrNotFound]. Otherwise
// it returns as [Guard.Forget] does.
//
// An account can have 32 devices revoked in this way. With each further one, the devices that
// have not logged in since the first of those was revoked lose their trust too.
func (guard *Guard) RevokeDevice(ctx context.Context, login Login, id string) error {
	_, err := guard.live.Load().revoke(ctx, &login, func(account trust.Records, _ *Account, now int64) (e Event) {
		for _, r := range account {
			i := slices.IndexFunc(r.Profile.Devices, func(d trust.Device) bool { return shortID(d.ID) == id && r.Account.Accepts(d.Token, now) })
			if i >= 0 {
				device := r.Profile.Devices[i]
				r.Account.Void(trust.Token{ID: device.ID, Issued: max(device.Issued, r.Account.Issued)})
				r.Profile.Devices = slices.Delete(r.Profile.Devices, i, i+1)
				e = Event{Kind: EventRevoked, Source: id}
			}
		}
		return e
	})
	return err
}

// RevokeAddress makes login.IP a stranger's address again for the account with the name
// login.User, until its next login from there. If the address is not known, the error is
// [ErrNotFound]. Otherwise it returns as [Guard.Forget] does.
func (guard *Guard) RevokeAddress(ctx context.Context, login Login) error {
	g, ip := guard.live.Load(), ident.PlainIP(login.IP)
	if ip == (netip.Addr{}) {
		return fmt.Errorf("nothing to revoke: %w", ErrIncomplete)
	}
	key := g.ipMask.Trusted(ip)
	_, err := g.revoke(ctx, &login, func(account trust.Records, _ *Account, now int64) (e Event) {
		for _, r := range account {
			if r.Account.Knows(key, now) {
				r.Account.Addresses = slices.DeleteFunc(r.Account.Addresses, func(k trust.Known) bool { return k.Key == key })
				r.Replaced, e = []trust.Known{{Key: key}}, Event{Kind: EventRevoked, IP: ip}
			}
		}
		return e
	})
	return err
}

var errNotTrusted = fmt.Errorf("the account has no such device or address: %w", ErrNotFound)

// revoke has change take trust from an account for good, and sends the event that it returns.
// An event with no kind says that there was nothing to take. It returns the account as it was.
func (g *engine) revoke(ctx context.Context, login *Login, change func(account trust.Records, before *Account, now int64) Event) (before Account, err error) {
	name, err := g.accountName(login)
	if err != nil {
		return before, err
	}
	var e Event
	err = (&recordUpdate{g: g, realm: login.Realm, durable: true}).run(ctx, []string{name}, func(rs trust.Records, now int64) {
		before = g.describeAccount(login.Realm, rs.Account(name), now)
		e = change(rs.Account(name), &before, now)
		e.Time = time.UnixMilli(now)
	})
	if err != nil && !errors.Is(err, store.ErrUnsaved) {
		return before, err
	}
	if e.Kind == "" {
		return before, errNotTrusted
	}
	e.Site, e.Realm, e.KnownUser = ident.ClipName(login.Site), ident.ClipName(login.Realm), before.Known
	g.nameUser(&e, ident.ClipName(login.User), !before.Known && ident.LooksSecret(ident.ClipName(login.User)))
	g.emit(ctx, e)
	return before, err
}
