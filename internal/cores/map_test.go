package cores_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor/internal/cores"
)

func TestEachKeyHasOneValue(t *testing.T) {
	const callers, keys = 8, 20
	var (
		m   cores.Map[[2]int, *atomic.Int64]
		all sync.WaitGroup
	)
	create := func() *atomic.Int64 { return new(atomic.Int64) }
	for caller := range callers {
		all.Go(func() {
			for n := range keys {
				m.Get([2]int{(n + caller) % keys}, create).Add(1)
			}
		})
	}
	all.Wait()
	counts := slices.Collect(m.Values)
	if len(counts) != keys || slices.ContainsFunc(counts, func(n *atomic.Int64) bool { return n.Load() != callers }) {
		t.Errorf("%d keys have values, and each should have been counted %d times", len(counts), callers)
	}
	for n := range keys {
		if allocs := testing.AllocsPerRun(10, func() { m.Get([2]int{n}, create) }); allocs != 0 {
			t.Errorf("finding key %d allocates", n)
		}
	}
}
