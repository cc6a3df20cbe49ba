package trust

import (
	"encoding/binary"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// MaxAddresses is how many addresses a user has known at once.
const MaxAddresses = 8

const (
	addressLifetime    = 30 * day
	revocationLifetime = 100 * 365 * day

	// Version 2 adds the devices that have been revoked alone. It is written only if there
	// are any, so that replicas of the first release can read an ordinary record.
	accountVersion, accountWithVoidedVersion = 1, 2

	maxVoided = 32
)

// An Account is the stored trust of one exact user.
type Account struct {
	Revoked   int64   // tokens issued up to and including this time are void
	Issued    int64   // the issue time of the newest token
	Addresses []Known // least recently used first

	// Voided has the devices that were revoked alone, oldest first. No token of theirs
	// is later than Issued there.
	Voided []Token
}

// Known is an address from which the user has logged in.
type Known struct {
	Key     ident.AddressKey
	Expires int64
}

// LastUsed is when the user last logged in from the address.
func (k Known) LastUsed() int64 { return k.Expires - addressLifetime }

// HasLoggedIn reports whether the name has earned any trust lately, even if that is revoked.
func (a *Account) HasLoggedIn() bool { return a.Issued != 0 || len(a.Addresses) > 0 }

// Accepts reports whether a token has neither expired nor been revoked.
func (a *Account) Accepts(t Token, now int64) bool {
	return t.Issued > a.Revoked && now < t.Issued+TokenLifetime && !a.hasVoided(t.ID)
}

func (a *Account) hasVoided(id [16]byte) bool {
	return slices.ContainsFunc(a.Voided, func(t Token) bool { return t.ID == id })
}

// Knows reports whether the user has lately logged in from an address.
func (a *Account) Knows(key ident.AddressKey, now int64) bool {
	return slices.ContainsFunc(a.Addresses, func(k Known) bool { return k.Key == key && k.Expires > now })
}

// Learn makes an address known, in place of the least recently used if need be.
// It returns that one, or else zero.
func (a *Account) Learn(key ident.AddressKey, now int64) (replaced Known) {
	a.Addresses = slices.DeleteFunc(a.Addresses, func(k Known) bool { return k.Key == key || k.Expires <= now })
	if len(a.Addresses) >= MaxAddresses {
		replaced = a.Addresses[0]
		a.Addresses = slices.Delete(a.Addresses, 0, 1)
	}
	a.Addresses = append(a.Addresses, Known{Key: key, Expires: now + addressLifetime})
	return replaced
}

// Issue renews a token that the account accepts, and otherwise returns a new
// one with the given id.
func (a *Account) Issue(old Token, id [16]byte, now int64) Token {
	if a.Accepts(old, now) {
		id = old.ID
	}
	// A token must be later than a revocation made in the same millisecond.
	a.Issued = max(now, a.Issued, a.Revoked+1)
	return Token{ID: id, Issued: a.Issued}
}

// Revoke voids every token issued so far, and forgets the addresses.
func (a *Account) Revoke(now int64) {
	a.Revoked = max(now, a.Issued, a.Revoked+1)
	a.Addresses, a.Voided = a.Addresses[:0], nil
}

// Void revokes one device's tokens. If the list is full, its oldest device makes
// room, and every token as old as that one's is revoked with it.
func (a *Account) Void(t Token) {
	if t.Issued <= a.Revoked || a.hasVoided(t.ID) {
		return
	}
	if a.Voided = append(a.Voided, t); len(a.Voided) > maxVoided {
		a.Revoked, a.Voided = max(a.Revoked, a.Voided[0].Issued), a.Voided[1:]
	}
}

// lastRevocation is the issue time of the latest token that is void, or zero.
func (a *Account) lastRevocation() int64 {
	last := a.Revoked
	for _, t := range a.Voided {
		last = max(last, t.Issued)
	}
	return last
}

// PinnedUntil is when the last revoked token will have expired. Until then the
// record must not be lost.
func (a *Account) PinnedUntil() int64 {
	if last := a.lastRevocation(); last != 0 {
		return last + TokenLifetime
	}
	return 0
}

// Expires is when the record may be removed. It allows for a clock that jumps ahead and
// comes back: a revocation must not have expired meanwhile, and [Account.Revoke] has to
// know of a token that was issued meanwhile.
func (a *Account) Expires() int64 {
	if last := a.lastRevocation(); last != 0 {
		return last + revocationLifetime
	}
	end := a.Issued + addressLifetime
	for _, k := range a.Addresses {
		end = max(end, k.Expires)
	}
	return end
}

// Append appends the stored form of a to b.
func (a *Account) Append(b []byte) []byte {
	start := len(b)
	b = binary.AppendVarint(append(b, accountVersion), a.Revoked)
	b = binary.AppendVarint(b, a.Issued)
	b = binary.AppendUvarint(b, uint64(len(a.Addresses)))
	for _, k := range a.Addresses {
		b = binary.AppendVarint(append(b, k.Key[:]...), k.Expires)
	}
	if len(a.Voided) == 0 {
		return b
	}
	b[start] = accountWithVoidedVersion
	b = binary.AppendUvarint(b, uint64(len(a.Voided)))
	for _, t := range a.Voided {
		b = binary.AppendVarint(append(b, t.ID[:]...), t.Issued)
	}
	return b
}

// Decode replaces a with a stored account. A nil record is an empty account.
func (a *Account) Decode(record []byte) error {
	*a = Account{Addresses: a.Addresses[:0]}
	if record == nil {
		return nil
	}
	version := byte(accountVersion)
	if len(record) > 0 && record[0] == accountWithVoidedVersion {
		version = accountWithVoidedVersion
	}
	r := wire.Open(record, version)
	a.Revoked, a.Issued = r.Int(), r.Int()
	for range r.Count() {
		var k Known
		r.Fill(k.Key[:])
		k.Expires = r.Int()
		a.Addresses = append(a.Addresses, k)
	}
	if version == accountWithVoidedVersion {
		for range r.Count() {
			var t Token
			r.Fill(t.ID[:])
			t.Issued = r.Int()
			a.Voided = append(a.Voided, t)
		}
	}
	return r.Close()
}
