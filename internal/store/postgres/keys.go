package postgres

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A row's key starts with its kind.
const (
	// Then come 8 bytes of the hash of the space's name, 4 of the rule's id, 16 of the user,
	// 16 of the address, and one with the quota and whether the cell leaves a floor. So a space,
	// a rule and a user's cells of one rule are each a range, in the order of [store.Key.Compare].
	cellKind = 'g'
	// Then come 15 bytes of the hash of the client's key and the limit's name.
	limitKind = 'l'
	// Nothing follows, and the row is removed in the transaction that writes it.
	probeKind = 'p'
)

// Where the parts of a cell's key begin.
const (
	ruleAt        = 1 + 8
	userAt        = ruleAt + 4
	addressAt     = userAt + 16
	flagsAt       = addressAt + 16
	cellKeyLength = flagsAt + 1

	addressInKey = "substring(key from 30 for 16)" // SQL counts from 1
)

func spacePrefix(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return append([]byte{cellKind}, sum[:ruleAt-1]...)
}

func (s *space) rowKey(k *store.Key) []byte {
	b := binary.BigEndian.AppendUint32(append(make([]byte, 0, cellKeyLength), s.prefix...), k.Rule)
	flags := byte(k.Quota) << 1
	if k.LeavesFloor {
		flags |= 1
	}
	return append(append(append(b, k.User[:]...), k.Addr[:]...), flags)
}

func parseCellKey(b []byte) (_ store.Key, ok bool) {
	if len(b) != cellKeyLength || store.Quota(b[flagsAt]>>1) >= store.QuotaCount {
		return store.Key{}, false
	}
	return store.Key{
		Rule: binary.BigEndian.Uint32(b[ruleAt:]), User: [16]byte(b[userAt:]), Addr: [16]byte(b[addressAt:]),
		Quota: store.Quota(b[flagsAt] >> 1), LeavesFloor: b[flagsAt]&1 != 0,
	}, true
}

// isPair reports whether a key has both a user and an address. An index finds those by their address.
func isPair(k *store.Key) bool { return k.User != [16]byte{} && k.Addr != [16]byte{} }

// heavyWeight is the least weight of a heavy cell.
const heavyWeight = 2

// isHeavy reports whether a cell may be a lock under any limit from [heavyWeight] up. An index
// has those cells. It leaves out a flood of new names, which have one failure each, and a cell
// enters it only once, so the further failures do not have to write to it.
func isHeavy(c *store.Cell) bool {
	return c.Weight >= heavyWeight || c.PinnedUntil != 0 && !c.OnlyReserved
}

// limitKey hashes a limit's key, since a short one is a client's own text.
func limitKey(limit string, key store.MeterKey) []byte {
	text := key.Bytes()
	sum := sha256.Sum256(append(append(make([]byte, 0, 128), text[:]...), limit...))
	return append([]byte{limitKind}, sum[:15]...)
}
