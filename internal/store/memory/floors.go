package memory

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

const floorSlots = 1 << 20

// floors remembers the expiries of dropped cells in a table of fixed size.
// Without it, decoys that each fail twice would make a victim's fresh entry
// the next to go every time, and lift the ceiling. Keys that share a slot get
// the later time, which errs on the strict side.
//
// The table takes 8 MiB, from the first drop on.
type floors struct {
	table atomic.Pointer[[floorSlots]atomic.Int64]
}

func (f *floors) get(seed maphash.Seed, key store.Key) int64 {
	table := f.table.Load()
	if table == nil {
		return 0
	}
	return table[maphash.Comparable(seed, key)%floorSlots].Load()
}

func (f *floors) raise(seed maphash.Seed, key store.Key, expires int64) {
	if f.table.Load() == nil {
		f.table.CompareAndSwap(nil, new([floorSlots]atomic.Int64))
	}
	slot := &f.table.Load()[maphash.Comparable(seed, key)%floorSlots]
	for old := slot.Load(); old < expires; old = slot.Load() {
		slot.CompareAndSwap(old, expires)
	}
}
