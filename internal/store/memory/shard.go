package memory

import (
	"sync"

	"github.com/slowdoor/slowdoor/internal/store"
)

// An item is a stored cell.
type item struct {
	key       store.Key
	heapIndex int32
	held      bool
	expires   int64
	rank      uint64 // see quota.nextRank
	value     []byte

	sibling    *item // the next in its chain
	prev, next *item // its ring of equal weight, unless it is held
}

// find returns the item with the key in the chain that starts at it, or nil.
func (it *item) find(key *store.Key) *item {
	for it != nil && (it.key.Rule != key.Rule || it.key != *key) {
		it = it.sibling
	}
	return it
}

func (it *item) setValue(value []byte) {
	// Let go of a buffer that a burst of reservations has stretched.
	if cap(it.value) > 2*len(value)+32 {
		it.value = nil
	}
	it.value = append(it.value[:0], value...)
}

// A shard's lock guards its items, and its order in each quota.
type shard struct {
	mu     sync.Mutex
	chains map[uint64]*item
	_      [48]byte // one lock per cache line
}

func (sh *shard) insert(chain uint64, it *item) {
	if sh.chains == nil {
		sh.chains = map[uint64]*item{}
	}
	it.sibling = sh.chains[chain]
	sh.chains[chain] = it
}

func (sh *shard) remove(chain uint64, it *item) {
	switch before := sh.chains[chain]; {
	case before != it:
		for before.sibling != it {
			before = before.sibling
		}
		before.sibling = it.sibling
	case it.sibling != nil:
		sh.chains[chain] = it.sibling
	default:
		delete(sh.chains, chain)
	}
}

// scan copies live items a batch at a time, and visits each batch unlocked. A
// range over a map may go on after the map has changed.
func (sh *shard) scan(now int64, visit func(now int64, key store.Key, value []byte)) {
	var (
		batch  []store.Cell
		values []byte
	)
	flush := func() {
		for i := range batch {
			visit(now, batch[i].Key, batch[i].Value)
		}
		batch, values = batch[:0], values[:0]
	}
	sh.mu.Lock()
	seen := 0
	for _, it := range sh.chains {
		for ; it != nil; it = it.sibling {
			if it.expires > now {
				values = append(values, it.value...)
				batch = append(batch, store.Cell{Key: it.key, Value: values[len(values)-len(it.value):]})
			}
		}
		if seen++; seen%batchSize == 0 {
			sh.mu.Unlock()
			flush()
			sh.mu.Lock()
		}
	}
	sh.mu.Unlock()
	flush()
}
