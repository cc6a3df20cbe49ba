package dashboard

import "slices"

const (
	topPeriod = 15 * 60 // seconds
	topSets   = 256
	topWays   = 4
	topShown  = 8
)

// A top finds the most frequent keys of this period and the last. A key can sit
// in one of a few places. If those are taken it costs the weakest a vote, and
// gets its place once that has none, so a flood of rare keys wears down only
// other rare keys. A count starts when its key gets a place: it is never too high.
type top[K any] struct {
	places [topSets][topWays]place
	keys   [topSets][topWays]K // apart, so that counting touches less memory
}

type place struct {
	hash                  uint64
	period                uint32
	votes, count, earlier uint32
}

func (p *place) age(period uint32) {
	switch {
	case period == p.period+1:
		*p = place{hash: p.hash, period: period, votes: min(p.votes, p.count), earlier: p.count}
	case period > p.period:
		*p = place{period: period}
	}
}

// add counts a key by its hash. If that gives it a place, the caller fills in the result.
func (t *top[K]) add(hash uint64, now int64) *K {
	set, weakest := &t.places[hash%topSets], 0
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
	*p = place{hash: hash, period: p.period, votes: 1, count: 1}
	return &t.keys[hash%topSets][weakest]
}

type ranked[K any] struct {
	key   K
	count int
}

// leaders returns the most frequent keys, in order.
func (t *top[K]) leaders(now int64) []ranked[K] {
	best := make([]ranked[K], 0, topShown+1)
	for s := range t.places {
		for w, p := range t.places[s] {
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
