package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/quickhash"
)

// A Meter holds the keys of one limit. It has no rule of its own: each charge
// brings one, and each key is stored with the rule that it was last charged under.
// A charge under another rule first converts the key's history, and stores that
// even if it is then refused, unless its mode has [KeepRule] or [meter.Rule.Defers] says not to.
type Meter interface {
	// Take is [Backend.Take] for one charge. Nearly every request comes this way,
	// so it takes no slice or struct, and its arguments stay in registers.
	Take(ctx context.Context, key MeterKey, rule *meter.Rule, cost int64, mode Mode) (Outcome, error)
	// Refund takes up to cost off what counts against a key, under the rule that the
	// key is stored with, and returns how much that was.
	Refund(ctx context.Context, key MeterKey, cost int64) (int64, error)
	// Reset forgets a key.
	Reset(ctx context.Context, key MeterKey) error
}

// A MeterKey names whose requests are counted. It is 16 bytes: a short text with
// its length in the last, or a longer one's hash with the top bit set.
type MeterKey struct{ low, high uint64 }

// NewMeterKey returns the key for any text.
func NewMeterKey(text string) (key MeterKey) {
	n := len(text)
	switch {
	case n < 8:
		for i := range n {
			key.low |= uint64(text[i]) << (8 * i)
		}
	case n < 16:
		key.low, key.high = word(text), word(text[n-8:])>>(8*(16-n))
	default:
		return hashedKey(text)
	}
	key.high |= uint64(n) << 56
	return key
}

// NewVolatileMeterKey is [NewMeterKey] for a store whose keys never leave this process. Those can
// be hashed under secrets of its own, for a fifth of the cost of SHA-256. Clients never see a
// hash, so they cannot search for two texts that collide.
func NewVolatileMeterKey(text string) MeterKey {
	if len(text) < 16 || len(text) > 128 { // a short text needs no hash, and maphash, which is not cryptographic, is not trusted with a long one
		return NewMeterKey(text)
	}
	return MeterKey{maphash.String(volatileSeeds[0], text), maphash.String(volatileSeeds[1], text) | 1<<63}
}

var volatileSeeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hashedKey(text string) MeterKey {
	sum := sha256.Sum256(append(make([]byte, 0, 128), text...))
	sum[15] |= 0x80
	return MeterKeyFrom([16]byte(sum[:]))
}

// Concealed returns the key for a store that keeps keys as they are. If a short text
// looks like a secret, that is its hash, as for a long one.
func (k MeterKey) Concealed() MeterKey {
	// Addresses are the usual keys, and have no byte with the bit that all letters have.
	const letterBits = 0x4040404040404040
	b := k.Bytes()
	if n := b[15]; n < 16 && (k.low|k.high)&letterBits != 0 && ident.LooksSecret(string(b[:n])) {
		return hashedKey(string(b[:n]))
	}
	return k
}

func word(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }

// MeterKeyFrom reads what [MeterKey.Bytes] returned.
func MeterKeyFrom(b [16]byte) MeterKey {
	return MeterKey{binary.LittleEndian.Uint64(b[:8]), binary.LittleEndian.Uint64(b[8:])}
}

// Bytes returns the key's stored form.
func (k MeterKey) Bytes() (b [16]byte) {
	binary.LittleEndian.PutUint64(b[:8], k.low)
	binary.LittleEndian.PutUint64(b[8:], k.high)
	return b
}

// Hash places the key in a hash table.
func (k MeterKey) Hash() uint64 { return quickhash.Words(k.low, k.high) }
