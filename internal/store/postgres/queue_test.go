//go:build unix

package postgres_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
)

func TestTheQueueOutlivesItsCallers(t *testing.T) {
	t.Parallel()
	s, err := onFakeClock(pgtest.Start(t).URL()).Open("queue", time.Now)
	check(t, err)
	defer s.Close()
	space := store.Of(s).Space("queue", store.Bounds{})
	update := func(ctx context.Context, decide func(c *store.Cell)) error {
		cells := []store.Cell{{}}
		return space.Update(ctx, cells, func(now int64) {
			cells[0].Changed, cells[0].Expires = true, now+time.Hour.Milliseconds()
			decide(&cells[0])
		})
	}

	// A caller who hangs up while another's batch is under way leaves at once, and is not decided.
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, update(t.Context(), func(c *store.Cell) {
		c.Value = []byte("first")
		if err := update(gone, func(c *store.Cell) { c.Value = []byte("gone") }); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller who has hung up gets %v", err)
		}
	}))

	func() {
		defer func() {
			if recover() == nil {
				t.Error("a decision's panic has not reached its caller")
			}
		}()
		_ = update(t.Context(), func(*store.Cell) { panic("a mistake") })
	}()

	check(t, update(t.Context(), func(c *store.Cell) {
		if string(c.Value) != "first" {
			t.Errorf("the cell holds %q", c.Value)
		}
	}))
}
