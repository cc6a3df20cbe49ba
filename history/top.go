package history

import (
	"cmp"
	"iter"
	"slices"
)

const (
	topSets = 128
	topWays = 4

	sketchWidth = 2048
)

// A topCounter finds the most frequent keys (heavy hitters) in fixed memory. It works like a
// set-associative cache with TinyLFU's admission. A key's hash picks a set of topWays slots. A
// key that has none takes that of the set's least counted key, if a count-min sketch of all
// sightings says that it is the more frequent. So a flood of rare keys displaces only other rare
// keys. A key is counted only while it has a slot, so a count may be too low but never too high.
//
// The zero value is empty, and takes no memory.
type topCounter[K any] struct {
	*topTable[K]
	changed bool // since the last call of gains
}

type topTable[K any] struct {
	sketch [2][sketchWidth]uint32
	slots  [topSets * topWays]slot
	keys   [topSets * topWays]K // apart, so that counting touches less memory
}

type slot struct {
	hash         uint64
	count, taken uint32 // sightings, and how many of them gains has returned
}

func (t *topTable[K]) cells(hash uint64) (a, b *uint32) {
	return &t.sketch[0][hash>>16%sketchWidth], &t.sketch[1][hash>>32%sketchWidth]
}

// add counts a key by its hash, and returns where the key is kept, or nil if it has no slot.
// If it has only just got one, the caller must store the key there.
func (t *topCounter[K]) add(hash uint64) (key *K, isNew bool) {
	if t.topTable == nil {
		t.topTable = new(topTable[K])
	}
	a, b := t.cells(hash)
	*a++
	*b++

	first := int(hash%topSets) * topWays
	weakest := first
	for i := first; i < first+topWays; i++ {
		s := &t.slots[i]
		if s.hash == hash && s.count > 0 {
			s.count, t.changed = s.count+1, true
			return &t.keys[i], false
		}
		if s.count < t.slots[weakest].count {
			weakest = i
		}
	}
	if s := &t.slots[weakest]; s.count > 0 {
		if theirA, theirB := t.cells(s.hash); min(*a, *b) <= min(*theirA, *theirB) {
			return nil, false
		}
	}
	t.slots[weakest], t.changed = slot{hash: hash, count: 1}, true
	return &t.keys[weakest], true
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
		used := make([]int, 0, topSets*topWays)
		for i := range t.slots {
			if t.slots[i].count > 0 {
				used = append(used, i)
			}
		}
		slices.SortFunc(used, func(a, b int) int { return cmp.Compare(t.slots[b].count, t.slots[a].count) })
		for _, i := range used[:min(n, len(used))] {
			s := &t.slots[i]
			g := gain{int(s.count - s.taken), int(s.taken)}
			if s.taken = s.count; g.count > 0 && !yield(&t.keys[i], g) {
				return
			}
		}
	}
}
