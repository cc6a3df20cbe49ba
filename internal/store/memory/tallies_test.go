package memory

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

func TestTalliesAreAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, keys := range []int{1, 3, 20, 300} {
		var got tallies
		want := map[store.MeterKey]meter.State{}
		for step := range int64(5000) {
			key := store.NewMeterKey(strconv.Itoa(random.IntN(keys)))
			switch i, ok := got.find(key, key.Hash()); {
			case step%1000 == 999:
				isOld := func(s meter.State) bool { return s.At < step-int64(keys)/10 }
				got.removeFunc(isOld)
				maps.DeleteFunc(want, func(_ store.MeterKey, s meter.State) bool { return isOld(s) })
			case ok && random.IntN(3) == 0:
				got.remove(i)
				delete(want, key)
			default:
				want[key] = meter.State{At: step, Used: 1 + step, Log: []*meter.Log{nil, {}}[random.IntN(2)]}
				got.put(key, key.Hash(), want[key])
			}
			if got.count != len(want) || len(got.keys()) != len(want) {
				t.Fatalf("step %d: it counts %d keys and lists %d, want %d", step, got.count, len(got.keys()), len(want))
			}
			for key, state := range want {
				if s, ok := got.get(key, key.Hash()); !ok || s != state {
					t.Fatalf("step %d: got %+v, want %+v", step, s, state)
				}
			}
		}
	}
}

// Locks are held briefly only while no shard and no run of slots gets long.
func TestAFloodLeavesATableEven(t *testing.T) {
	const perShard = 40
	var now int64
	s := New(func() time.Time { return time.UnixMilli(now) }, time.Hour)
	defer s.Close()
	rule := meter.New(meter.Spec{Algorithm: meter.TokenBucket, Count: 5, Burst: 5, Window: 1e10})
	flooded := s.Meter("test", rule, store.Bounds{MaxKeys: perShard * tableShards}).(*table)
	for now = range 8 * perShard * tableShards {
		flooded.takeOne(store.NewMeterKey(strconv.FormatInt(now, 10)), 1, 0)
	}
	fullest, probes := 0, 0
	for i := range flooded.shards {
		sh := &flooded.shards[i]
		fullest = max(fullest, sh.count)
		for _, key := range sh.keys() {
			slot, _ := sh.find(key, key.Hash())
			probes += 1 + sh.distance(sh.home(key.Hash()), slot)
		}
	}
	if mean := float64(probes) / (perShard * tableShards); fullest > 5*perShard/2 || mean > 3 {
		t.Errorf("the fullest shard has %d keys, and finding one takes %.1f probes", fullest, mean)
	}
}

// A decision may be held up between reading the clock and taking its lock.
func TestATimeFromBeforeTheLockIsNotUsedOnAChangedKey(t *testing.T) {
	times := []int64{1000, 999, 1000}
	s := New(nil, time.Hour)
	defer s.Close()
	tb, key := s.Meter("test", meter.New(meter.Spec{Algorithm: meter.SlidingLog, Count: 1, Window: 60}), store.Bounds{MaxKeys: 1}).(*table), store.NewMeterKey("k")
	tb.now = func() (now int64) {
		now, times = times[0], times[1:]
		return now
	}
	tb.takeOne(key, 1, 0)
	if o, err := tb.Take(t.Context(), key, 1, 0); err != nil || o.Wait != 60 {
		t.Errorf("got %+v, %v; want a wait of the window", o, err)
	}
}
