package notice

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetries(t *testing.T) {
	down := errors.New("down")
	for _, c := range []struct {
		err          error
		tries        int
		firstAtLeast time.Duration
	}{
		{nil, 1, 0},
		{down, 5, 5 * time.Second},
		{deliveryError{error: down, wait: 10 * time.Minute}, 5, 10 * time.Minute},
		{deliveryError{error: down, final: true}, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, start := newQueue(slog.New(slog.DiscardHandler)), time.Now()
			go q.run(t.Context())
			var tries []time.Duration
			q.add(func(context.Context) error {
				tries = append(tries, time.Since(start))
				return c.err
			})
			time.Sleep(24 * time.Hour)
			if synctest.Wait(); len(tries) != c.tries || tries[min(1, c.tries-1)] < c.firstAtLeast || q.held.Load() != 0 {
				t.Errorf("%v: tried at %v, and %d are held", c.err, tries, q.held.Load())
			}
		})
	}
}

func TestAFullQueueDropsAndNeverBlocks(t *testing.T) {
	q := newQueue(slog.New(slog.DiscardHandler))
	for range 2 * maxQueued {
		q.add(func(context.Context) error { return nil })
	}
	if len(q.jobs) != maxQueued {
		t.Errorf("%d are queued", len(q.jobs))
	}
}
