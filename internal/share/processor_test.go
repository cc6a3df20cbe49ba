package share

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// atOnce stands in for a lull, whose pipe has no place on a fake clock.
func atOnce(f func()) { f() }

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
		q := &newProcessor(2, atOnce).large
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
		q := &newProcessor(2, atOnce).large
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
		q := &newProcessor(1, atOnce).ordinary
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

func TestNoTurnIsLostToALullOrToAClientThatLeaves(t *testing.T) {
	p, err := NewProcessor(2)
	if err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	var holders atomic.Int64
	for who := range 20 {
		all.Go(func() {
			for i := range 20 {
				ctx, leave := context.WithCancel(t.Context())
				if i%3 == 0 {
					go leave()
				}
				if turn := p.large.take(ctx, client{alone: uint64(who % 5)}); turn != nil {
					if holders.Add(1) > 1 {
						t.Error("two have the one turn")
					}
					runtime.Gosched()
					holders.Add(-1)
					turn.end()
				}
				if leave(); who == 0 && i == 10 {
					p.Close() // requests can outlast the listeners
				}
			}
		})
	}
	all.Wait()
	p.large.take(t.Context(), client{}).end() // this would wait for ever
}
