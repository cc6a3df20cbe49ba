package meter_test

import (
	"math/rand/v2"
	"testing"

	"github.com/slowdoor/slowdoor/internal/meter"
)

func TestTakeIsJudgeAndAdd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// upTo favours small numbers, yet reaches the largest.
	upTo := func(n int64) int64 { return 1 + random.Int64N(max(1, n>>random.IntN(40))) }
	for range 2000 {
		window := upTo(366 * 86_400_000)
		most := min(1e9, meter.MaxProduct/window-1)
		rule := meter.New(meter.Spec{Algorithm: meter.TokenBucket, Window: window, Count: upTo(most), Burst: upTo(most)})
		now := int64(1e12)
		state := meter.State{At: now, Used: upTo(meter.MaxProduct)} // as a higher limit may leave it
		for range 50 {
			now += upTo(4*window) - 2
			cost := upTo(2 * rule.Burst)
			wantState, want := state, rule.Judge(state, now, cost)
			if want.Wait == 0 {
				wantState, want.Remaining = rule.Add(state, now, cost), want.Remaining-cost
				want.Reset = rule.UntilWhole(wantState, now)
			}
			if gotState, got := rule.Take(state, now, cost); gotState != wantState || got != want {
				t.Fatalf("%+v, %+v, cost %d at %d: got %+v and %+v, want %+v and %+v", rule.Spec, state, cost, now, gotState, got, wantState, want)
			}
			state = wantState
		}
	}
}
