package memory

import (
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Tally is the state of a limit's key. It has been removed if At is zero.
type Tally struct {
	Key      [16]byte
	At, Used int64

	// A sliding log's stamps from this time on. The earlier ones are unchanged.
	From   int64
	Stamps []meter.Stamp
}

// A limit with a shorter window is not saved: it would be most of the writing,
// and a restart forgives less than the next hour does.
const shortestSaved = time.Hour

// maxUnsavedTallies bounds each shard's list of changes while nothing can be saved.
const maxUnsavedTallies = 1 << 11

func (sh *tableShard) isSaved() bool {
	return sh.saving.on.Load() && sh.rule.Window >= shortestSaved.Milliseconds()
}

// noteCharged notes a request that is being added to a state.
func (sh *tableShard) noteCharged(key store.MeterKey, s meter.State, now int64) {
	var from int64
	if s.Log != nil {
		from = max(now, s.At)
	}
	sh.noteUnsaved(key, from)
}

func (sh *tableShard) noteUnsaved(key store.MeterKey, from int64) {
	if !sh.isSaved() {
		return
	}
	switch earlier, noted := sh.unsaved[key]; {
	case noted:
		sh.unsaved[key] = min(earlier, from)
	case len(sh.unsaved) >= maxUnsavedTallies:
		sh.saving.lost.Store(true)
	case sh.unsaved == nil:
		sh.unsaved = map[store.MeterKey]int64{key: from}
	default:
		sh.unsaved[key] = from
	}
}

func (t *table) saveChanges(name string, sink Sink) {
	t.ruling.Lock()
	defer t.ruling.Unlock()
	for i := range t.shards {
		t.shards[i].saveChanges(name, sink)
	}
}

func (sh *tableShard) saveChanges(name string, sink Sink) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	unsaved, seen := sh.unsaved, 0
	sh.unsaved = nil
	for key, from := range unsaved {
		sh.save(name, key, from, sink)
		if seen++; seen%batchSize == 0 {
			yield(&sh.mu)
		}
	}
}

func (sh *tableShard) save(name string, key store.MeterKey, from int64, sink Sink) {
	s, _ := sh.get(key, key.Hash())
	t := Tally{Key: key.Bytes(), At: s.At, Used: s.Used, From: from}
	if sh.rule.Algorithm == meter.SlidingLog {
		t.Stamps = s.Since(from)
	}
	sink.Tally(name, sh.rule.Spec, t)
}

func (t *table) saveShard(sh *tableShard, name string, sink Sink, pause func() error) error {
	// Keys move among the slots during a pause, so the walk is over a list.
	var keys []store.MeterKey
	sh.mu.Lock()
	if sh.isSaved() {
		keys = sh.keys()
	}
	sh.mu.Unlock()
	for batch := range slices.Chunk(keys, batchSize) {
		t.ruling.Lock()
		sh.mu.Lock()
		for i := 0; i < len(batch) && sh.isSaved(); i++ {
			sh.save(name, batch[i], 0, sink)
		}
		sh.mu.Unlock()
		t.ruling.Unlock()
		if err := pause(); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) Tally(name string, spec meter.Spec, saved Tally) {
	if l.specs[name] != spec {
		l.specs[name], l.tables[name] = spec, l.store.table(name, meter.New(spec))
	}
	t, key := l.tables[name], store.MeterKeyFrom(saved.Key)
	hash := key.Hash()
	sh := t.shard(hash)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var old meter.State
	if i, ok := sh.find(key, hash); ok {
		old = sh.state(i)
		sh.remove(i)
		t.used.Add(-1)
	}
	s := meter.State{At: saved.At, Used: saved.Used}
	if spec.Algorithm == meter.SlidingLog {
		s = s.Splice(old, saved.From, saved.Stamps)
	}
	if sh.rule.Used(s, l.now) > 0 {
		sh.put(key, hash, s)
		t.used.Add(1)
	}
}
