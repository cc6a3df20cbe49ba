package slowdoor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
)

var algorithms = []slowdoor.Algorithm{
	slowdoor.SlidingLog, slowdoor.SlidingCounter, slowdoor.TokenBucket, slowdoor.FixedWindow, slowdoor.LeakyBucket,
}

// newLimiter returns a limiter on a fake clock that stands at the start of a minute.
func newLimiter(t tester, cfg slowdoor.LimitConfig) (*slowdoor.Limiter, *fakeClock, *slowdoor.Store) {
	clock := &fakeClock{}
	clock.advance(20 * time.Second)
	cfg.Name, cfg.Store = "test", slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock.now})
	t.Cleanup(func() { cfg.Store.Close() })
	return must(slowdoor.NewLimiter(cfg)), clock, cfg.Store
}

// atOnce returns settings under which an algorithm admits a rate's count at once.
func atOnce(algorithm slowdoor.Algorithm, rate string) slowdoor.LimitConfig {
	cfg := slowdoor.LimitConfig{Algorithm: algorithm, Rate: must(slowdoor.ParseRate(rate))}
	if algorithm == slowdoor.LeakyBucket {
		cfg.Burst, cfg.NoDelay = cfg.Rate.Count-1, true
	}
	return cfg
}

// passes returns how many of n requests are admitted.
func passes(l *slowdoor.Limiter, key string, n int) (passed int) {
	for range n {
		if must(l.Take(context.Background(), key, 1)).Allowed {
			passed++
		}
	}
	return passed
}

func forEachAlgorithm(t *testing.T, test func(*testing.T, slowdoor.Algorithm)) {
	for _, algorithm := range algorithms {
		t.Run(string(algorithm), func(t *testing.T) { test(t, algorithm) })
	}
}

func TestWindowEdge(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, clock, _ := newLimiter(t, atOnce(algorithm, "10/minute"))
		got, want := 0, 10
		for _, gap := range []time.Duration{59 * time.Second, 1500 * time.Millisecond} {
			clock.advance(gap)
			for range 10 {
				got += passes(l, "k", 1)
				clock.advance(50 * time.Millisecond)
			}
		}
		if algorithm == slowdoor.FixedWindow {
			want = 20
		}
		if got != want {
			t.Errorf("%d passed, want %d", got, want)
		}
	})
}

func TestTokenBucketRefills(t *testing.T) {
	l, _, _ := newLimiter(t, slowdoor.LimitConfig{Algorithm: slowdoor.TokenBucket, Rate: must(slowdoor.ParseRate("5/5m")), Burst: 5})
	if got, d := passes(l, "k", 6), must(l.Take(t.Context(), "k", 1)); got != 5 || d.RetryAfter != time.Minute {
		t.Errorf("%d passed, and then %+v", got, d)
	}
}

func TestLeakyBucketHasNginxsNumbers(t *testing.T) {
	l, clock, _ := newLimiter(t, slowdoor.LimitConfig{Algorithm: slowdoor.LeakyBucket, Rate: must(slowdoor.ParseRate("10r/m")), Burst: 5, Delay: 2})
	const refused = -1
	var got []int64
	for _, gap := range []time.Duration{0, 0, 0, 0, 0, 0, 0, 0, 6024, 1} {
		clock.advance(gap * time.Millisecond)
		if d := must(l.Take(t.Context(), "k", 1)); d.Allowed {
			got = append(got, d.Delay.Milliseconds())
		} else {
			got = append(got, refused)
		}
	}
	if want := []int64{0, 0, 0, 6024, 12048, 18072, refused, refused, refused, 18072}; !slices.Equal(got, want) {
		t.Errorf("the delays are %v, want %v", got, want)
	}
}

func TestWaitDoesNotLetARefusedRequestThrough(t *testing.T) {
	l, _, _ := newLimiter(t, atOnce(slowdoor.LeakyBucket, "1/hour"))
	first, second := must(l.Take(t.Context(), "k", 1)).Wait(t.Context()), must(l.Take(t.Context(), "k", 1)).Wait(t.Context())
	if want := (slowdoor.RefusedError{Reason: slowdoor.ReasonLimited, RetryAfter: time.Hour}); first != nil || refusal(second) != want {
		t.Errorf("got %v, and then %#v", first, second)
	}
}

func TestChangingALimit(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, clock, _ := newLimiter(t, atOnce(algorithm, "5/minute"))
		got := []int{passes(l, "k", 9)}
		for _, rate := range []string{"3/minute", "7/minute", "8/hour"} {
			if l.Update(slowdoor.LimitConfig{}) == nil || l.Update(atOnce(algorithm, rate)) != nil {
				t.Fatal("a bad change was accepted, or a good one was not")
			}
			got = append(got, passes(l, "k", 9))
		}
		clock.advance(2 * time.Minute)
		if got, want := append(got, passes(l, "k", 9)), []int{5, 0, 2, 1, 0}; !slices.Equal(got, want) {
			t.Errorf("%v passed, want %v", got, want)
		}
	})
}

func TestClockStepsBackAndResets(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, clock, _ := newLimiter(t, atOnce(algorithm, "5/minute"))
		got := passes(l, "k", 2)
		for i := range 10 {
			clock.advance(time.Duration(i%2*2-1) * 10 * time.Minute)
			got += passes(l, "k", 1)
		}
		passes(l, "other", 5)
		if err := l.Reset(t.Context(), "k"); err != nil || got != 5 || passes(l, "k", 9) != 5 || passes(l, "other", 1) != 0 {
			t.Errorf("%d passed while the clock jumped, or Reset (%v) freed the wrong key", got, err)
		}
	})
}

func TestLargestRatesStayExact(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		for _, rate := range []string{"1000000000/second", "1000000000/minute", "100000000/day", "280000/366d"} {
			cfg := atOnce(algorithm, rate)
			l, clock, _ := newLimiter(t, cfg)
			all, one := must(l.Take(t.Context(), "k", cfg.Rate.Count)), must(l.Take(t.Context(), "k", 1))
			clock.advance(100 * 365 * 24 * time.Hour)
			if !all.Allowed || one.Allowed || one.RetryAfter <= 0 || !must(l.Take(t.Context(), "k", cfg.Rate.Count)).Allowed {
				t.Errorf("%s: got %+v and %+v", rate, all, one)
			}
		}
	})
}

func TestKeysNeverRunTogether(t *testing.T) {
	l, _, _ := newLimiter(t, atOnce("", "1/minute"))
	long := strings.Repeat("k", 10_000)
	for _, key := range []string{"", "\x00", "a", "a\x00", long[:15], long[:16], long, long + "x"} {
		if passes(l, key, 2) != 1 {
			t.Errorf("%.20q has no budget of its own", key)
		}
	}
}

func TestBadLimitsAndCosts(t *testing.T) {
	rate := must(slowdoor.ParseRate("5/minute"))
	for _, tt := range []struct {
		setting string
		cfg     slowdoor.LimitConfig
	}{
		{"rate", slowdoor.LimitConfig{}},
		{"algorithm", slowdoor.LimitConfig{Rate: rate, Algorithm: "gcra"}},
		{"burst", slowdoor.LimitConfig{Rate: rate, Burst: 5}},
		{"burst", slowdoor.LimitConfig{Rate: rate, Algorithm: slowdoor.TokenBucket, Burst: -1}},
		{"burst", slowdoor.LimitConfig{Rate: rate, Algorithm: slowdoor.TokenBucket, Burst: 2_000_000_000}},
		{"nodelay", slowdoor.LimitConfig{Rate: rate, NoDelay: true}},
		{"delay", slowdoor.LimitConfig{Rate: rate, Algorithm: slowdoor.LeakyBucket, Burst: 1, Delay: 2}},
		{"max_keys", slowdoor.LimitConfig{Rate: rate, MaxKeys: -1}},
		{"name", slowdoor.LimitConfig{Rate: rate, Store: &slowdoor.Store{}}},
	} {
		_, err := slowdoor.NewLimiter(tt.cfg)
		if bad, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || bad.Setting != tt.setting {
			t.Errorf("got %v, want an error about %s", err, tt.setting)
		}
	}
	l, _, _ := newLimiter(t, slowdoor.LimitConfig{Rate: rate})
	for _, cost := range []int{0, -1, 6, 1<<31 - 1} {
		if _, err := l.Take(t.Context(), "k", cost); !errors.Is(err, slowdoor.ErrCost) {
			t.Errorf("cost %d gives %v", cost, err)
		}
	}
}

func charges(limiters ...*slowdoor.Limiter) (all []slowdoor.Charge) {
	for _, l := range limiters {
		all = append(all, slowdoor.Charge{Limiter: l, Key: "k", Cost: 1})
	}
	return all
}

func TestTakeAll(t *testing.T) {
	ctx := t.Context()
	var events []string
	dryRun := atOnce("", "1/day")
	dryRun.DryRun, dryRun.OnEvent = true, func(e slowdoor.Event) { events = append(events, fmt.Sprint(e.Kind, " ", e.Key, " ", e.DryRun)) }
	dry, _, _ := newLimiter(t, dryRun)
	minute, _, _ := newLimiter(t, atOnce("", "2/minute"))
	hour, _, _ := newLimiter(t, atOnce("", "2/hour"))
	roomy, _, _ := newLimiter(t, atOnce("", "9/hour"))

	var got []string
	for range 3 {
		d := must(slowdoor.TakeAll(ctx, charges(roomy, dry, minute, hour, roomy)...))
		got = append(got, fmt.Sprint(d.Allowed, d.Limit, d.Remaining, d.RetryAfter))
	}
	if want := []string{"true 2 1 0s", "true 2 0 0s", "false 2 0 1h0m0s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if left := must(roomy.Peek(ctx, "k", 1)).Remaining; left != 7 {
		t.Errorf("%d remain of the limit that never refused, want 7", left)
	}
	if want := slices.Repeat([]string{"request_refused k true"}, 2); !slices.Equal(events, want) {
		t.Errorf("the dry run reported %q", events)
	}
}

func TestLimitsAreExactInParallel(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		small := atOnce(algorithm, "100/minute")
		small.MaxKeys = 50
		a, _, _ := newLimiter(t, atOnce(algorithm, "5/minute"))
		b, _, store := newLimiter(t, small)
		must(b.Take(t.Context(), "k", 90))
		var passed atomic.Int64
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				if must(slowdoor.TakeAll(t.Context(), charges(a, b, a)[i%2:][:2]...)).Allowed {
					passed.Add(1)
				}
				passes(b, strconv.Itoa(i), 1)
				if err := b.Update(small); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if left, keys := must(b.Peek(t.Context(), "k", 1)).Remaining, must(store.Len(t.Context())); passed.Load() != 5 || left != 5 || keys != 50 {
			t.Errorf("%d passed, %d remain of the other limit, and it has %d keys; want 5, 5 and 50", passed.Load(), left, keys)
		}
	})
}

func TestAFullLimitThatRefuses(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		fullEvents := 0
		cfg := atOnce(algorithm, "5/day")
		cfg.MaxKeys, cfg.RefuseWhenFull = 10_000, true
		cfg.OnEvent = func(e slowdoor.Event) {
			if e.Kind == slowdoor.EventStoreFull {
				fullEvents++
			}
		}
		l, clock, _ := newLimiter(t, cfg)
		for i := range 12_000 {
			d := must(l.Take(t.Context(), strconv.Itoa(i), 1))
			if d.Allowed != (i < 10_000) || !d.Allowed && (d.Reason != slowdoor.ReasonFull || d.RetryAfter != time.Minute) {
				t.Fatalf("key %d: %+v", i, d)
			}
		}
		for i := range 10_000 {
			if left := must(l.Peek(t.Context(), strconv.Itoa(i), 1)).Remaining; left != 4 {
				t.Fatalf("key %d has %d left, want 4", i, left)
			}
		}
		if clock.advance(48 * time.Hour); passes(l, "newcomer", 1) != 1 || fullEvents != 1 {
			t.Errorf("expired keys made no room, or there were %d events", fullEvents)
		}
	})
}

func TestAFullLimitThatEvicts(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		cfg := atOnce(algorithm, "5/day")
		cfg.MaxKeys = 100
		l, _, store := newLimiter(t, cfg)
		passes(l, "spent", 5)
		passes(l, "nearly", 4)
		flood := 0
		for i := range 3000 {
			flood += passes(l, strconv.Itoa(i), 1)
		}
		got := []int{flood, passes(l, "spent", 9), passes(l, "nearly", 9), passes(l, "new", 9), must(store.Len(t.Context()))}
		if want := []int{3000, 0, 1, 5, 100}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestDelayedRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{
			Algorithm: slowdoor.LeakyBucket, Rate: must(slowdoor.ParseRate("1/second")), Burst: 10, MaxDelayed: 2,
		}))
		defer l.Close()
		start := time.Now()
		ctx, leave := context.WithCancel(t.Context())
		passes(l, "k", 1)
		for range 2 {
			d := must(l.Take(ctx, "k", 1))
			go func() {
				if err := d.Wait(ctx); !errors.Is(err, context.Canceled) {
					t.Errorf("Wait returned %v", err)
				}
			}()
		}
		synctest.Wait()
		if passes(l, "k", 5) != 0 || passes(l, "other", 1) != 1 {
			t.Error("with two waiting, only requests that need no delay should pass")
		}
		leave()
		synctest.Wait()
		if err := must(l.Take(t.Context(), "k", 1)).Wait(t.Context()); err != nil || time.Since(start) != time.Second {
			t.Errorf("the next waited %v (%v), want 1s", time.Since(start), err)
		}
	})
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool keeps an earlier test's store through one
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func TestSlidingLogHoldsOnlyWhatItHasSeen(t *testing.T) {
	l, clock, _ := newLimiter(t, atOnce(slowdoor.SlidingLog, "1000000/hour"))
	before := liveHeap()
	for i := range 1000 {
		passes(l, strconv.Itoa(i), 3)
	}
	few := liveHeap() - before
	for range 200_000 {
		clock.advance(time.Millisecond)
		passes(l, "busy", 1)
	}
	busy := liveHeap() - before
	clock.advance(time.Hour - time.Millisecond)
	passes(l, "busy", 1)
	if calm := liveHeap() - before; few > 1e6 || busy < 3e6 || busy > 6e6 || calm > 1e6 {
		t.Errorf("the heap grew by %.0f, %.0f and %.0f bytes", few, busy, calm)
	}
	runtime.KeepAlive(l)
}

func TestTakeDoesNotAllocate(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		cfg := atOnce(algorithm, "50/minute")
		cfg.OnEvent = func(slowdoor.Event) {}
		l, _, _ := newLimiter(t, cfg)
		for _, key := range []string{"192.0.2.7", "2001:db8:1234:5678::/64"} {
			for _, answer := range []string{"an admission", "a refusal"} {
				if n := testing.AllocsPerRun(49, func() { passes(l, key, 1) }); n != 0 {
					t.Errorf("%v allocations for %s of %s", n, answer, key)
				}
			}
		}
	})
}

func TestAFloodOfNewKeysDoesNotAllocate(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		cfg := atOnce(algorithm, "5/day")
		cfg.MaxKeys = 5000
		l, _, _ := newLimiter(t, cfg)
		keys := make([]string, 3*cfg.MaxKeys)
		for i := range keys {
			keys[i] = bot(i).String()
		}
		// Only a shard's growth does, which is far less than once a key.
		if n := testing.AllocsPerRun(len(keys)-1, func() { passes(l, keys[0], 1); keys = keys[1:] }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestABucketTakesAtMost64Bytes(t *testing.T) {
	l, _, _ := newLimiter(t, atOnce(slowdoor.TokenBucket, "5/day"))
	before := liveHeap()
	for n := 1; n <= 200_000; n++ {
		if passes(l, strconv.Itoa(n), 1); n%40_000 == 0 {
			if each := (liveHeap() - before) / float64(n); each > 64 {
				t.Errorf("%.0f bytes each at %d keys", each, n)
			}
		}
	}
	runtime.KeepAlive(l)
}

func TestLoweringALimitMeansWaitingAboutAWindow(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, _, _ := newLimiter(t, atOnce(algorithm, "600/minute"))
		passes(l, "k", 300)
		err := l.Update(atOnce(algorithm, "5/minute"))
		if d := must(l.Take(t.Context(), "k", 1)); err != nil || d.RetryAfter < time.Minute || d.RetryAfter > 2*time.Minute {
			t.Errorf("got %+v, %v", d, err)
		}
	})
}
