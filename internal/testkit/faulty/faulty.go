// Package faulty has stores that fail when a test says so: a memory store, and a
// stand-in for a server that replicas share.
package faulty

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Store works until one of its methods sets a fault.
type Store struct {
	*slowdoor.Store
	fault atomic.Pointer[fault]
}

type fault struct {
	err     error
	applied bool // the update takes effect before the error is returned

	spared atomic.Int64 // how many updates still work
}

// New returns a store that is closed when the test ends.
func New(t testing.TB) *Store {
	inner := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	t.Cleanup(func() { inner.Close() })
	s := &Store{}
	s.Fail(nil)
	s.Store = store.Attach(new(slowdoor.Store), backend{store.Of(inner).Backend, s})
	return s
}

// Fail makes every update return err and do nothing. A nil error ends the fault.
func (s *Store) Fail(err error) { s.fault.Store(&fault{err: err}) }

// FailAfter is Fail, once some more updates have worked.
func (s *Store) FailAfter(updates int, err error) {
	f := &fault{err: err}
	f.spared.Store(int64(updates))
	s.fault.Store(f)
}

// LoseReplies makes every update take effect, and then report an outage.
func (s *Store) LoseReplies() { s.fault.Store(&fault{err: slowdoor.ErrUnavailable, applied: true}) }

type backend struct {
	store.Backend
	s *Store
}

func (b backend) Space(name string, bounds store.Bounds) store.Space {
	return space{b.Backend.Space(name, bounds), b.s}
}

type space struct {
	store.Space
	s *Store
}

func (sp space) Update(ctx context.Context, cells []store.Cell, decide func(now int64)) error {
	f := sp.s.fault.Load()
	if f.err == nil || f.spared.Add(-1) >= 0 {
		return sp.Space.Update(ctx, cells, decide)
	}
	if f.applied {
		if err := sp.Space.Update(ctx, cells, decide); err != nil {
			return err
		}
	}
	return f.err
}
