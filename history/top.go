package history

import (
	"cmp"
	"iter"
	"slices"
)

const (
	topSets = 128
	topWays = 4

	// votesPerSighting makes a flood of new keys replace a slot only now and then, which
	// saves copying each of them.
	votesPerSighting = 8
)

// A topCounter finds the most frequent keys (heavy hitters) in fixed memory. As in a
// set-associative cache, a key's hash picks a set of topWays slots. Each sighting of a key
// that has a slot adds votes to it. Any other key takes a vote from the set's weakest slot,
// and takes that slot once it has none. So a flood of rare keys displaces only other rare
// keys. A key is counted only while it has a slot, so a count may be too low but never too high.
//
// The zero value is empty, and takes no memory.
type topCounter[K any] struct {
	slots   *[topSets * topWays]slot
	keys    *[topSets * topWays]K // apart, so that counting touches less memory
	changed bool                  // since the last call of gains
}

type slot struct {
	hash         uint64
	votes        uint64
	count, taken uint32 // sightings, and how many of them gains has returned
}

// add counts a key by its hash, and returns where the key is kept, or nil if it has no slot.
// If it has only just got one, the caller must store the key there.
func (t *topCounter[K]) add(hash uint64) (key *K, isNew bool) {
	if t.slots == nil {
		t.slots, t.keys = new([topSets * topWays]slot), new([topSets * topWays]K)
	}
	t.changed = true
	first := int(hash%topSets) * topWays
	weakest := first
	for i := first; i < first+topWays; i++ {
		s := &t.slots[i]
		if s.hash == hash && s.count > 0 {
			s.votes += votesPerSighting
			s.count++
			return &t.keys[i], false
		}
		if s.votes < t.slots[weakest].votes {
			weakest = i
		}
	}
	if s := &t.slots[weakest]; s.votes > 0 {
		s.votes--
		return nil, false
	}
	t.slots[weakest] = slot{hash: hash, votes: votesPerSighting, count: 1}
	return &t.keys[weakest], true
}

// gains yields those of the n most frequent keys that have sightings which it has not
// yielded before, and how many.
func (t *topCounter[K]) gains(n int) iter.Seq2[*K, int] {
	return func(yield func(*K, int) bool) {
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
			gain := s.count - s.taken
			if s.taken = s.count; gain > 0 && !yield(&t.keys[i], int(gain)) {
				return
			}
		}
	}
}
