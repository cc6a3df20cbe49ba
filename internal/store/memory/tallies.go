package memory

import (
	"math/bits"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// tallies is a hash table from keys to states, with linear probing. Unlike a Go
// map it lets a decision hash its key once, and then read and write one cache line.
type tallies struct {
	slots []tally
	logs  []*meter.Log // beside the slots, once any state has a log
	count int
}

// A tally is a state without its pointer, so the collector can skip the slots.
// Every state that counts has used something, so a slot that has not is free.
type tally struct {
	key      store.MeterKey
	at, used int64
}

func (t *tallies) isFree(i int) bool { return t.slots[i].used == 0 }

// home goes by the high bits, since the low ones have chosen the shard.
func (t *tallies) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(t.slots)))
	return int(i)
}

func (t *tallies) next(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

// find returns a key's slot, which is good until a key is inserted or removed.
func (t *tallies) find(key store.MeterKey, hash uint64) (i int, ok bool) {
	if t.count == 0 {
		return 0, false
	}
	for i = t.home(hash); !t.isFree(i); i = t.next(i) {
		if t.slots[i].key == key {
			return i, true
		}
	}
	return 0, false
}

func (t *tallies) state(i int) meter.State {
	s := meter.State{At: t.slots[i].at, Used: t.slots[i].used}
	if t.logs != nil {
		s.Log = t.logs[i]
	}
	return s
}

func (t *tallies) set(i int, s meter.State) {
	t.slots[i].at, t.slots[i].used = s.At, s.Used
	if s.Log != nil && t.logs == nil {
		t.logs = make([]*meter.Log, len(t.slots))
	}
	if t.logs != nil {
		t.logs[i] = s.Log
	}
}

// get returns a key's state, which for a new key is zero.
func (t *tallies) get(key store.MeterKey, hash uint64) (meter.State, bool) {
	if i, ok := t.find(key, hash); ok {
		return t.state(i), true
	}
	return meter.State{}, false
}

func (t *tallies) put(key store.MeterKey, hash uint64, s meter.State) {
	if i, ok := t.find(key, hash); ok {
		t.set(i, s)
		return
	}
	if 5*(t.count+1) > 4*len(t.slots) {
		t.resize(t.count + 1)
	}
	t.insert(key, hash, s)
}

func (t *tallies) insert(key store.MeterKey, hash uint64, s meter.State) {
	i := t.home(hash)
	for !t.isFree(i) {
		i = t.next(i)
	}
	t.slots[i].key = key
	t.set(i, s)
	t.count++
}

// resize makes the slots three fifths full with so many keys. They grow at four fifths.
func (t *tallies) resize(keys int) {
	old := *t
	slots := slices.Grow([]tally(nil), (5*keys+2)/3)
	*t = tallies{slots: slots[:cap(slots)]}
	for i, slot := range old.slots {
		if !old.isFree(i) {
			t.insert(slot.key, slot.key.Hash(), old.state(i))
		}
	}
}

// remove frees a slot, and moves back the keys that had to probe past it.
func (t *tallies) remove(gap int) {
	for i := t.next(gap); !t.isFree(i); i = t.next(i) {
		if key := t.slots[i].key; t.distance(t.home(key.Hash()), i) >= t.distance(gap, i) {
			t.slots[gap].key = key
			t.set(gap, t.state(i))
			gap = i
		}
	}
	t.set(gap, meter.State{})
	t.count--
}

func (t *tallies) distance(from, to int) int {
	if to < from {
		to += len(t.slots)
	}
	return to - from
}

// removeFunc removes the states that are unwanted, and returns how many.
func (t *tallies) removeFunc(unwanted func(meter.State) bool) int {
	before := t.count
	for i := range t.slots {
		for !t.isFree(i) && unwanted(t.state(i)) {
			t.remove(i)
		}
	}
	if 4*t.count < len(t.slots) {
		t.resize(t.count)
	}
	return before - t.count
}

// keys returns all the keys.
func (t *tallies) keys() []store.MeterKey {
	keys := make([]store.MeterKey, 0, t.count)
	for i, slot := range t.slots {
		if !t.isFree(i) {
			keys = append(keys, slot.key)
		}
	}
	return keys
}
