package memory

import (
	"math/rand/v2"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A quota is the cells of a space that have one [store.Quota]. It counts them,
// and evicts them.
type quota struct {
	capacity
	space *space
	class store.Quota
}

// A claim is the room that one update needs and has under one quota.
type claim struct {
	required, optional int // its new cells
	have               int
	exhausted          bool // there is no room for the optional cells
}

func (c *claim) missing() int {
	if c.exhausted {
		return c.required - c.have
	}
	return c.required + c.optional - c.have
}

// fill evicts cells until a claim has the room that it needs.
func (q *quota) fill(c *claim) error {
	if c.missing() <= 0 {
		return nil
	}
	e := eviction{Bounds: *q.space.bounds.Load(), table: &q.capacity, shards: shardCount, now: q.space.now()}
	e.KeepLive = e.KeepLive && q.class < store.Accounts
	for c.missing() > 0 {
		switch freed, wait := e.run(c.missing(), func(shard int) { q.sample(shard, &e) }, q.evict); {
		case freed > 0:
			c.have += freed
		case c.have >= c.required:
			c.exhausted = true
		default:
			return &store.FullError{Wait: wait}
		}
	}
	return nil
}

// sample shows an eviction the candidates of one shard. Pinned cells do not count
// towards the sample's size, so a guard refuses a newcomer only if all its cells are
// pinned. That stays cheap, because a chunk or a shard that was found to have no
// candidate is skipped until it changes or its soonest deadline comes.
func (q *quota) sample(shard int, e *eviction) {
	sh := &q.space.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.soonest[q.class].evictableAt(e.KeepLive) <= e.now {
		soonest := deadlines{never, never}
		for n := range shuffled(len(sh.chunks)) {
			ch := &sh.chunks[n]
			if ch.quota != q.class {
				continue
			}
			if ch.soonest.evictableAt(e.KeepLive) <= e.now {
				if ch.sample(shard, n, e); !e.wantsMore() {
					return
				}
				ch.updateSoonest()
			}
			soonest = soonest.earlier(ch.soonest)
		}
		sh.soonest[q.class] = soonest
	}
	e.earliest = min(e.earliest, sh.soonest[q.class].evictableAt(e.KeepLive))
}

// sample shows an eviction the candidates in a shard's nth chunk, from a random one on.
func (ch *chunk) sample(shard, n int, e *eviction) {
	start := rand.IntN(chunkSize)
	for step := 0; step < chunkSize && e.wantsMore(); step++ {
		i := (start + step) % chunkSize
		if it := &ch.items[i]; ch.has(i) && it.evictableAt(e.KeepLive) <= e.now {
			c := candidate{shard: shard, slot: int(refAt(n, i)), weight: int64(it.weight), written: it.written}
			if it.expires <= e.now {
				c.weight = expired
			}
			e.consider(c)
		}
	}
}

func (q *quota) evict(c candidate, now int64) bool {
	s, r := q.space, ref(c.slot)
	sh := &s.shards[c.shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if c.slot > len(sh.chunks)*chunkSize || sh.at(r).written != c.written {
		return false
	}
	if it := sh.at(r); it.expires > now {
		if it.key.LeavesFloor {
			s.floors.raise(&it.key, it.expires)
		}
		s.noteUnsaved(sh, r)
	}
	s.remove(sh, r)
	return true
}
