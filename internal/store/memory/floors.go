package memory

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	floorBits  = 20
	floorSlots = 1 << floorBits
)

// floors remembers the expiries of evicted cells in a table of fixed size.
// Without it, an attacker could fill the store with names that have two failures
// each. A victim's entry would then be evicted after every first failure, and the
// guesses at the victim would never add up. Keys that share a slot get the later
// time, which errs on the strict side.
//
// The table takes 8 MiB, from the first eviction on.
type floors struct{ table atomic.Pointer[floorTable] }

type floorTable struct {
	seed     uint64 // odd; it is saved with the table, which a maphash.Seed cannot be
	expiries [floorSlots]atomic.Int64
	unsaved  [floorSlots / 64]atomic.Uint64 // a bit for each slot
}

// slot is a multiply-shift hash. Only keys that count by user leave a floor,
// and the user is a hash already.
func (t *floorTable) slot(key *store.Key) uint32 {
	return uint32((binary.BigEndian.Uint64(key.User[:]) ^ uint64(key.Rule)) * t.seed >> (64 - floorBits))
}

func (f *floors) get(key *store.Key) int64 {
	table := f.table.Load()
	if table == nil {
		return 0
	}
	return table.expiries[table.slot(key)].Load()
}

func (f *floors) raise(key *store.Key, expires int64) {
	if f.table.Load() == nil {
		f.table.CompareAndSwap(nil, newFloorTable())
	}
	table := f.table.Load()
	table.raise(table.slot(key), expires)
}

func newFloorTable() *floorTable { return &floorTable{seed: rand.Uint64() | 1} }

// DropFloors forgets what the evicted cells of a space have left behind.
func (s *Store) DropFloors(name string) {
	if f := &s.space(name).floors; f.table.Load() != nil {
		empty := newFloorTable()
		empty.unsaved[0].Store(1) // any slot will do to save the new seed, which voids the old table
		f.table.Store(empty)
		s.saving.signal()
	}
}

func (t *floorTable) raise(slot uint32, expires int64) {
	expiry := &t.expiries[slot]
	for old := expiry.Load(); old < expires; old = expiry.Load() {
		expiry.CompareAndSwap(old, expires)
	}
	t.unsaved[slot/64].Or(1 << (slot % 64))
}
