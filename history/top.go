package history

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

const (
	topSets = 128
	topWays = 4

	sketchWidth = 16
)

// A topCounter finds the most frequent keys (heavy hitters) in fixed memory. It works like a
// set-associative cache with TinyLFU's admission. A key's hash picks a set of topWays slots. A
// key that has none takes that of the set's least counted key, if a count-min sketch says that
// it is the more frequent. So a flood of rare keys displaces only other rare keys. A key is
// counted only while it has a slot, so a count may be too low but never too high.
//
// The zero value is empty, and takes no memory.
type topCounter[K any] struct {
	sets    *[topSets]topSet
	keys    *[topSets][topWays]K // apart, so that counting touches less memory
	changed bool                 // since the last call of gains
}

// A topSet takes two cache lines, which is all that most sightings touch.
type topSet struct {
	slots  [topWays]slot
	sketch [2][sketchWidth]uint16 // sightings of keys while they had no slot
}

type slot struct {
	hash         uint64
	count, taken uint32 // sightings, and how many of them gains has returned
}

func (s *topSet) cells(hash uint64) (a, b *uint16) {
	return &s.sketch[0][hash>>16%sketchWidth], &s.sketch[1][hash>>32%sketchWidth]
}

func (s *topSet) estimate(hash uint64) uint32 {
	a, b := s.cells(hash)
	return uint32(min(*a, *b))
}

// sight counts a key in the sketch, which it halves before a cell would overflow.
func (s *topSet) sight(hash uint64) {
	a, b := s.cells(hash)
	if max(*a, *b) == math.MaxUint16 {
		for i := range sketchWidth {
			s.sketch[0][i] /= 2
			s.sketch[1][i] /= 2
		}
	}
	*a++
	*b++
}

// add counts a key by its hash, and returns where the key is kept, or nil if it has no slot.
// If it has only just got one, the caller must store the key there.
func (t *topCounter[K]) add(hash uint64) (key *K, isNew bool) {
	if t.sets == nil {
		t.sets, t.keys = new([topSets]topSet), new([topSets][topWays]K)
	}
	set, weakest := &t.sets[hash%topSets], 0
	for way := range set.slots {
		s := &set.slots[way]
		if s.hash == hash && s.count > 0 {
			s.count, t.changed = s.count+1, true
			return &t.keys[hash%topSets][way], false
		}
		if s.count < set.slots[weakest].count {
			weakest = way
		}
	}
	set.sight(hash)
	if s := &set.slots[weakest]; s.count > 0 && set.estimate(hash) < set.estimate(s.hash)+s.count {
		return nil, false
	}
	set.slots[weakest], t.changed = slot{hash: hash, count: 1}, true
	return &t.keys[hash%topSets][weakest], true
}

// A gain is a key's sightings since gains last yielded it, and those before that.
type gain struct{ count, earlier int }

// gains yields those of the n most frequent keys that have gained sightings.
func (t *topCounter[K]) gains(n int) iter.Seq2[*K, gain] {
	return func(yield func(*K, gain) bool) {
		if !t.changed {
			return
		}
		t.changed = false
		slotAt := func(i int) *slot { return &t.sets[i/topWays].slots[i%topWays] }
		used := make([]int, 0, topSets*topWays)
		for i := range topSets * topWays {
			if slotAt(i).count > 0 {
				used = append(used, i)
			}
		}
		slices.SortFunc(used, func(a, b int) int { return cmp.Compare(slotAt(b).count, slotAt(a).count) })
		for _, i := range used[:min(n, len(used))] {
			s := slotAt(i)
			g := gain{int(s.count - s.taken), int(s.taken)}
			if s.taken = s.count; g.count > 0 && !yield(&t.keys[i/topWays][i%topWays], g) {
				return
			}
		}
	}
}
