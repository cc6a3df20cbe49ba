package main

import (
	"runtime"

	"github.com/slowdoor/slowdoor"
)

// idleRow measures what a limiter and a guard hold before their first request: the heap, and
// the stack of the goroutine that prunes their store. It is the mean of 100.
func idleRow(b *bench) {
	measure := func(open func() func() error) sample {
		const count = 100
		held := func() float64 { return liveHeap() + float64(memStats().StackInuse) }
		before := held()
		for range count {
			defer func(stop func() error) { check(stop()) }(open())
		}
		runtime.Gosched()
		return sample{value: (held() - before) / count}
	}
	b.compare(comparison{work: "An idle limiter", target: "under 10 KB", unit: heapBytes, once: true, ours: func() sample {
		return measure(func() func() error { return slowdoor.MustLimiter("10/minute").Close })
	}})
	b.compare(comparison{work: "An idle guard, with signals", target: "under 100 KB", unit: heapBytes, once: true, ours: func() sample {
		return measure(func() func() error { return must(slowdoor.New(slowdoor.Config{Signals: &slowdoor.Signals{}})).Close })
	}})
}
