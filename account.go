package slowdoor

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// An Account is what a guard knows of a user. It is for administrators and for the user:
// it shows which names are one account's, which strangers must not learn.
type Account struct {
	Realm string

	// ID, Name and Email are those of its latest [Identity]. If it has had none, Name is the
	// name that was asked about.
	ID, Name, Email string

	// Names are all the names that share its trust, the one that was asked about first.
	Names []string

	// Known is false if none of them has logged in for 180 days.
	Known bool

	// What is trusted now, most recently used first. Each name lists up to 16 devices.
	// One that has gone off the list keeps its trust until [Guard.Forget].
	Addresses []KnownAddress
	Devices   []Device

	// Alike has other names that have logged in, and that may be meant: those that differ
	// only in spelling, such as "mara" for "Mara ", and Email if it is not among Names.
	Alike []string
}

// A KnownAddress is an address, or an IPv6 network, from which a user has logged in.
type KnownAddress struct {
	Network  netip.Prefix
	LastUsed time.Time
}

// A Device is a client that holds a token of a user's.
type Device struct {
	ID   string // for [Guard.RevokeDevice]; it is no secret
	Name string // see [Identity.DeviceName]

	FirstUsed, LastUsed time.Time
	IP                  netip.Addr // from which it last logged in
}

// Account describes the account that has the name login.User. It changes nothing. For what
// counts against the account, see [Guard.Entries] and [Guard.Check].
func (guard *Guard) Account(ctx context.Context, login Login) (Account, error) {
	g := guard.live.Load()
	name, err := g.accountName(&login)
	if err != nil {
		return Account{}, err
	}
	var account Account
	err = g.changeRecords(ctx, login.Realm, []string{name}, func(rs trust.Records, now int64) {
		account = g.describeAccount(login.Realm, rs.Account(name), now)
	})
	if err == nil {
		account.Alike, err = g.findAlike(ctx, &account)
	}
	return account, err
}

// accountName returns the spelling that a login's trust belongs to.
func (g *engine) accountName(login *Login) (string, error) {
	if login.User == "" {
		return "", fmt.Errorf("an account has a name: %w", ErrIncomplete)
	}
	return g.names().Account(login.User), g.checkLength(login)
}

func (g *engine) describeAccount(realm string, records trust.Records, now int64) Account {
	owner := &records[0].Profile.Owner
	a := Account{Realm: realm, ID: owner.ID, Name: cmp.Or(owner.Name, records[0].Name), Email: owner.Email, Names: records.Names()}
	for _, r := range records {
		a.Known = a.Known || r.IsKnown()
		for _, k := range r.Account.Addresses {
			if k.Expires > now {
				a.Addresses = append(a.Addresses, KnownAddress{g.ipMask.Network(k.Key), time.UnixMilli(k.LastUsed())})
			}
		}
		for _, d := range r.Profile.Devices {
			if r.Account.Accepts(d.Token, now) {
				a.Devices = append(a.Devices, Device{shortID(d.ID), d.Name, time.UnixMilli(d.First), time.UnixMilli(d.Issued), d.IP})
			}
		}
	}
	slices.Reverse(a.Devices) // for those that were used in the same millisecond
	slices.SortStableFunc(a.Devices, func(x, y Device) int { return y.LastUsed.Compare(x.LastUsed) })
	slices.SortFunc(a.Addresses, func(x, y KnownAddress) int {
		return cmp.Or(y.LastUsed.Compare(x.LastUsed), x.Network.Compare(y.Network))
	})
	seen := map[netip.Prefix]bool{}
	a.Addresses = slices.DeleteFunc(a.Addresses, func(k KnownAddress) (isRepeat bool) {
		isRepeat, seen[k.Network] = seen[k.Network], true
		return isRepeat
	})
	return a
}

// shortID is the part of a device's id that [Entry.Identifier] shows too.
func shortID(id [16]byte) string { return hex.EncodeToString(id[:4]) }

// findAlike returns [Account.Alike].
func (g *engine) findAlike(ctx context.Context, a *Account) (alike []string, err error) {
	folded := g.names().Counted(a.Names[0])
	candidates := []string{folded, ident.LowerASCII(a.Email)}
	err = g.changeAlike(ctx, a.Realm, folded, func(listed trust.Alike) trust.Alike {
		candidates = append(candidates[:2], listed...)
		return nil
	})
	candidates = slices.DeleteFunc(candidates, func(name string) bool { return name == "" || slices.Contains(a.Names, name) })
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	err = g.changeRecords(ctx, a.Realm, candidates, func(rs trust.Records, _ int64) {
		alike = slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return !rs.Find(name).IsKnown() })
	})
	slices.Sort(alike)
	return slices.Compact(alike), err
}

// noteSpelling lets an administrator find a name by any spelling that is folded like it.
func (g *engine) noteSpelling(ctx context.Context, realm, name string) {
	if folded := g.names().Counted(name); folded != name {
		// If this fails, the login has succeeded all the same, and tomorrow's tries again.
		_ = g.changeAlike(ctx, realm, folded, func(listed trust.Alike) trust.Alike { return listed.With(name) })
	}
}

// changeAlike stores what change returns for a folded name's spellings, unless that is nil.
func (g *engine) changeAlike(ctx context.Context, realm, folded string, change func(trust.Alike) trust.Alike) error {
	cells := []store.Cell{{Key: store.Key{User: g.hashName(realm, folded), Rule: alikeRule, Quota: store.Profiles}}}
	return publicError(g.space.Update(ctx, cells, func(now int64) {
		if listed, err := trust.DecodeAlike(cells[0].Value); err == nil {
			if listed = change(listed); listed != nil {
				cells[0] = store.Cell{Key: cells[0].Key, Value: listed.Append(nil), Changed: true, Optional: true, Expires: now + trust.AlikeLifetime}
			}
		}
	}))
}
