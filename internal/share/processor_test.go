package share

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// keepBusy has a client take turns of some length on many connections until ctx ends.
func keepBusy(ctx context.Context, all *sync.WaitGroup, q *queue, who, connections int, length time.Duration) (used *atomic.Int64) {
	used = new(atomic.Int64)
	for range connections {
		all.Go(func() {
			for t := q.take(ctx, client{alone: uint64(who)}); t != nil; t = q.take(ctx, client{alone: uint64(who)}) {
				time.Sleep(length)
				used.Add(int64(length))
				t.end()
			}
		})
	}
	return used
}

func TestAnOwnerWaitsForOneTurnHoweverManyAreQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const costly = 10 * time.Millisecond
		q := &NewProcessor(2).large
		ctx, stop := context.WithCancel(t.Context())
		var all sync.WaitGroup
		for who := range 200 {
			keepBusy(ctx, &all, q, who, 5, costly)
		}
		time.Sleep(201 * costly) // until each has shown what it costs
		for range 100 {
			start := time.Now()
			turn := q.take(ctx, client{alone: 1000})
			if waited := time.Since(start); waited > costly {
				t.Errorf("the owner waited %v", waited)
			}
			time.Sleep(50 * time.Microsecond)
			turn.end()
			time.Sleep(time.Second / 3)
		}
		stop()
		if all.Wait(); q.free != 1 || len(q.lines) > 0 || len(q.spent) > 0 {
			t.Errorf("afterwards %d turns are free, and %d and %d clients are kept", q.free, len(q.lines), len(q.spent))
		}
	})
}

func TestClientsGetEqualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &NewProcessor(2).large
		var all sync.WaitGroup
		ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
		defer stop()
		office := keepBusy(ctx, &all, q, 1, 2, time.Millisecond)
		time.Sleep(10 * time.Second) // what it has used alone is not held against it
		office.Store(0)
		hog := keepBusy(ctx, &all, q, 2, 500, 100*time.Millisecond)
		all.Wait()
		if office, hog := time.Duration(office.Load()), time.Duration(hog.Load()); (office - hog).Abs() > 300*time.Millisecond {
			t.Errorf("the office had %v, and the hog %v", office, hog)
		}
	})
}

func TestAnInterruptedTurnDoesNotPutItsClientBehindAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quick = 20 * time.Microsecond
		q := &NewProcessor(1).ordinary
		ctx, stop := context.WithCancel(t.Context())
		var all sync.WaitGroup
		for who := range 200 {
			keepBusy(ctx, &all, q, who, 1, quick)
		}
		time.Sleep(10 * 200 * quick)
		turn := q.take(ctx, client{alone: 1000})
		time.Sleep(time.Second)
		turn.end()

		start := time.Now()
		q.take(ctx, client{alone: 1000}).end()
		if waited := time.Since(start); waited > quick {
			t.Errorf("its next turn came after %v", waited)
		}
		stop()
		all.Wait()
	})
}
