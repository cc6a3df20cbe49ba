// Package hold has the stored state of logins that wait for their owner to confirm
// them. Times are Unix milliseconds.
package hold

import (
	"crypto/subtle"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wire"
)

const (
	version = 1
	hour    = 60 * 60 * 1000

	// Life is how long a login can be confirmed.
	Life = hour

	// mostWrongCodes ends the use of a login's code. Its link still works.
	mostWrongCodes = 5
)

// A State is how far a held login has come.
type State int64

// The states.
const (
	Waiting State = iota
	Confirmed
	Ended // the waiting client has got its trust, or the login has been withdrawn
)

// A Login is one held login.
type Login struct {
	State      State
	WrongCodes int64
	At         int64
	Revoked    int64 // the account's last revocation, as of then

	Realm, Name string
	Exact       [16]byte // the hash of the name that trust will belong to
	IP          netip.Addr
	Marks       [][16]byte // the keys of the marks that it has left
}

// Expires is when the login can no longer be confirmed.
func (l *Login) Expires() int64 { return l.At + Life }

// Source stands for the login's address and name together. If it were the address alone,
// the owner of a name that looks alike could end a mark by confirming a login of their own.
func (l *Login) Source(address ident.AddressKey) (source [16]byte) {
	subtle.XORBytes(source[:], address[:], l.Exact[:])
	return source
}

// AddMark notes the key of a mark, once.
func (l *Login) AddMark(key [16]byte) {
	if !slices.Contains(l.Marks, key) {
		l.Marks = append(l.Marks, key)
	}
}

// TryCode counts a code that the waiting client has typed.
func (l *Login) TryCode(isRight bool) {
	switch {
	case l.State != Waiting || l.WrongCodes >= mostWrongCodes:
	case isRight:
		l.State = Confirmed
	default:
		l.WrongCodes++
	}
}

// CodeWorks reports whether a right code would still be taken.
func (l *Login) CodeWorks() bool { return l.WrongCodes < mostWrongCodes }

// Encode returns the stored form.
func (l *Login) Encode() []byte {
	b := []byte{version}
	for _, n := range []int64{int64(l.State), l.WrongCodes, l.At, l.Revoked} {
		b = binary.AppendVarint(b, n)
	}
	b = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(b, l.Realm), l.Name), l.IP.AsSlice())
	b = append(b, l.Exact[:]...)
	for _, key := range l.Marks {
		b = append(b, key[:]...)
	}
	return b
}

// DecodeLogin returns false for a record that is missing or damaged.
func DecodeLogin(record []byte) (l Login, ok bool) {
	r := wire.Open(record, version)
	l = Login{State: State(r.Int()), WrongCodes: r.Int(), At: r.Int(), Revoked: r.Int(), Realm: string(r.Bytes()), Name: string(r.Bytes())}
	l.IP, _ = netip.AddrFromSlice(r.Bytes()) // it may have had none
	r.Fill(l.Exact[:])
	for r.More() {
		l.Marks = append(l.Marks, [16]byte{})
		r.Fill(l.Marks[len(l.Marks)-1][:])
	}
	return l, r.Close() == nil && len(l.Marks) > 0
}

const (
	// markLife is how long an account keeps needing confirmation after a login that
	// nobody confirmed. Without that, a guesser would come back after the wave.
	markLife = 30 * 24 * hour

	// Each held login sends a mail and has a code to guess at. So an account has this
	// many unconfirmed ones at once, and then one for each interval.
	burst    = 5
	interval = 2 * hour
)

// A Mark says that someone has given the right password for a name, and has not been confirmed.
type Mark struct {
	Until   int64
	From    [16]byte // the last one's [Login.Source]
	Several bool     // they have had more than one source
	FreeAt  int64    // when the account will have its whole burst again
}

// Add notes a held login from a source.
func (m *Mark) Add(from [16]byte, now int64) {
	m.Several = m.Until > now && (m.Several || m.From != from)
	m.Until, m.From = now+markLife, from
}

// Take uses up one of the account's held logins, or returns how long it is until there is one.
func (m *Mark) Take(now int64) (wait int64) {
	freeAt := min(max(m.FreeAt, now), now+burst*interval) + interval
	if wait = freeAt - now - burst*interval; wait > 0 {
		return wait
	}
	m.FreeAt = freeAt
	return 0
}

// GiveBack undoes Take.
func (m *Mark) GiveBack() { m.FreeAt -= interval }

// Confirm follows the confirmation of a login from a source. The mark ends only if
// all the unconfirmed ones came from there.
func (m *Mark) Confirm(from [16]byte) {
	if m.GiveBack(); !m.Several && m.From == from {
		*m = Mark{}
	}
}

// Encode returns the stored form.
func (m *Mark) Encode() []byte {
	several := byte(0)
	if m.Several {
		several = 1
	}
	return append(binary.AppendVarint(binary.AppendVarint([]byte{version, several}, m.Until), m.FreeAt), m.From[:]...)
}

// DecodeMark returns the zero mark for a record that is missing or damaged.
func DecodeMark(record []byte) (m Mark) {
	r := wire.Open(record, version)
	m.Several, m.Until, m.FreeAt = r.Uint() != 0, r.Int(), r.Int()
	if r.Fill(m.From[:]); r.Close() != nil {
		return Mark{}
	}
	return m
}
