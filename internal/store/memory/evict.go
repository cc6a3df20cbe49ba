package memory

import (
	"iter"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A full table makes room by sampling, much as Redis does: it looks at some keys
// from random shards, and evicts those that matter least. Keeping the keys in an
// exact order would cost time on every write, whether the table is full or not.
// A table here is a limit's keys, or the cells of one quota of a space.
const (
	// sampleSize is how many keys are compared to evict one.
	sampleSize = 32

	// A guard's decision needs room for several keys, and most of a sample's time
	// goes to cache misses. So one sample evicts up to mostEvicted keys, and has
	// samplePerExtra more keys for each after the first.
	mostEvicted    = 8
	samplePerExtra = 4

	// samplePerShard spreads a sample over several shards. The fullest of them has
	// the oldest keys and tends to lose one, which keeps the shards alike in size.
	samplePerShard = 16

	// largestSample is how many keys are looked at if too few of the first may be
	// evicted. A table with no more keys than this is always searched whole, so
	// its choice is exact.
	largestSample = 256
)

// never is a time that does not come.
const never = math.MaxInt64

// A capacity counts a table's keys, plus the places that decisions under way have
// claimed for new ones.
type capacity struct{ used atomic.Int64 }

// claim takes up to n of the unused places, and returns how many it got.
func (c *capacity) claim(n, maxKeys int) int {
	for {
		used := c.used.Load()
		got := min(int64(n), int64(maxKeys)-used)
		if got <= 0 {
			return 0
		}
		if c.used.CompareAndSwap(used, used+got) {
			return int(got)
		}
	}
}

func (c *capacity) release(n int) { c.used.Add(int64(-n)) }

// A candidate is a key that may be evicted.
type candidate struct {
	shard, slot     int
	weight, written int64
}

// expired is the weight of a key that no longer counts.
const expired = -1

func (c *candidate) goesBefore(other *candidate) bool {
	return c.weight < other.weight || c.weight == other.weight && c.written < other.written
}

// An eviction is a search for keys to evict from one table.
type eviction struct {
	store.Bounds
	table  *capacity
	shards int
	now    int64

	best          [mostEvicted]candidate // in the order in which they go
	found, wanted int                    // how many of best are filled in, and are to be
	seen, stop    int                    // how many keys have been looked at, and where this shard's share ends
	earliest      int64                  // when the first key that is not a candidate will become one
}

// run evicts up to n keys, and returns how many. Their places stay claimed for the
// caller, so that no other decision can take them. If no key may be evicted, it
// returns the milliseconds until one may.
//
// The table supplies two functions, which take their own locks, so the caller must
// hold none. Sample shows e the keys of one shard for as long as it wants more.
// Evict removes a candidate, unless that has changed since it was sampled.
func (e *eviction) run(n int, sample func(shard int), evict func(candidate, int64) bool) (freed int, wait int64) {
	e.wanted = min(n, mostEvicted)
	size, perShard := sampleSize+(e.wanted-1)*samplePerExtra, samplePerShard
	if e.table.used.Load() <= largestSample {
		size, perShard = largestSample, largestSample
	}
	for freed == 0 {
		e.found, e.seen, e.earliest = 0, 0, never
		for shard := range shuffled(e.shards) {
			e.stop = e.seen + perShard
			sample(shard)
			if e.allExpired() || e.found == e.wanted && e.seen >= size || e.seen >= largestSample {
				break
			}
		}
		for _, c := range e.best[:e.found] {
			if evict(c, e.now) {
				freed++
			}
		}
		// Another decision may have freed a place meanwhile.
		if freed += e.table.claim(n-freed, e.MaxKeys); freed == 0 && e.found == 0 {
			return 0, e.earliest - e.now
		}
	}
	return freed, 0
}

// consider keeps a candidate if it is among the best so far.
func (e *eviction) consider(c candidate) {
	e.seen++
	if e.found < e.wanted {
		e.found++
	} else if !c.goesBefore(&e.best[e.found-1]) {
		return
	}
	i := e.found - 1
	for ; i > 0 && c.goesBefore(&e.best[i-1]); i-- {
		e.best[i] = e.best[i-1]
	}
	e.best[i] = c
}

// allExpired reports whether expired keys make all the room, so that looking
// further could find nothing better.
func (e *eviction) allExpired() bool {
	return e.found == e.wanted && e.best[e.found-1].weight == expired
}

func (e *eviction) wantsMore() bool { return e.seen < e.stop && !e.allExpired() }

// shuffled yields each number below n once, in a random order. It takes odd steps
// around a circle whose size is a power of two, which reach every point of it.
func shuffled(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		size := 1 << bits.Len(uint(max(n, 1)-1))
		at, step := rand.IntN(size), rand.IntN(size)|1
		for range size {
			if at = (at + step) & (size - 1); at < n && !yield(at) {
				return
			}
		}
	}
}
