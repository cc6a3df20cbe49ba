package memory

import (
	"math/bits"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Sink takes a store's state piece by piece. A later piece about a key replaces
// an earlier one. The arguments are valid only during the call.
type Sink interface {
	// Cell takes a cell, which has been removed if it has expired.
	Cell(space string, c store.Cell)
	// Floor takes one slot of a space's floors, and the seed of their hash. A new
	// seed voids the earlier slots.
	Floor(space string, seed uint64, slot uint32, expires int64)
	// Tally takes a limit's key.
	Tally(table string, spec meter.Spec, t Tally)
}

// maxUnsaved bounds each shard's list of changes while nothing can be saved.
const maxUnsaved = 1 << 15

// saving says whether a store keeps lists of its changes for the disk.
type saving struct {
	on      atomic.Bool
	lost    atomic.Bool // a list was too long to take a change
	closing atomic.Bool // limits with brief windows are saved too
	changed chan struct{}
}

// signal tells the saver of a change. While it has been told already, as it nearly
// always has in a busy store, this takes no lock.
func (s *saving) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// TrackChanges starts noting changes for [Store.SaveChanges]. The channel has a
// value whenever there have been changes since it was last read.
func (s *Store) TrackChanges() (changed <-chan struct{}) {
	spaces, _ := s.parts()
	for _, sp := range spaces {
		if table := sp.floors.table.Load(); table != nil {
			clear(table.unsaved[:]) // they have just been loaded
		}
	}
	s.saving.changed = make(chan struct{}, 1)
	s.saving.on.Store(true)
	return s.saving.changed
}

// noteUnsaved lists an item that has changed, or is about to be removed before it expires.
func (s *space) noteUnsaved(sh *shard, r ref) {
	switch it := sh.at(r); {
	case it.unsaved || !s.saving.on.Load():
	case len(sh.unsaved) >= maxUnsaved:
		s.saving.lost.Store(true)
	default:
		it.unsaved, sh.unsaved = true, append(sh.unsaved, it.key)
		s.saving.signal()
	}
}

// SaveChanges gives a sink what has changed since the last call, with locks
// held. It returns false if some changes have not been noted, so that only
// [Store.SaveAll] has them. If both write to one log, it must run only in the
// pauses of SaveAll, or an older record could follow a newer one.
func (s *Store) SaveChanges(sink Sink) (complete bool) {
	spaces, tables := s.parts()
	for name, sp := range spaces {
		sp.saveChanges(name, sink)
	}
	for name, t := range tables {
		t.saveChanges(name, sink)
	}
	return !s.saving.lost.Swap(false)
}

// saveChanges takes one key from each shard in turn, for the reason given at [walkBatch].
func (s *space) saveChanges(name string, sink Sink) {
	var (
		unsaved [shardCount][]store.Key
		longest int
	)
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		unsaved[i], sh.unsaved = sh.unsaved, nil
		sh.mu.Unlock()
		longest = max(longest, len(unsaved[i]))
	}
	now := s.now()
	for n := range longest {
		for _, keys := range &unsaved {
			if n < len(keys) {
				s.saveKey(name, &keys[n], sink, now)
			}
		}
	}
	s.floors.saveChanges(name, sink)
}

func (s *space) saveKey(name string, key *store.Key, sink Sink, now int64) {
	shard, chain := s.locate(key)
	sh := &s.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	r := sh.find(sh.chains[chain], key)
	if r == 0 {
		sink.Cell(name, store.Cell{Key: *key})
		return
	}
	sh.at(r).unsaved = false
	sink.Cell(name, sh.cell(r, now))
}

// cell describes an item, which may have expired.
func (sh *shard) cell(r ref, now int64) store.Cell {
	it := sh.at(r)
	if it.expires <= now {
		return store.Cell{Key: it.key}
	}
	return store.Cell{Key: it.key, Value: sh.value(r), Expires: it.expires, PinnedUntil: it.pinnedUntil, Weight: int(it.weight)}
}

func (f *floors) saveChanges(name string, sink Sink) {
	table := f.table.Load()
	if table == nil {
		return
	}
	for word := range table.unsaved {
		if table.unsaved[word].Load() == 0 {
			continue // far cheaper than the swap
		}
		for set := table.unsaved[word].Swap(0); set != 0; set &= set - 1 {
			slot := uint32(word*64 + bits.TrailingZeros64(set))
			sink.Floor(name, table.seed, slot, table.expiries[slot].Load())
		}
	}
}

// SaveAll gives a sink everything, with locks held. After each batch it calls
// pause with none held, and stops at its error.
func (s *Store) SaveAll(sink Sink, pause func() error) error {
	spaces, tables := s.parts()
	for name, sp := range spaces {
		if err := sp.saveAll(name, sink, pause); err != nil {
			return err
		}
	}
	for name, t := range tables {
		if err := t.saveFunc(t.isSaved, name, sink, pause); err != nil {
			return err
		}
	}
	return nil
}

func (s *space) saveAll(name string, sink Sink, pause func() error) error {
	now := s.now()
	if err := s.walk(everyChunk, func(sh *shard, r ref) { sink.Cell(name, sh.cell(r, now)) }, pause); err != nil {
		return err
	}
	table := s.floors.table.Load()
	for slot := uint32(0); table != nil && slot < floorSlots; slot++ {
		if expires := table.expiries[slot].Load(); expires > now {
			sink.Floor(name, table.seed, slot, expires)
		}
	}
	return pause()
}
