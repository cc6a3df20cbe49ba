// Package memory is the store that lives in one process.
//
// A guard's cells are in a space, and a limit's keys in a table. Both are split into
// shards, and a decision locks only the shards of its keys, in a fixed order. Both
// make room by sampling when they are full; see evict.go. Background work holds a
// lock only for a few of a space's cells, or a thousandth of a table's keys.
package memory

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A Store implements [store.Backend].
type Store struct {
	now    clock
	stop   context.CancelFunc
	pruner sync.WaitGroup
	saving saving

	mu     sync.Mutex // not taken by decisions
	spaces map[string]*space
	tables map[string]*table
}

// New returns a store that prunes itself at each interval until it is closed.
// A nil clock is the system's.
func New(now func() time.Time, pruneInterval time.Duration) *Store {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{now: newClock(now), stop: stop, spaces: map[string]*space{}, tables: map[string]*table{}}
	s.pruner.Go(func() {
		ticker := time.NewTicker(pruneInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_, _ = s.Prune(ctx) // fails only once ctx is done
			}
		}
	})
	return s
}

// Space implements [store.Backend].
func (s *Store) Space(name string, bounds store.Bounds) store.Space {
	sp := s.space(name)
	sp.bounds.Store(&bounds)
	return sp
}

func (s *Store) space(name string) *space {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spaces[name] == nil {
		s.spaces[name] = newSpace(s.now, &s.saving)
	}
	return s.spaces[name]
}

// Meter implements [store.Backend].
func (s *Store) Meter(name string, bounds store.Bounds) store.Meter {
	t := s.table(name)
	t.bounds.Store(&bounds)
	return t
}

func (s *Store) table(name string) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[name] == nil {
		s.tables[name] = &table{now: s.now, saving: &s.saving, serial: tablesMade.Add(1)}
	}
	return s.tables[name]
}

func (s *Store) parts() (map[string]*space, map[string]*table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.spaces), maps.Clone(s.tables)
}

// Len implements [store.Backend].
func (s *Store) Len(context.Context) (int, error) {
	n := 0
	spaces, tables := s.parts()
	for _, t := range tables {
		n += int(t.used.Load())
	}
	for _, sp := range spaces {
		for q := range sp.quotas {
			n += int(sp.quotas[q].used.Load())
		}
	}
	return n, nil
}

// Prune implements [store.Backend].
func (s *Store) Prune(ctx context.Context) (int, error) {
	n := 0
	spaces, tables := s.parts()
	for _, t := range tables {
		n += t.prune(ctx)
	}
	for _, sp := range spaces {
		n += sp.prune(ctx)
	}
	return n, ctx.Err()
}

// Health implements [store.Backend].
func (*Store) Health() store.Health { return store.Health{} }

// Close stops the pruning and waits for it.
func (s *Store) Close() error {
	s.stop()
	s.pruner.Wait()
	return nil
}
