package cores_test

import (
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/cores"
)

func TestStripesAndCountersLoseNothing(t *testing.T) {
	const callers, calls = 16, 2000
	var (
		stripes cores.Stripes
		copies  [cores.StripeCount]int
		counter cores.Counter
		all     sync.WaitGroup
	)
	for range callers {
		all.Go(func() {
			for range calls {
				i := stripes.Lock()
				copies[i]++
				stripes.Unlock(i)
				counter.Increment()
			}
		})
	}
	var striped, counted int
	drain := func() {
		stripes.Each(func(i int) { striped, copies[i] = striped+copies[i], 0 })
		counted += int(counter.Take())
	}
	for range 100 {
		drain()
	}
	all.Wait()
	if drain(); striped != callers*calls || counted != callers*calls || counter.Load() != 0 {
		t.Errorf("the stripes have %d and the counter %d, want %d", striped, counted, callers*calls)
	}
}

func TestACallerAloneUsesOneStripe(t *testing.T) {
	var stripes cores.Stripes
	for range 100 {
		i := stripes.Lock()
		if stripes.Unlock(i); i != 0 {
			t.Fatalf("got stripe %d", i)
		}
	}
}
