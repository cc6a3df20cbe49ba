package valkey

import (
	"context"

	"github.com/slowdoor/slowdoor/internal/store"
)

// Index implements [store.Space].
func (*space) Index(string, []store.Rule) {}

// Find implements [store.Space].
func (s *space) Find(ctx context.Context, _ []store.Pattern, visit store.Visitor) error {
	return s.Scan(ctx, visit)
}

// Locks implements [store.Space].
func (s *space) Locks(ctx context.Context, _ store.LockQuery, visit store.Visitor) error {
	return s.Scan(ctx, visit)
}

// Sample implements [store.Space].
func (s *space) Sample(ctx context.Context, visit store.Visitor) (float64, error) {
	return 1, s.Scan(ctx, visit)
}
