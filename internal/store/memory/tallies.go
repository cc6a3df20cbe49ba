package memory

import (
	"math/bits"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// tallies is a hash table from keys to states and their rules, with linear probing.
// Unlike a Go map it lets a decision hash its key once, and then read and write one
// cache line.
//
// What most keys do not need is in slices beside the slots, which are nil until one
// key does. So a slot is 32 bytes, and has no pointer for the collector to follow.
// With the free slots a key takes about 43 bytes, or 59 while each keeps its own rule.
type tallies struct {
	slots      []tally
	count      int
	commonRule meter.Packed   // every key's rule, while rules is nil
	rules      []meter.Packed // each key's rule, once they differ
	logs       []*meter.Log   // each key's log, once one has a log
}

// A tally is a key and its state. Every state that counts has used something, so
// a slot in which used is zero is free.
type tally struct {
	key      store.MeterKey
	at, used int64
}

func (t *tallies) isFree(i int) bool { return t.slots[i].used == 0 }

// home is a key's first slot. It goes by the hash's high bits, since the low ones
// have chosen the shard.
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

func (t *tallies) rule(i int) *meter.Packed {
	if t.rules == nil {
		return &t.commonRule
	}
	return &t.rules[i]
}

func (t *tallies) usage(i int) store.Usage { return store.Usage{Rule: *t.rule(i), State: t.state(i)} }

func (t *tallies) setRule(i int, rule *meter.Packed) {
	if t.rules == nil && *rule != t.commonRule {
		t.rules = slices.Repeat([]meter.Packed{t.commonRule}, len(t.slots))
	}
	*t.rule(i) = *rule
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

// put stores a state that counts, with the rule that it is meant for.
func (t *tallies) put(key store.MeterKey, hash uint64, rule *meter.Packed, s meter.State) {
	if i, ok := t.find(key, hash); ok {
		t.setRule(i, rule)
		t.set(i, s)
		return
	}
	if _, most := t.load(); 100*(t.count+1) > most*len(t.slots) {
		t.resize(t.count + 1)
	}
	t.insert(key, hash, rule, s)
}

func (t *tallies) insert(key store.MeterKey, hash uint64, rule *meter.Packed, s meter.State) {
	if t.count++; t.count == 1 {
		t.commonRule = *rule
	}
	i := t.home(hash)
	for !t.isFree(i) {
		i = t.next(i)
	}
	t.slots[i].key = key
	t.setRule(i, rule)
	t.set(i, s)
}

// load returns how full the slots are after resizing, and before growing again, in
// percent. Slots that each have a rule are larger, so they are kept fuller.
func (t *tallies) load() (least, most int) {
	if t.rules != nil {
		return 80, 90
	}
	return 60, 80
}

func (t *tallies) resize(keys int) {
	old := *t
	least, _ := t.load()
	slots := slices.Grow([]tally(nil), (100*keys+least-1)/least)
	*t = tallies{slots: slots[:cap(slots)], commonRule: old.commonRule}
	for i, slot := range old.slots {
		if !old.isFree(i) {
			t.insert(slot.key, slot.key.Hash(), old.rule(i), old.state(i))
		}
	}
}

// remove frees a slot, and moves back the keys that had to probe past it.
func (t *tallies) remove(gap int) {
	for i := t.next(gap); !t.isFree(i); i = t.next(i) {
		if key := t.slots[i].key; t.distance(t.home(key.Hash()), i) >= t.distance(gap, i) {
			t.slots[gap].key = key
			t.setRule(gap, t.rule(i))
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

// removeFunc removes the keys whose slots are unwanted, and returns how many. Then
// it gives back the memory that the others do not need.
func (t *tallies) removeFunc(unwanted func(i int) bool) int {
	before := t.count
	for i := range t.slots {
		for !t.isFree(i) && unwanted(i) {
			t.remove(i)
		}
	}
	if 4*t.count < len(t.slots) || t.rules != nil && t.haveOneRule() {
		t.resize(t.count)
	}
	return before - t.count
}

func (t *tallies) haveOneRule() bool {
	var last *meter.Packed
	for i := range t.slots {
		if t.isFree(i) {
			continue
		}
		if last != nil && *last != *t.rule(i) {
			return false
		}
		last = t.rule(i)
	}
	return true
}
