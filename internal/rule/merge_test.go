package rule

import (
	"math/rand/v2"
	"testing"
)

// history returns what becomes of an entry through some admitted failures, up to a time.
func history(random *rand.Rand, r *Rule, from *Entry, end int64) *Entry {
	e := &Entry{}
	e.copyFrom(from)
	for now := e.Now; now < end; now += random.Int64N(1 << random.IntN(10)) {
		if r.Advance(e, now); r.Judge(e).Places > 0 {
			r.Fail(e, 0)
		}
	}
	return e
}

func TestMergeKeepsWhatBothSidesCounted(t *testing.T) {
	for _, r := range []*Rule{{MaxFailures: 5, Window: 300, Lock: 100, MaxLock: 800}, {Free: 4, Wait: 10, Drain: 200}} {
		for seed := range uint64(2000) {
			random := rand.New(rand.NewPCG(seed, 0))
			split := 1000 + random.Int64N(500)
			now := split + random.Int64N(500)
			base := history(random, r, &Entry{Now: 1000}, split)
			r.Advance(base, split)
			stored, own := history(random, r, base, now), history(random, r, base, now)

			var sum, spentBase, spentOwn Entry
			sum.copyFrom(stored)
			spentBase.copyFrom(base)
			spentOwn.copyFrom(own)
			r.Merge(&sum, &spentBase, &spentOwn, now)

			for _, e := range []*Entry{base, stored, own} {
				r.Advance(e, now)
			}
			left := func(e *Entry) int64 { return max(0, e.ClearAt-now) }
			if got := r.Judge(&sum).Until; got < max(r.Judge(stored).Until, r.Judge(own).Until) || got > now+max(r.MaxLock, r.Drain) ||
				sum.Level < stored.Level || left(&sum) != left(stored)+left(own)-left(base) {
				t.Fatalf("seed %d at %d:\nbase   %+v\nstored %+v\nown    %+v\nsum    %+v", seed, now, base, stored, own, sum)
			}
		}
	}
}

func TestMergeFromAReplicaWhoseClockWasAhead(t *testing.T) {
	const now, ahead = 1000, 1_000_000
	for _, r := range []*Rule{{MaxFailures: 2, Window: 300, Lock: 100, MaxLock: 100}, {Free: 2, Wait: 100, Drain: 100}} {
		var sum, own Entry
		own.Start(ahead, 0)
		r.Fail(&own, 0)
		r.Fail(&own, 0)
		r.Merge(&sum, &Entry{}, &own, now)
		if until := r.Judge(&sum).Until; until != now+100 || sum.Now != now {
			t.Errorf("%+v gives %+v", r, sum)
		}
	}
}
