package slowdoor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// An Identity says who has logged in, and on what. Every field is optional.
//
// The name that was typed, Account and Email become the names of one account, up to eight.
// They share their known addresses and devices, and [Guard.Forget], [Guard.Release] and
// [Guard.Account] cover them all. Strangers' failures still count for each name apart, so
// nothing shows from outside.
//
// Account or Email does not become a name of this account's if it is another's, or if
// someone else may have logged in under it. An e-mail address passes to another account only
// when that logs in by it, and has it as its Email.
type Identity struct {
	// Account is the name under which the app knows the account. Without it, that is the
	// first name that was typed. If you have only an id, write it so that it can be
	// nobody's name, such as "id:42".
	Account string

	// ID is an id that the account keeps when it is renamed. With it, whoever takes a
	// name over inherits nothing from the account that had it.
	ID string

	// Email is the account's address. Pass it only if the app has verified it, or a user
	// could enter the address of someone who has not logged in yet. If it is empty, the
	// account keeps the address that it has.
	Email string

	// Unique says that no other account can ever have logged in under Account or Email.
	// They then become its names even if they logged in before any identity was known.
	Unique bool

	// DeviceName tells the device from the user's others, such as "Firefox on Linux".
	// Its first 64 bytes are kept.
	DeviceName string

	// NoDevice says that the client would not keep a token, so none is issued.
	NoDevice bool
}

func (id *Identity) namesAccount() bool { return id.Account != "" || id.ID != "" || id.Email != "" }

// fitsProfile reports whether a name is sure to be whole, although it may have been clipped.
func fitsProfile(name string) bool { return len(name) <= ident.MaxName-utf8.UTFMax }

// ownerOf returns an identity in the form that profiles have. What cannot be a name is left out.
func (g *engine) ownerOf(id *Identity) (owner trust.Owner) {
	if fitsProfile(id.ID) {
		owner.ID = id.ID
	}
	if id.Account != "" && fitsProfile(id.Account) {
		owner.Name = g.names().Account(id.Account)
		owner.Names = append(owner.Names, owner.Name)
	}
	if strings.Contains(id.Email, "@") && fitsProfile(id.Email) {
		owner.Email = id.Email
		owner.Names = append(owner.Names, ident.LowerASCII(id.Email), g.names().Account(id.Email))
	}
	return owner
}

// typedName returns the name under which the client logs in, or "" if a profile cannot hold it.
func (d *decision) typedName() string {
	if !fitsProfile(d.name) || !fitsProfile(d.realm) {
		return ""
	}
	return d.g.names().Account(d.name)
}

// blockOn returns how much longer a block on any of some names shuts the client out.
func (d *decision) blockOn(names []string) (wait time.Duration) {
	for i := 0; i < len(names) && !d.g.cfg.DryRun; i++ {
		wait = max(wait, d.g.blockedFor(&Login{Site: d.site, Realm: d.realm, User: names[i], IP: d.ip}))
	}
	return wait
}

// link follows a login. It gives the account the names in d.said, and makes the client's address
// known for all of them. It returns the names, or none if the typed one is not among them.
//
// While the store is down no account is learned, and an address becomes known only under the
// typed name. If a replica that is cut off sees a login from an address, and another revokes
// just that address meanwhile, it is known again afterwards. [Guard.Forget] always holds.
func (d *decision) link(ctx context.Context) (names []string, err error) {
	g, typed := d.g, d.typedName()
	if typed == "" {
		return nil, nil
	}
	var before, after trust.Owner
	claim := trust.Claim{Typed: typed, Said: d.said}
	err = g.changeRecords(ctx, d.realm, slices.Concat([]string{typed}, d.said.Names, d.profile.Owner.Names), func(rs trust.Records, now int64) {
		claim.HadSameUser = func(r *trust.Record) bool {
			// Some apps let one user's name be another's e-mail address.
			if d.identity.Unique && (r.Name != d.said.Name || !strings.Contains(r.Name, "@")) {
				return true
			}
			token, _ := d.tokenOf(r.Name)
			return r.Account.Accepts(token, now) || r.Account.Knows(d.parts[trustedAddress], now)
		}
		names, before = nil, rs.Find(typed).Profile.Owner
		if !d.identity.namesAccount() || rs.Link(claim, now) {
			rs.Share(typed, d.parts[trustedAddress], now)
			names = rs.Account(typed).Names()
		}
		after, d.profile.Forgotten = rs.Find(typed).Profile.Owner, rs.Find(typed).Profile.Forgotten
	})
	if errors.Is(err, store.ErrUnsaved) {
		err = nil // the disk is full, and it has taken effect
	}
	if err != nil || names == nil || slices.Equal(before.Names, after.Names) {
		return names, err
	}
	for _, name := range names {
		g.noteSpelling(ctx, d.realm, name)
	}
	e := d.event(EventAccountLearned)
	e.Count = len(names)
	g.nameUser(&e, d.name, false)
	d.report(e)
	return names, nil
}

// useAccountsToken looks in the client's cookie for the token of another of the account's
// names. If it finds one, the attempt goes by that name's trust. It takes the same round trip
// whatever the name, so only the holder of such a token can tell that there are others.
func (d *decision) useAccountsToken(ctx context.Context) {
	g, typed := d.g, d.typedName()
	if d.token.Issued != 0 || d.otherTokens == "" || typed == "" {
		return
	}
	// After an error the client only lacks that trust, and the decision itself reports it.
	var profile trust.Profile
	d.addProfile()
	err := g.space.UpdateOrStandBy(ctx, d.cells, new(false), func(int64) { _ = profile.Decode(d.profileCell.Value) })
	d.removeCells()
	for i := 0; i < len(profile.Owner.Names) && err == nil; i++ {
		name := profile.Owner.Names[i]
		token, others := d.tokenOf(name)
		if token.Issued == 0 {
			continue
		}
		var isGood bool
		err = (&recordUpdate{g: g, realm: d.realm, standBy: true}).run(ctx, profile.Owner.Names, func(rs trust.Records, now int64) {
			r := rs.Find(name)
			isGood = r.Profile.Owner.Is(&profile.Owner) && r.Account.Accepts(token, now)
		})
		if isGood && err == nil {
			d.secretFingerprint() // which is for the name as it was typed
			d.exact, d.exactLabel, d.token, d.otherTokens = g.hashName(d.realm, name), label(d.realm, name), token, others
			g.fillParts(&d.parts, &d.client)
			return
		}
	}
}
