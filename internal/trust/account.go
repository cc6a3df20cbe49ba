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
	accountVersion     = 1
)

// An Account is the stored trust of one exact user.
type Account struct {
	Revoked   int64   // tokens issued up to and including this time are void
	Issued    int64   // the issue time of the newest token
	Addresses []Known // least recently used first
}

// Known is an address from which the user has logged in.
type Known struct {
	Key     ident.AddressKey
	Expires int64
}

// Accepts reports whether a token has neither expired nor been revoked.
func (a *Account) Accepts(t Token, now int64) bool {
	return t.Issued > a.Revoked && now < t.Issued+TokenLifetime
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
	a.Addresses = a.Addresses[:0]
}

// PinnedUntil is when the last revoked token will have expired. Until then the
// record must not be lost.
func (a *Account) PinnedUntil() int64 {
	if a.Revoked == 0 {
		return 0
	}
	return a.Revoked + TokenLifetime
}

// Expires is when the record may be removed. It allows for a clock that jumps ahead and
// comes back: a revocation must not have expired meanwhile, and [Account.Revoke] has to
// know of a token that was issued meanwhile.
func (a *Account) Expires() int64 {
	if a.Revoked != 0 {
		return a.Revoked + revocationLifetime
	}
	end := a.Issued + addressLifetime
	for _, k := range a.Addresses {
		end = max(end, k.Expires)
	}
	return end
}

// Append appends the stored form of a to b.
func (a *Account) Append(b []byte) []byte {
	b = binary.AppendVarint(append(b, accountVersion), a.Revoked)
	b = binary.AppendVarint(b, a.Issued)
	b = binary.AppendUvarint(b, uint64(len(a.Addresses)))
	for _, k := range a.Addresses {
		b = binary.AppendVarint(append(b, k.Key[:]...), k.Expires)
	}
	return b
}

// Decode replaces a with a stored account. A nil record is an empty account.
func (a *Account) Decode(record []byte) error {
	*a = Account{Addresses: a.Addresses[:0]}
	if record == nil {
		return nil
	}
	r := wire.Open(record, accountVersion)
	a.Revoked, a.Issued = r.Int(), r.Int()
	for range r.Count() {
		var k Known
		r.Fill(k.Key[:])
		k.Expires = r.Int()
		a.Addresses = append(a.Addresses, k)
	}
	return r.Close()
}
