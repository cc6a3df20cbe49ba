package slowdoor_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
)

func ownLimiter(t *testing.T, cfg slowdoor.LimitConfig) *slowdoor.Limiter {
	l := must(slowdoor.NewLimiter(cfg))
	t.Cleanup(func() { l.Close() })
	return l
}

func TestWaitersThatLeaveGiveTheirPlacesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ownLimiter(t, slowdoor.LimitConfig{Algorithm: slowdoor.LeakyBucket, Rate: must(slowdoor.ParseRate("10/second")), Burst: 200})
		quota := ownLimiter(t, atOnce(slowdoor.FixedWindow, "1000/month"))
		charges := []slowdoor.Charge{{Limiter: l, Key: "k", Cost: 1}, {Limiter: quota, Key: "k", Cost: 2}}
		ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
		defer cancel()
		var callers sync.WaitGroup
		for range 100 {
			d := must(slowdoor.TakeAll(ctx, charges...))
			callers.Go(func() {
				if d.Wait(ctx) != nil {
					_ = d.Wait(ctx) // which must not refund it again
				}
			})
		}
		callers.Wait()
		if d := must(l.Take(t.Context(), "k", 1)); d.Delay != 50*time.Millisecond {
			t.Errorf("after three have passed, the next waits %v", d.Delay)
		}
		if d := must(quota.Peek(t.Context(), "k", 1)); d.Remaining != 994 {
			t.Errorf("the quota has %d left", d.Remaining)
		}
	})
}

func TestWaitAdmitsAtTheRateAndInOrder(t *testing.T) {
	for _, algorithm := range []slowdoor.Algorithm{slowdoor.SlidingLog, slowdoor.TokenBucket, slowdoor.FixedWindow, slowdoor.LeakyBucket} {
		synctest.Test(t, func(t *testing.T) {
			var (
				mu      sync.Mutex
				order   []int
				kinds   []slowdoor.EventKind
				callers sync.WaitGroup
			)
			cfg := atOnce(algorithm, "1/5s")
			cfg.OnEvent = func(e slowdoor.Event) {
				mu.Lock()
				defer mu.Unlock()
				kinds = append(kinds, e.Kind)
			}
			l, start := ownLimiter(t, cfg), time.Now()
			for i := range 4 {
				callers.Go(func() {
					if err := l.Wait(t.Context(), "k", 1); err != nil || time.Since(start) != time.Duration(i)*5*time.Second {
						t.Errorf("%s: caller %d waited %v (%v)", algorithm, i, time.Since(start), err)
					}
					mu.Lock()
					defer mu.Unlock()
					order = append(order, i)
				})
				synctest.Wait()
			}
			callers.Wait()
			if !slices.IsSorted(order) || !slices.Equal(kinds, slices.Repeat([]slowdoor.EventKind{slowdoor.EventRequestDelayed}, 3)) {
				t.Errorf("%s: the order was %v, with the events %v", algorithm, order, kinds)
			}
		})
	}
}

func TestWaitEndsWithItsContextAndCountsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ownLimiter(t, atOnce(slowdoor.SlidingLog, "2/hour"))
		passes(l, "k", 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := l.Wait(ctx, "k", 2); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if err := l.Wait(ctx, "k", 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with room, but no time left: %v", err)
		}
		if err := l.Wait(t.Context(), "k", 3); !errors.Is(err, slowdoor.ErrCost) {
			t.Errorf("a cost that never fits: %v", err)
		}
		if n := passes(l, "k", 2); n != 1 {
			t.Errorf("%d more passed", n)
		}
	})
}

func TestWaitNoticesARefund(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := ownLimiter(t, atOnce(slowdoor.FixedWindow, "1/month")), time.Now()
		passes(l, "k", 1)
		time.AfterFunc(1500*time.Millisecond, func() { must(l.Refund(t.Context(), "k", 1)) })
		if err := l.Wait(t.Context(), "k", 1); err != nil || time.Since(start) != 2*time.Second {
			t.Errorf("waited %v (%v)", time.Since(start), err)
		}
	})
}

func TestTheLineForAKeyIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ownLimiter(t, atOnce(slowdoor.SlidingLog, "1/hour"))
		passes(l, "k", 1)
		for range 1024 {
			go func() { _ = l.Wait(t.Context(), "k", 1) }()
		}
		synctest.Wait()
		if refusal, ok := errors.AsType[*slowdoor.RefusedError](l.Wait(t.Context(), "k", 1)); !ok || refusal.Reason != slowdoor.ReasonBusy {
			t.Errorf("one more got %v", refusal)
		}
		if err := l.Wait(t.Context(), "other", 1); err != nil {
			t.Errorf("another key: %v", err)
		}
	})
}
