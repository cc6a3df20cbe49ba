package slowdoor_test

import (
	"context"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
)

// A reference decides the slow and obvious way: from the whole list of
// admitted requests, in exact fractions.
type reference struct {
	cfg      slowdoor.LimitConfig
	admitted []admitted
}

type admitted struct{ at, cost int64 }

func (r *reference) sum(counts func(at int64) bool) (total int64) {
	for _, a := range r.admitted {
		if counts(a.at) {
			total += a.cost
		}
	}
	return total
}

func (r *reference) decide(now, cost int64) (fits bool, delay int64) {
	n, window := int64(r.cfg.Rate.Count), r.cfg.Rate.Per.Milliseconds()
	current := r.sum(func(at int64) bool { return at/window == now/window })
	switch r.cfg.Algorithm {
	case slowdoor.SlidingLog:
		return r.sum(func(at int64) bool { return now-at < window })+cost <= n, 0
	case slowdoor.FixedWindow:
		return current+cost <= n, 0
	case slowdoor.SlidingCounter:
		previous := r.sum(func(at int64) bool { return at/window == now/window-1 })
		estimate := big.NewRat(previous*(window-now%window), window)
		return estimate.Cmp(big.NewRat(n-current-cost, 1)) <= 0, 0
	case slowdoor.TokenBucket:
		return r.tokens(now, int64(r.cfg.Burst)).Cmp(big.NewRat(cost, 1)) >= 0, 0
	}
	if window == 1000 || window == 60_000 {
		return r.nginx(now, cost)
	}
	// A leaky bucket is a token bucket one larger, whose last tokens come with a delay.
	left := r.tokens(now, int64(r.cfg.Burst)+1)
	left.Sub(left, big.NewRat(cost, 1))
	early := new(big.Rat).Sub(big.NewRat(int64(r.cfg.Burst-r.cfg.Delay), 1), left)
	early.Mul(early, big.NewRat(window, n))
	return left.Sign() >= 0, max(0, new(big.Int).Quo(early.Num(), early.Denom()).Int64())
}

func (r *reference) tokens(now, size int64) *big.Rat {
	full := big.NewRat(size, 1)
	tokens, last := new(big.Rat).Set(full), int64(0)
	for _, a := range append(r.admitted, admitted{now, 0}) {
		tokens.Add(tokens, big.NewRat((a.at-last)*int64(r.cfg.Rate.Count), r.cfg.Rate.Per.Milliseconds()))
		if tokens.Cmp(full) > 0 {
			tokens.Set(full)
		}
		tokens.Sub(tokens, big.NewRat(a.cost, 1))
		last = a.at
	}
	return tokens
}

// nginx works as limit_req is described: in thousandths, rounding down, with a
// request of cost c as c requests at once.
func (r *reference) nginx(now, cost int64) (fits bool, delay int64) {
	rate := int64(r.cfg.Rate.Count) * 1000 / int64(r.cfg.Rate.Per.Seconds())
	var excess, last int64
	for _, a := range append(r.admitted, admitted{now, cost}) {
		for range a.cost {
			excess, last = max(0, excess-rate*(a.at-last)/1000+1000), a.at
		}
	}
	return excess <= int64(r.cfg.Burst)*1000, max(0, excess-int64(r.cfg.Delay)*1000) * 1000 / rate
}

// limitConfig draws settings, and returns the most that they admit at once.
func limitConfig(t *rapid.T, algorithm slowdoor.Algorithm) (cfg slowdoor.LimitConfig, capacity int) {
	cfg = slowdoor.LimitConfig{Algorithm: algorithm, Rate: slowdoor.Rate{
		Count: rapid.IntRange(1, 12).Draw(t, "count"),
		Per:   rapid.SampledFrom([]time.Duration{7 * time.Millisecond, time.Second, time.Minute, 5 * time.Minute, 24 * time.Hour}).Draw(t, "per"),
	}}
	switch algorithm {
	case slowdoor.TokenBucket:
		cfg.Burst = rapid.IntRange(1, 12).Draw(t, "burst")
		return cfg, cfg.Burst
	case slowdoor.LeakyBucket:
		cfg.Burst = rapid.IntRange(0, 12).Draw(t, "burst")
		cfg.Delay = rapid.IntRange(0, cfg.Burst).Draw(t, "delay")
		return cfg, cfg.Burst + 1
	}
	return cfg, cfg.Rate.Count
}

func TestAlgorithmsAgainstReferences(t *testing.T) {
	ctx := context.Background()
	for _, algorithm := range algorithms {
		t.Run(string(algorithm), rapid.MakeCheck(func(t *rapid.T) {
			cfg, capacity := limitConfig(t, algorithm)
			l, clock, store := newLimiter(t, cfg)
			ref, window := &reference{cfg: cfg}, cfg.Rate.Per.Milliseconds()
			gaps := rapid.OneOf(rapid.Just(int64(0)), rapid.Int64Range(0, window/4), rapid.Int64Range(0, 2*window), rapid.Just(window))

			for range 60 {
				clock.advance(time.Duration(gaps.Draw(t, "gap")) * time.Millisecond)
				if rapid.Bool().Draw(t, "prune") {
					must(store.Prune(ctx))
				}
				now, cost := clock.now().UnixMilli(), rapid.IntRange(1, capacity).Draw(t, "cost")
				fits, delay := ref.decide(now, int64(cost))
				peeked, got := must(l.Peek(ctx, "k", cost)), must(l.Take(ctx, "k", cost))
				if got.Allowed != fits || peeked.Allowed != fits || fits && got.Delay.Milliseconds() != delay {
					t.Fatalf("got %+v after peeking %+v; want allowed %t with a delay of %d ms", got, peeked, fits, delay)
				}
				if fits {
					ref.admitted = append(ref.admitted, admitted{now, int64(cost)})
				}
				if more, _ := ref.decide(now, int64(got.Remaining)+1); more {
					t.Fatalf("more than %d remain", got.Remaining)
				}
				if all, _ := ref.decide(now, int64(got.Remaining)); !all && got.Remaining > 0 {
					t.Fatalf("fewer than %d remain", got.Remaining)
				}
				if fits {
					continue
				}

				// The wait is exact, and Retry-After, which rounds it up, is enough.
				wait := got.RetryAfter.Milliseconds()
				early, _ := ref.decide(now+wait-1, int64(cost))
				onTime, _ := ref.decide(now+wait, int64(cost))
				if early || !onTime {
					t.Fatalf("a wait of %d ms is too long (%t) or too short (%t)", wait, early, !onTime)
				}
				if rapid.Bool().Draw(t, "patient") {
					clock.advance(time.Duration((wait+999)/1000) * time.Second)
					if !must(l.Peek(ctx, "k", cost)).Allowed {
						t.Fatal("waiting Retry-After was not enough")
					}
				}
			}
		}))
	}
}

func TestAnyChangeKeepsWhatWasUsed(t *testing.T) {
	ctx := context.Background()
	rapid.Check(t, func(t *rapid.T) {
		cfg, capacity := limitConfig(t, rapid.SampledFrom(algorithms).Draw(t, "algorithm"))
		l, clock, _ := newLimiter(t, cfg)
		for range 20 {
			must(l.Take(ctx, "k", rapid.IntRange(1, capacity).Draw(t, "cost")))
			// A sliding log's requests keep their ages, and may not fit a shorter window.
			next, nextCapacity := limitConfig(t, rapid.SampledFrom(algorithms).Draw(t, "algorithm"))
			if cfg.Algorithm != slowdoor.SlidingLog || next.Rate.Per >= cfg.Rate.Per {
				clock.advance(time.Duration(rapid.Int64Range(0, cfg.Rate.Per.Milliseconds()).Draw(t, "gap")) * time.Millisecond)
			}
			before := must(l.Peek(ctx, "k", 1)).Remaining
			if err := l.Update(next); err != nil {
				t.Fatal(err)
			}
			after := must(l.Peek(ctx, "k", 1)).Remaining
			want := max(0, nextCapacity-(capacity-before))
			agedOut := cfg.Algorithm == slowdoor.SlidingLog && next.Algorithm == slowdoor.SlidingLog && next.Rate.Per < cfg.Rate.Per
			if after > want && !agedOut || after < want && before > 0 {
				t.Fatalf("%d of %d remained, and now %d of %d", before, capacity, after, nextCapacity)
			}
			cfg, capacity = next, nextCapacity
		}
	})
}
