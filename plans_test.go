package slowdoor_test

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

func TestCustomersOnTheirOwnRatesTakeNoMoreThan64BytesEach(t *testing.T) {
	const customers = 100_000
	for _, per := range []time.Duration{time.Hour, slowdoor.Month} {
		l, _, _ := newLimiter(t, atOnce(slowdoor.TokenBucket, "1/hour"))
		before := liveHeap()
		for i := range customers {
			d := must(slowdoor.TakeAll(t.Context(), slowdoor.Charge{Limiter: l, Key: strconv.Itoa(i), Cost: 1, Rate: slowdoor.Rate{Count: i + 1, Per: per}}))
			if d.Limit != i+1 || d.Remaining != i {
				t.Fatalf("customer %d got %+v", i, d)
			}
		}
		if each := (liveHeap() - before) / customers; each > 64 || passes(l, "0", 1) != 0 {
			t.Errorf("each takes %.0f bytes", each)
		}
	}
}

func TestABadRateInAChargeSaysWhyAndCountsNothing(t *testing.T) {
	l, _, _ := newLimiter(t, slowdoor.LimitConfig{Algorithm: slowdoor.TokenBucket, Rate: must(slowdoor.ParseRate("5/second")), Burst: 1e6})
	good := slowdoor.Charge{Limiter: l, Key: "good", Cost: 1}
	for problem, rate := range map[string]slowdoor.Rate{
		"every request":   {Per: time.Minute},
		"span":            {Count: 5},
		"too large":       {Count: 1e9 + 1, Per: slowdoor.Month},
		"too long a span": {Count: 5, Per: 300 * 24 * time.Hour},
	} {
		_, err := slowdoor.TakeAll(t.Context(), good, slowdoor.Charge{Limiter: l, Key: "k", Cost: 1, Rate: rate})
		if bad, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || !strings.Contains(bad.Problem, problem) {
			t.Errorf("%+v gives %v", rate, err)
		}
	}
	if d := must(slowdoor.PeekAll(t.Context(), good)); d.Remaining != 1e6 {
		t.Errorf("%d remain", d.Remaining)
	}
}

func TestAMonthGoesWithNoOtherAlgorithm(t *testing.T) {
	if err := atOnce(slowdoor.TokenBucket, "5/month").Validate(); err == nil || !strings.Contains(err.Error(), "30d") {
		t.Errorf("got %v", err)
	}
}

func TestAnOverrideOutlastsAnUpdate(t *testing.T) {
	l, _, _ := newLimiter(t, atOnce(slowdoor.TokenBucket, "100/day"))
	passes(l, "k", 100)
	if err := errors.Join(l.Override(must(slowdoor.ParseRate("110/day"))), l.Update(atOnce(slowdoor.TokenBucket, "105/day"))); err != nil {
		t.Fatal(err)
	}
	if n := passes(l, "k", 20); n != 10 || l.Rate().Count != 110 {
		t.Errorf("%d more passed at %v", n, l.Rate())
	}
	if l.Override(slowdoor.Rate{Count: -1}) == nil || l.Rate().Count != 110 {
		t.Errorf("after a bad override the rate is %v", l.Rate())
	}
	if err := l.Override(slowdoor.Rate{}); err != nil || passes(l, "new", 200) != 105 {
		t.Errorf("changed back, the rate is %v (%v)", l.Rate(), err)
	}
}

func TestRefundsInParallelGiveBackWhatWasTakenAndNoMore(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, _, _ := newLimiter(t, atOnce(algorithm, "50/hour"))
		var (
			held    atomic.Int64
			workers sync.WaitGroup
		)
		for range 8 {
			workers.Go(func() {
				for range 200 {
					held.Add(int64(passes(l, "k", 3) - must(l.Refund(t.Context(), "k", 2))))
				}
			})
		}
		workers.Wait()
		if left := passes(l, "k", 100); held.Load() < 0 || int64(left) != 50-held.Load() {
			t.Errorf("%d were taken and not refunded, and %d are left", held.Load(), left)
		}
	})
}

func TestADryRunDoesNotReplaceALimitOfTheSameName(t *testing.T) {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	defer store.Close()
	charge := func(count int, dry bool) slowdoor.Charge {
		cfg := slowdoor.LimitConfig{Name: "api", Store: store, Rate: slowdoor.Rate{Count: count, Per: time.Hour}, DryRun: dry}
		return slowdoor.Charge{Limiter: must(slowdoor.NewLimiter(cfg)), Key: "k", Cost: 1}
	}
	enforced, onTrial := charge(4, false), charge(2, true)
	for i := range 6 {
		charges := []slowdoor.Charge{enforced, onTrial, enforced}[i%2:][:2] // in either order
		if d := must(slowdoor.TakeAll(t.Context(), charges...)); d.Allowed != (i < 4) {
			t.Errorf("request %d gets %+v", i+1, d)
		}
	}
}

func TestTwoChargesToAKeyThatCouldNeverFitTogether(t *testing.T) {
	l, _, _ := newLimiter(t, atOnce(slowdoor.SlidingLog, "100/hour"))
	_, err := slowdoor.TakeAll(t.Context(),
		slowdoor.Charge{Limiter: l, Key: "k", Cost: 50},
		slowdoor.Charge{Limiter: l, Key: "k", Cost: 1, Rate: slowdoor.Rate{Count: 10, Per: time.Hour}})
	if !errors.Is(err, slowdoor.ErrCost) {
		t.Errorf("got %v, so WaitAll would never return", err)
	}
}

func TestALimiterAcceptsItsOwnConfig(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm slowdoor.Algorithm) {
		l, _, _ := newLimiter(t, atOnce(algorithm, "50/hour"))
		if err := l.Update(l.Config()); err != nil {
			t.Error(err)
		}
	})
}
