package memory

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// tableShards is so many that growing, pruning and a change of rule can each
// take a whole shard at once: that is a thousand keys of a million.
const tableShards = 1024

// batchSize is the most keys of a limit that a walk handles under one lock.
const batchSize = 64

// A table holds one limit's keys. Unlike a space it keeps them in no order: a
// limit sits on every request, so a key is only two integers, and the next to go
// is found by sampling.
type table struct {
	now    clock
	serial uint64 // orders the locks of different tables, even across stores
	bounds atomic.Pointer[store.Bounds]
	shards [tableShards]tableShard
	capacity

	// ruling keeps a save from overtaking a change of rule on its way through
	// the shards. Loading would replay that as a change back to the old rule.
	ruling sync.Mutex
}

type tableShard struct {
	mu   sync.Mutex
	rule *meter.Rule // the rule that this shard's states are meant for
	tallies

	// unsaved has the keys that have changed since the last save, each with the
	// time from which its log has. Only a saved table has any.
	unsaved map[store.MeterKey]int64
	saving  *saving
}

var tablesMade atomic.Uint64

func newTable(now clock, saving *saving) *table {
	t := &table{now: now, serial: tablesMade.Add(1)}
	for i := range t.shards {
		t.shards[i].saving = saving
	}
	return t
}

func (t *table) shard(hash uint64) *tableShard { return &t.shards[hash%tableShards] }

// drop removes a key that may still count, which a saved table has to record.
func (sh *tableShard) drop(i int) {
	sh.noteUnsaved(sh.slots[i].key, 0)
	sh.remove(i)
}

// setRule carries every key's history over to a new rule, a shard at a time.
func (t *table) setRule(rule *meter.Rule) {
	t.ruling.Lock()
	defer t.ruling.Unlock()
	for i := range t.shards {
		sh := &t.shards[i]
		sh.mu.Lock()
		if sh.rule != nil && sh.rule.Spec != rule.Spec {
			now := t.now()
			t.expire(sh, now)
			sh.adopt(rule, now)
		}
		sh.rule = rule
		sh.mu.Unlock()
	}
}

// adopt changes the rule of a shard whose keys all count at now.
func (sh *tableShard) adopt(rule *meter.Rule, now int64) {
	old, wasSaved := sh.rule, sh.isSaved()
	if sh.rule = rule; wasSaved && !sh.isSaved() {
		sh.saving.lost.Store(true) // only saving everything afresh gets its keys out of the file
	}
	for i := range sh.slots {
		if !sh.isFree(i) {
			sh.set(i, rule.Adopt(old, sh.state(i), now))
			sh.noteUnsaved(sh.slots[i].key, 0)
		}
	}
}

// Reset implements [store.Meter].
func (t *table) Reset(_ context.Context, key store.MeterKey) error {
	hash := key.Hash()
	sh := t.shard(hash)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if i, ok := sh.find(key, hash); ok {
		sh.drop(i)
		t.used.Add(-1)
	}
	return nil
}

// prune removes the keys that no longer count, and returns how many.
func (t *table) prune(ctx context.Context) (n int) {
	for i := 0; i < tableShards && ctx.Err() == nil; i++ {
		sh := &t.shards[i]
		sh.mu.Lock()
		if len(sh.slots) > 0 {
			n += t.expire(sh, t.now())
		}
		sh.mu.Unlock()
	}
	return n
}

// expire is prune for one locked shard.
func (t *table) expire(sh *tableShard, now int64) int {
	n := sh.removeFunc(func(s meter.State) bool { return sh.rule.Used(s, now) == 0 })
	t.used.Add(int64(-n))
	return n
}

// makeRoom evicts one key, and keeps its place for the caller. If it cannot, it
// returns how long to wait.
func (t *table) makeRoom() (wait int64) {
	e := eviction{Bounds: *t.bounds.Load(), table: &t.capacity, shards: tableShards, now: t.now()}
	_, wait = e.run(1, func(shard int) { t.sample(shard, &e) }, t.evict)
	return wait
}

// sample shows an eviction some keys of one shard. A key's weight is how much of
// its budget it has used. One that has used it all is being refused, and must stay.
func (t *table) sample(shard int, e *eviction) {
	sh := &t.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.count == 0 {
		return
	}
	rule := sh.rule
	e.stop = min(e.stop, e.seen+sh.count)
	for i := rand.IntN(len(sh.slots)); e.wantsMore(); i = sh.next(i) {
		if sh.isFree(i) {
			continue
		}
		state := sh.state(i)
		c := candidate{shard: shard, slot: i, weight: weigh(rule, state, e.now), written: state.At}
		if c.weight == expired || !e.KeepLive && c.weight < rule.Capacity() {
			e.consider(c)
		} else {
			e.seen, e.earliest = e.seen+1, min(e.earliest, rule.Expires(state, e.now))
		}
	}
}

func weigh(rule *meter.Rule, state meter.State, now int64) int64 {
	return cmp.Or(rule.Used(state, now), expired)
}

func (t *table) evict(c candidate, now int64) bool {
	sh, i := &t.shards[c.shard], c.slot
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if i >= len(sh.slots) || sh.isFree(i) || sh.slots[i].at != c.written || weigh(sh.rule, sh.state(i), now) != c.weight {
		return false
	}
	if c.weight == expired {
		sh.remove(i)
	} else {
		sh.drop(i)
	}
	return true
}
