package memory

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A table holds one limit's keys. Unlike a space it keeps them in no order: a
// limit sits on every request, so a key is only two integers in a map, and the
// next to go is found by sampling.
type table struct {
	now    func() time.Time
	seed   maphash.Seed
	serial uint64 // orders the locks of different tables, even across stores
	bounds atomic.Pointer[store.Bounds]
	shards [shardCount]tableShard
	room
}

type tableShard struct {
	mu     sync.Mutex
	rule   *meter.Rule // the rule that this shard's states are meant for
	states map[store.MeterKey]tally
	logs   map[store.MeterKey]*meter.Log
	_      [32]byte // one lock per cache line
}

// A tally is a state without its pointer, so the collector can skip the map.
type tally struct{ at, used int64 }

var tablesMade atomic.Uint64

func newTable(now func() time.Time) *table {
	return &table{now: now, seed: maphash.MakeSeed(), serial: tablesMade.Add(1)}
}

func (t *table) shardIndex(key store.MeterKey) uint64 {
	return maphash.Comparable(t.seed, key) % shardCount
}

func (sh *tableShard) get(key store.MeterKey) (meter.State, bool) {
	v, ok := sh.states[key]
	return sh.state(key, v), ok
}

func (sh *tableShard) state(key store.MeterKey, v tally) meter.State {
	return meter.State{At: v.at, Used: v.used, Log: sh.logs[key]}
}

func (sh *tableShard) put(key store.MeterKey, s meter.State) {
	if sh.states == nil {
		sh.states = map[store.MeterKey]tally{}
	}
	sh.states[key] = tally{s.At, s.Used}
	if s.Log == nil {
		delete(sh.logs, key)
		return
	}
	if sh.logs == nil {
		sh.logs = map[store.MeterKey]*meter.Log{}
	}
	sh.logs[key] = s.Log
}

func (sh *tableShard) remove(key store.MeterKey) {
	delete(sh.states, key)
	delete(sh.logs, key)
}

// setRule carries every key's history over to a new rule, a shard at a time.
func (t *table) setRule(rule *meter.Rule) {
	for i := range t.shards {
		sh := &t.shards[i]
		sh.mu.Lock()
		if old := sh.rule; old != nil && old.Spec != rule.Spec {
			now := t.now().UnixMilli()
			for key, v := range sh.states {
				sh.put(key, rule.Adopt(old, sh.state(key, v), now))
			}
		}
		sh.rule = rule
		sh.mu.Unlock()
	}
}

// Reset implements [store.Meter].
func (t *table) Reset(_ context.Context, key store.MeterKey) error {
	sh := &t.shards[t.shardIndex(key)]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if _, ok := sh.states[key]; ok {
		sh.remove(key)
		t.used.Add(-1)
	}
	return nil
}

// prune removes the keys that no longer count, a batch per lock.
func (t *table) prune(ctx context.Context) int {
	total := 0
	for i := 0; i < shardCount && ctx.Err() == nil; i++ {
		sh, now, seen := &t.shards[i], t.now().UnixMilli(), 0
		sh.mu.Lock()
		for key, v := range sh.states {
			if sh.rule.Used(sh.state(key, v), now) == 0 {
				sh.remove(key)
				t.used.Add(-1)
				total++
			}
			if seen++; seen%batchSize == 0 {
				sh.mu.Unlock()
				sh.mu.Lock() //nolint:staticcheck // decisions get their turn in between
			}
		}
		if len(sh.states) == 0 {
			sh.states, sh.logs = nil, nil // a map never shrinks
		}
		sh.mu.Unlock()
	}
	return total
}
