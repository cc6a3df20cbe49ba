package memory

import (
	"sync"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A shard holds a part of a space's cells under one lock. They are in chunks that
// never move, and the slot of a cell that is removed goes to the next new one.
type shard struct {
	mu      sync.Mutex
	chunks  []chunk
	chains  map[uint32]ref // the first item for each hash of a user and an address
	spills  map[ref][]byte // the values that are too long for their items
	unsaved []store.Key    // changed or removed since the last save, if the store is saved
	summary summary

	free    [store.QuotaCount]ref       // the first unused item of each quota
	soonest [store.QuotaCount]deadlines // as in a chunk, for each quota of the whole shard
}

const chunkSize = 32

// A chunk is a block of items that all belong to one quota.
type chunk struct {
	items *[chunkSize]item
	inUse uint32 // a bit for each item
	quota store.Quota

	// soonest caches the earliest deadlines of its items, so that eviction and
	// pruning can skip the chunk. Any change to an item resets it to zero, which
	// is in the past and so makes them look again.
	soonest deadlines
}

// A ref is an item's number in its shard, from 1. Zero means no item.
type ref uint32

func refAt(chunk, i int) ref { return ref(chunk*chunkSize + i + 1) }

// An item is a stored cell, in 128 bytes. It has no pointer, so the garbage
// collector never looks at it, however many a flood has made.
type item struct {
	deadlines
	written int64 // the space's count of writes, at this item's last
	key     store.Key
	next    ref // in its chain, or among the unused items
	weight  uint8
	unsaved bool // its key is in its shard's list

	size  uint8 // of the value, or spilled
	value [57]byte
}

// spilled is the size of a value that is too long for its item.
const spilled = 255

// deadlines say when an item expires, and until when it may not be evicted,
// which is never later.
type deadlines struct{ expires, pinnedUntil int64 }

func (d deadlines) earlier(other deadlines) deadlines {
	return deadlines{min(d.expires, other.expires), min(d.pinnedUntil, other.pinnedUntil)}
}

func (d deadlines) evictableAt(keepLive bool) int64 {
	if keepLive {
		return d.expires
	}
	return d.pinnedUntil
}

func (ch *chunk) has(i int) bool { return ch.inUse&(1<<i) != 0 }

func (ch *chunk) updateSoonest() {
	ch.soonest = deadlines{never, never}
	for i := range chunkSize {
		if ch.has(i) {
			ch.soonest = ch.soonest.earlier(ch.items[i].deadlines)
		}
	}
}

func (sh *shard) at(r ref) *item { return &sh.chunks[(r-1)/chunkSize].items[(r-1)%chunkSize] }

func (it *item) hasKey(key *store.Key) bool {
	return it.key.Rule == key.Rule && it.key.Quota == key.Quota && sameSubject(&it.key, key)
}

// find returns the item with the key in the chain that starts at r, or zero.
func (sh *shard) find(r ref, key *store.Key) ref {
	for r != 0 {
		it := sh.at(r)
		if it.hasKey(key) {
			break
		}
		r = it.next
	}
	return r
}

// insert adds an item for a key to the front of a chain. The caller then sets it.
func (sh *shard) insert(chain uint32, key *store.Key) ref {
	if sh.free[key.Quota] == 0 {
		sh.grow(key.Quota)
	}
	r := sh.free[key.Quota]
	it := sh.at(r)
	sh.free[key.Quota] = it.next
	it.key, it.next = *key, sh.chains[chain]
	sh.chains[chain] = r
	sh.summary.users[r-1], sh.summary.addrs[r-1] = hashHalf(&key.User), hashHalf(&key.Addr)
	sh.chunks[(r-1)/chunkSize].inUse |= 1 << ((r - 1) % chunkSize)
	return r
}

func (sh *shard) grow(quota store.Quota) {
	if sh.chains == nil {
		sh.chains, sh.spills = map[uint32]ref{}, map[ref][]byte{}
	}
	items := new([chunkSize]item)
	for i := chunkSize - 1; i >= 0; i-- {
		items[i].next, sh.free[quota] = sh.free[quota], refAt(len(sh.chunks), i)
	}
	sh.chunks = append(sh.chunks, chunk{items: items, quota: quota})
	sh.summary.grow()
}

func (sh *shard) set(r ref, c *store.Cell, written int64) {
	it := sh.at(r)
	it.expires, it.pinnedUntil = c.Expires, min(c.PinnedUntil, c.Expires)
	it.weight, it.written = uint8(min(c.Weight, store.MaxWeight)), written
	mark := it.weight
	if it.pinnedUntil != 0 {
		mark = pinnedMark
	}
	sh.summary.locks[r-1] = mark
	sh.setValue(r, c.Value)
	sh.resetSoonest(r)
}

func (sh *shard) remove(chain uint32, r ref) {
	it := sh.at(r)
	switch before := sh.chains[chain]; {
	case before != r:
		for sh.at(before).next != r {
			before = sh.at(before).next
		}
		sh.at(before).next = it.next
	case it.next != 0:
		sh.chains[chain] = it.next
	default:
		delete(sh.chains, chain)
	}
	sh.setValue(r, nil)
	sh.resetSoonest(r)
	sh.chunks[(r-1)/chunkSize].inUse &^= 1 << ((r - 1) % chunkSize)
	sh.summary.locks[r-1] = 0
	free := &sh.free[it.key.Quota]
	*it, *free = item{next: *free}, r
}

func (sh *shard) resetSoonest(r ref) {
	ch := &sh.chunks[(r-1)/chunkSize]
	ch.soonest, sh.soonest[ch.quota] = deadlines{}, deadlines{}
}

// value returns an item's own bytes, not a copy.
func (sh *shard) value(r ref) []byte { return sh.valueOf(r, sh.at(r)) }

func (sh *shard) valueOf(r ref, it *item) []byte {
	if it.size != spilled {
		return it.value[:it.size:it.size]
	}
	return sh.spills[r]
}

func (sh *shard) setValue(r ref, value []byte) {
	it := sh.at(r)
	if len(value) <= len(it.value) {
		if it.size == spilled {
			delete(sh.spills, r)
		}
		it.size = uint8(copy(it.value[:], value))
		return
	}
	buf := sh.spills[r]
	if cap(buf) > 2*len(value) {
		buf = nil // a burst of reservations has stretched it
	}
	it.size, sh.spills[r] = spilled, append(buf[:0], value...)
}

// shrink gives an empty shard's memory back.
func (sh *shard) shrink() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if len(sh.chains) == 0 {
		sh.chunks, sh.chains, sh.spills, sh.summary = nil, nil, nil, summary{}
		clear(sh.free[:])
	}
}
