package slowdoor_test

import (
	"context"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
)

func TestThePresetsCeilings(t *testing.T) {
	const stranger, suspect, challenged = slowdoor.LaneStranger, slowdoor.LaneSuspect, slowdoor.LaneChallenged
	for i, c := range []struct {
		policy *slowdoor.Policy
		lanes  []slowdoor.Lane
		want   int // zero for none
	}{
		{slowdoor.DefaultPolicy(), []slowdoor.Lane{stranger, suspect}, 86},
		{slowdoor.DefaultPolicy(), []slowdoor.Lane{stranger, suspect, challenged}, 86 + 11},
		{slowdoor.DefaultPolicy(), []slowdoor.Lane{slowdoor.LaneKnown}, 8 * 10},
		{slowdoor.DefaultPolicy(), nil, 86 + 11},
		{slowdoor.DefaultPolicy(), []slowdoor.Lane{stranger, "untrusted"}, 0},
		{slowdoor.CodePolicy(), []slowdoor.Lane{stranger}, 45},
		{slowdoor.LayeredPolicy(), []slowdoor.Lane{stranger}, 0},
	} {
		if got, ok := c.policy.Ceiling(c.lanes...); got != c.want || ok != (c.want > 0) {
			t.Errorf("case %d: got %d, %t", i, got, ok)
		}
	}
}

// The guesser makes so many guesses as soon as each is allowed, rests, and starts over.
func TestNoRhythmBeatsARulesCeiling(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string) time.Duration {
			return rapid.SampledFrom([]time.Duration{10 * time.Minute, time.Hour, 5 * time.Hour, 24 * time.Hour}).Draw(t, name)
		}
		n, short, long, window := rapid.IntRange(1, 6).Draw(t, "count"), span("short"), span("long"), span("window")
		rule := slowdoor.Rule{Name: "user", By: slowdoor.ByUser, MaxFailures: n, Window: window, Lock: min(short, long), MaxLock: max(short, long)}
		if rapid.Bool().Draw(t, "pace") {
			rule = slowdoor.Rule{Name: "user", By: slowdoor.ByUser, Free: n, Wait: min(short, long), Drain: max(short, long)}
		}
		policy := &slowdoor.Policy{Rules: []slowdoor.Rule{rule}}
		ceiling, _ := policy.Ceiling(slowdoor.LaneStranger)

		best := 0
		for _, rhythm := range []int{max(1, n-1), n, 2*n - 1, 3*n - 1, 5*n - 1, 1 << 30} {
			guard, clock := newGuardOnFakeClock(t, slowdoor.Config{Policy: policy})
			guesses, end := 0, clock.now().Add(24*time.Hour)
			for clock.now().Before(end) {
				attempt, err := guard.Begin(context.Background(), mara)
				if err != nil {
					clock.advance(refusal(err).RetryAfter)
					continue
				}
				lock := must(attempt.Fail(context.Background())).RetryAfter
				guesses++
				if guesses%rhythm == 0 {
					clock.advance(lock + window)
				}
			}
			best = max(best, guesses)
		}
		if best > ceiling || ceiling > 2*best+n {
			t.Fatalf("under %+v the best rhythm makes %d guesses, and the ceiling is %d", rule, best, ceiling)
		}
	})
}
