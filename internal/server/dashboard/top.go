package dashboard

import "slices"

const (
	topPeriod = 15 * 60 // seconds
	topSets   = 256
	topWays   = 4
	topShown  = 8
)

// A topCounter finds the most frequent keys (heavy hitters) of this period and the last,
// in fixed memory. As in a set-associative cache, a key's hash picks a set of topWays
// slots. Each sighting of a key that has a slot adds a vote to it. Any other key takes a
// vote from the set's weakest slot, and takes that slot once it has none. So a flood of
// rare keys displaces only other rare keys. A key is counted only while it has a slot, so
// a count may be too low but never too high.
type topCounter[K any] struct {
	slots [topSets][topWays]slot
	keys  [topSets][topWays]K // apart, so that counting touches less memory
}

type slot struct {
	hash                  uint64
	period                uint32
	votes, count, earlier uint32
}

func (p *slot) age(period uint32) {
	switch {
	case period == p.period+1:
		*p = slot{hash: p.hash, period: period, votes: min(p.votes, p.count), earlier: p.count}
	case period > p.period:
		*p = slot{period: period}
	}
}

// add counts a key by its hash. If the key has just got a slot, add returns where the
// caller must store the key, and otherwise nil.
func (t *topCounter[K]) add(hash uint64, now int64) *K {
	set, weakest := &t.slots[hash%topSets], 0
	for i := range set {
		p := &set[i]
		if p.age(uint32(now / topPeriod)); p.hash == hash {
			p.votes++
			p.count++
			return nil
		}
		if p.votes < set[weakest].votes {
			weakest = i
		}
	}
	p := &set[weakest]
	if p.votes > 0 {
		p.votes--
		return nil
	}
	*p = slot{hash: hash, period: p.period, votes: 1, count: 1}
	return &t.keys[hash%topSets][weakest]
}

type ranked[K any] struct {
	key   K
	count int
}

// leaders returns the most frequent keys, in order.
func (t *topCounter[K]) leaders(now int64) []ranked[K] {
	best := make([]ranked[K], 0, topShown+1)
	for s := range t.slots {
		for w, p := range t.slots[s] {
			p.age(uint32(now / topPeriod))
			count, i := int(p.count)+int(p.earlier), len(best)
			for i > 0 && best[i-1].count < count {
				i--
			}
			if count > 0 && i < topShown {
				best = slices.Insert(best, i, ranked[K]{t.keys[s][w], count})
				best = best[:min(len(best), topShown)]
			}
		}
	}
	return best
}
