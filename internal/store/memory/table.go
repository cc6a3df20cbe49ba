package memory

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A table holds one limit's keys, and implements [store.Meter]. A limit sits on
// every request, so a table is leaner than a space: a key's state is two integers.
type table struct {
	now    clock
	saving *saving
	serial uint64 // orders the locks of different tables, even across stores
	bounds atomic.Pointer[store.Bounds]
	shards shardBlocks
	capacity
}

var tablesMade atomic.Uint64

// drop removes a key that may still count, which the disk has to be told.
func (t *table) drop(sh *tableShard, i int) {
	var rule meter.Rule
	if rule.Unpack(sh.rule(i)); t.isSaved(&rule) {
		t.noteUnsaved(sh, sh.slots[i].key, 0)
	}
	sh.remove(i)
}

// Reset implements [store.Meter].
func (t *table) Reset(_ context.Context, key store.MeterKey) error {
	key = key.Concealed()
	hash := key.Hash()
	sh := t.shards.of(hash)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if i, ok := sh.find(key, hash); ok {
		t.noteRewritten(sh, key, 0)
		sh.remove(i)
		t.release(1)
	}
	return nil
}

// prune removes the keys that no longer count, and returns how many.
func (t *table) prune(ctx context.Context) (total int) {
	var rule meter.Rule
	for sh := range t.shards.all {
		if ctx.Err() != nil {
			break
		}
		sh.mu.Lock()
		now := t.now()
		n := sh.removeFunc(func(i int) bool { return sh.weigh(i, &rule, now) == expired })
		t.release(n)
		sh.mu.Unlock()
		total += n
	}
	return total
}

// weigh returns how many requests count against the key in a slot, or expired if
// none do. It leaves the key's rule in rule.
func (sh *tableShard) weigh(i int, rule *meter.Rule, now int64) int64 {
	rule.Unpack(sh.rule(i))
	return cmp.Or(rule.Used(sh.state(i), now), expired)
}

// makeRoom evicts one key, and keeps its place for the caller. If it cannot, it
// returns how long to wait.
func (t *table) makeRoom() (wait int64) {
	e := eviction{Bounds: *t.bounds.Load(), table: &t.capacity, shards: tableShards, now: t.now()}
	_, wait = e.run(1, func(shard int) { t.sample(shard, &e) }, t.evict)
	return wait
}

// sample shows an eviction some keys of one shard. A key that has used its whole
// budget is being refused, and must stay.
func (t *table) sample(shard int, e *eviction) {
	sh := t.shards.at(shard)
	if sh == nil {
		return
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.count == 0 {
		return
	}
	var rule meter.Rule
	e.stop = min(e.stop, e.seen+sh.count)
	for i := rand.IntN(len(sh.slots)); e.wantsMore(); i = sh.next(i) {
		if sh.isFree(i) {
			continue
		}
		state := sh.state(i)
		c := candidate{shard: shard, slot: i, weight: sh.weigh(i, &rule, e.now), written: state.At}
		if c.weight == expired || !e.KeepLive && c.weight < rule.Capacity() {
			e.consider(c)
		} else {
			e.seen, e.earliest = e.seen+1, min(e.earliest, rule.FallsTo(state, e.now, 0))
		}
	}
}

func (t *table) evict(c candidate, now int64) bool {
	sh, i := t.shards.at(c.shard), c.slot
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if i >= len(sh.slots) || sh.isFree(i) || sh.slots[i].at != c.written || sh.weigh(i, new(meter.Rule), now) != c.weight {
		return false
	}
	if c.weight == expired {
		sh.remove(i)
	} else {
		t.drop(sh, i)
	}
	return true
}
