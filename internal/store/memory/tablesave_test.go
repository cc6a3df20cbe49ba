package memory_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// Keys change their rules at random, between saves and in the pauses of one. What
// is loaded from the saves has to answer as the store itself does.
func TestEachKeyIsSavedWithItsOwnRule(t *testing.T) {
	const keys = 300
	random, now := rand.New(rand.NewPCG(1, 0)), int64(1e12)
	clock := func() time.Time { return time.UnixMilli(now) }
	saved, loaded := memory.New(clock, time.Hour), memory.New(clock, time.Hour)
	defer saved.Close()
	defer loaded.Close()
	saved.TrackChanges()
	sink := loaded.Loader()

	anyRule := func() *meter.Rule {
		algorithm := meter.Algorithm(meter.Algorithms[random.IntN(len(meter.Algorithms))])
		return meter.New(meter.Spec{Algorithm: algorithm, Count: 20 + 20*random.Int64N(2), Burst: 20, Window: 3_600_000 << random.IntN(2)})
	}
	take := func(s *memory.Store, key int, rule *meter.Rule, mode store.Mode) store.Outcome {
		o, err := s.Meter("test", store.Bounds{MaxKeys: keys}).Take(t.Context(), store.NewMeterKey(strconv.Itoa(key)), rule, 1, mode)
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	rules := map[int]*meter.Rule{}
	step := func() error {
		key := random.IntN(keys)
		if rules[key] == nil || random.IntN(4) == 0 {
			rules[key] = anyRule()
		}
		now += random.Int64N(500)
		if random.IntN(5) == 0 {
			_, _ = saved.Meter("test", store.Bounds{MaxKeys: keys}).Refund(t.Context(), store.NewMeterKey(strconv.Itoa(key)), 2)
		}
		if take(saved, key, rules[key], store.Mode(random.IntN(2))*store.Peek); random.IntN(20) == 0 {
			saved.SaveChanges(sink)
		}
		return nil
	}
	for range 3 {
		for range 2000 {
			_ = step()
		}
		if err := saved.SaveAll(sink, step); err != nil {
			t.Fatal(err)
		}
	}

	saved.SaveChanges(sink)
	for key := range keys {
		rule := anyRule()
		if got, want := take(loaded, key, rule, 0), take(saved, key, rule, 0); got != want {
			t.Errorf("key %d: got %+v, want %+v", key, got, want)
		}
	}
}
