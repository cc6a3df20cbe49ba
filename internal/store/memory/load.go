package memory

import (
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Loader returns the sink that fills a new store with what another has saved.
// It takes everything, whatever bounds are set later.
func (s *Store) Loader() Sink { return &loader{store: s, now: s.now(), rule: &meter.Rule{}} }

type loader struct {
	store *Store
	now   int64
	rule  *meter.Rule // that of the last tally, which most often is the next one's too
}

func (l *loader) Cell(name string, c store.Cell) {
	s := l.store.space(name)
	var p place
	p.shard, p.chain = s.locate(&c.Key)
	sh := &s.shards[p.shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	p.item = sh.find(sh.chains[p.chain], &c.Key)
	var room claim
	s.write(&c, &p, &room, s.writes.Add(1), l.now)
	s.quotas[c.Key.Quota].release(room.have)
}

func (l *loader) Floor(name string, seed uint64, slot uint32, expires int64) {
	table := &l.store.space(name).floors.table
	if old := table.Load(); old != nil && old.seed != seed {
		table.Store(nil)
	}
	if expires <= l.now {
		return
	}
	if table.Load() == nil {
		table.Store(&floorTable{seed: seed})
	}
	table.Load().raise(slot%floorSlots, expires)
}

func (l *loader) Tally(name string, spec meter.Spec, saved Tally) {
	if l.rule.Spec != spec {
		l.rule = meter.New(spec)
	}
	t, key := l.store.table(name), store.MeterKeyFrom(saved.Key).Concealed()
	hash := key.Hash()
	sh := t.shards.of(hash)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var earlierLog meter.State
	if i, ok := sh.find(key, hash); ok {
		var old meter.Rule
		if old.Unpack(sh.rule(i)); old.Algorithm == meter.SlidingLog {
			earlierLog = sh.state(i)
		}
		sh.remove(i)
		t.release(1)
	}
	s := meter.State{At: saved.At, Used: saved.Used}
	if spec.Algorithm == meter.SlidingLog {
		s = s.Splice(earlierLog, saved.From, saved.Stamps)
	}
	if l.rule.Used(s, l.now) > 0 {
		sh.put(key, hash, l.rule.Packed(), s)
		t.used.Add(1)
	}
}
