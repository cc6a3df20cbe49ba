package memory

import (
	"maps"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Tally is the saved state of a limit's key. The key has been removed if At is zero.
type Tally struct {
	Key      [16]byte
	At, Used int64

	// Stamps are a sliding log's from the time From on. The earlier ones are as
	// they were last saved.
	From   int64
	Stamps []meter.Stamp
}

const (
	// A key whose window is no longer than this is saved only when the store closes. Such
	// keys would be most of the writing, and a crash only forgives them what a minute would.
	briefWindow = time.Minute

	// maxUnsavedTallies bounds each shard's list of changes while nothing can be saved.
	maxUnsavedTallies = 1 << 11

	// saveBatch is the most keys that are saved under one hold of a lock.
	saveBatch = 64
)

func (t *table) isSaved(rule *meter.Rule) bool {
	return t.saving.on.Load() && (rule.Window > briefWindow.Milliseconds() || t.saving.closing.Load())
}

// noteRewritten notes a change that is not a charge. It does so for a brief window
// too, since the disk may have that key from the last close.
func (t *table) noteRewritten(sh *tableShard, key store.MeterKey, from int64) {
	if t.saving.on.Load() {
		t.noteUnsaved(sh, key, from)
	}
}

// noteCharged notes a request that is about to be added to a state.
func (t *table) noteCharged(sh *tableShard, key store.MeterKey, s meter.State, now int64) {
	var from int64
	if s.Log != nil {
		from = max(now, s.At)
	}
	t.noteUnsaved(sh, key, from)
}

func (t *table) noteUnsaved(sh *tableShard, key store.MeterKey, from int64) {
	switch earlier, noted := sh.unsaved[key]; {
	case noted:
		sh.unsaved[key] = min(earlier, from)
	case len(sh.unsaved) >= maxUnsavedTallies:
		t.saving.lost.Store(true)
	case sh.unsaved == nil:
		sh.unsaved = map[store.MeterKey]int64{key: from}
		t.saving.signal()
	default:
		sh.unsaved[key] = from
	}
}

func (t *table) saveChanges(name string, sink Sink) {
	for sh := range t.shards.all {
		sh.mu.Lock()
		unsaved := sh.unsaved
		sh.unsaved = nil
		sh.mu.Unlock()
		if unsaved == nil {
			continue
		}
		for batch := range slices.Chunk(slices.Collect(maps.Keys(unsaved)), saveBatch) {
			t.save(sh, batch, unsaved, name, sink)
		}
	}
}

// SaveBrief gives a sink the limits' keys that are saved only at the end, because their
// windows are brief. It comes after a last [Store.SaveChanges]. From then on,
// [Store.SaveAll] has them too.
func (s *Store) SaveBrief(sink Sink) {
	s.saving.closing.Store(true)
	isBrief := func(rule *meter.Rule) bool { return rule.Window <= briefWindow.Milliseconds() }
	_, tables := s.parts()
	for name, t := range tables {
		_ = t.saveFunc(isBrief, name, sink, func() error { return nil })
	}
}

func (t *table) saveFunc(wanted func(*meter.Rule) bool, name string, sink Sink, pause func() error) error {
	for sh := range t.shards.all {
		// Keys move among the slots during a pause, so this walks a list of them.
		for batch := range slices.Chunk(sh.keysFunc(wanted), saveBatch) {
			t.save(sh, batch, nil, name, sink)
			if err := pause(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sh *tableShard) keysFunc(wanted func(*meter.Rule) bool) (keys []store.MeterKey) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var rule meter.Rule
	for i := range sh.slots {
		if sh.isFree(i) {
			continue
		}
		if rule.Unpack(sh.rule(i)); wanted(&rule) {
			keys = append(keys, sh.slots[i].key)
		}
	}
	return keys
}

// save gives a sink some keys of a shard, each log from the time in from, or whole.
// A key that has gone, or whose window is brief, is saved as removed.
func (t *table) save(sh *tableShard, keys []store.MeterKey, from map[store.MeterKey]int64, name string, sink Sink) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var rule meter.Rule
	for _, key := range keys {
		saved := Tally{Key: key.Bytes()}
		i, exists := sh.find(key, key.Hash())
		if !exists {
			rule.Unpack(&sh.commonRule) // the record needs a rule, and any will do
		} else if rule.Unpack(sh.rule(i)); t.isSaved(&rule) {
			s := sh.state(i)
			saved.At, saved.Used, saved.From = s.At, s.Used, from[key]
			if rule.Algorithm == meter.SlidingLog {
				saved.Stamps = s.Since(saved.From)
			}
		}
		sink.Tally(name, rule.Spec, saved)
	}
}
