package memory

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

func TestTalliesAreAMap(t *testing.T) {
	type entry struct {
		state meter.State
		rule  meter.Packed
	}
	random := rand.New(rand.NewPCG(1, 0))
	for _, keys := range []int{1, 3, 20, 300} {
		var got tallies
		want := map[store.MeterKey]entry{}
		for step := range int64(5000) {
			key := store.NewMeterKey(strconv.Itoa(random.IntN(keys)))
			switch i, ok := got.find(key, key.Hash()); {
			case step%1000 == 999:
				isOld := func(s meter.State) bool { return s.At < step-int64(keys)/10 }
				got.removeFunc(func(i int) bool { return isOld(got.state(i)) })
				maps.DeleteFunc(want, func(_ store.MeterKey, e entry) bool { return isOld(e.state) })
				if step != 2999 && got.rules != nil {
					t.Fatalf("step %d: all keys have one rule, but each keeps its own copy", step)
				}
			case ok && random.IntN(3) == 0:
				got.remove(i)
				delete(want, key)
			default:
				e := entry{meter.State{At: step, Used: 1 + step, Log: []*meter.Log{nil, {}}[random.IntN(2)]}, meter.Packed{byte(step / 1000)}}
				if step/1000 == 2 {
					e.rule[1] = byte(random.IntN(3))
				}
				want[key] = e
				got.put(key, key.Hash(), &e.rule, e.state)
			}
			if got.count != len(want) || len(got.keys()) != len(want) {
				t.Fatalf("step %d: it counts %d keys and lists %d, want %d", step, got.count, len(got.keys()), len(want))
			}
			for key, e := range want {
				if i, ok := got.find(key, key.Hash()); !ok || (entry{got.state(i), *got.rule(i)}) != e {
					t.Fatalf("step %d: %+v is missing or has changed", step, e)
				}
			}
		}
	}
}

func (t *tallies) keys() (keys []store.MeterKey) {
	for i, slot := range t.slots {
		if !t.isFree(i) {
			keys = append(keys, slot.key)
		}
	}
	return keys
}

// Locks are held briefly only while no shard and no run of slots gets long.
func TestAFloodLeavesATableEven(t *testing.T) {
	const perShard = 40
	var now int64
	s := New(func() time.Time { return time.UnixMilli(now) }, time.Hour)
	defer s.Close()
	rule := meter.New(meter.Spec{Algorithm: meter.TokenBucket, Count: 5, Burst: 5, Window: 1e10})
	flooded := s.Meter("test", store.Bounds{MaxKeys: perShard * tableShards}).(*table)
	for now = range 8 * perShard * tableShards {
		flooded.takeOne(store.NewMeterKey(strconv.FormatInt(now, 10)), rule, 1, 0)
	}
	fullest, probes := 0, 0
	for sh := range flooded.shards.all {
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
	rule := meter.New(meter.Spec{Algorithm: meter.SlidingLog, Count: 1, Window: 60})
	tb, key := s.Meter("test", store.Bounds{MaxKeys: 1}).(*table), store.NewMeterKey("k")
	tb.now = func() (now int64) {
		now, times = times[0], times[1:]
		return now
	}
	tb.takeOne(key, rule, 1, 0)
	if o, err := tb.Take(t.Context(), key, rule, 1, 0); err != nil || o.Wait != 60 {
		t.Errorf("got %+v, %v; want a wait of the window", o, err)
	}
}

func TestKeysOnTheirOwnRatesStaySmall(t *testing.T) {
	liveHeap := func() float64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	const keys = 100_000
	s := New(func() time.Time { return time.UnixMilli(1) }, time.Hour)
	defer s.Close()
	m, before := s.Meter("test", store.Bounds{MaxKeys: keys}), liveHeap()
	for round := range int64(2) {
		for n := range int64(keys) {
			rule := meter.New(meter.Spec{Algorithm: meter.TokenBucket, Count: n + 2, Burst: n + 2, Window: 60_000})
			if o, err := m.Take(t.Context(), store.NewMeterKey(strconv.FormatInt(n, 10)), rule, 1, 0); err != nil || o.Remaining != n+1-round {
				t.Fatalf("key %d: got %+v, %v", n, o, err)
			}
		}
	}
	if each := (liveHeap() - before) / keys; each > 64 {
		t.Errorf("a key takes %.0f bytes", each)
	}
}
