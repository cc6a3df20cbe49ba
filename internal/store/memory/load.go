package memory

import (
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Loader returns the sink that fills a new store with what another has saved.
// It takes everything, whatever bounds are set later.
func (s *Store) Loader() Sink {
	return &loader{store: s, now: s.now(), specs: map[string]meter.Spec{}, tables: map[string]*table{}}
}

type loader struct {
	store  *Store
	now    int64
	specs  map[string]meter.Spec // those last set
	tables map[string]*table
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
	if expires > l.now {
		f := &l.store.space(name).floors
		f.seed = seed
		f.raise(slot%floorSlots, expires)
	}
}
