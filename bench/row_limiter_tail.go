package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
)

// limiterTailRow floods a full limit of a million keys on disk from one caller,
// and times each decision. Meanwhile, once a second, the store is pruned and the
// rate changes.
func limiterTailRow(b *bench) {
	for _, algorithm := range []slowdoor.Algorithm{slowdoor.TokenBucket, slowdoor.SlidingLog} {
		b.compare(comparison{
			work:   fmt.Sprintf("Limiter's 99.9th percentile, `%s`, a flood on disk while the rate changes", algorithm),
			target: "under 1 ms", unit: microseconds, once: true,
			ours: func() sample { return limiterTail(algorithm) },
		})
	}
}

func limiterTail(algorithm slowdoor.Algorithm) sample {
	const keys = 1_000_000
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	store := must(diskstore.Open(diskstore.Config{Dir: dir, PruneInterval: time.Second}))
	defer store.Close()
	rate := slowdoor.Rate{Count: 10, Per: 24 * time.Hour}
	l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "bench", Store: store, Algorithm: algorithm, Rate: rate}))
	allow := allowing(l)
	addKeys(allow, keys, shortKey)

	ctx, stop := context.WithTimeout(context.Background(), 4*time.Second)
	defer stop()
	var changer sync.WaitGroup
	changer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			rate.Count++
			check(l.Update(slowdoor.LimitConfig{Algorithm: algorithm, Rate: rate}))
		}
	})
	times := make([]time.Duration, 0, 1<<22)
	for n := keys; ctx.Err() == nil; n++ {
		key, start := bot(n).String(), time.Now()
		if !allow(key) {
			panic("a new key was refused")
		}
		times = append(times, time.Since(start))
	}
	changer.Wait()

	slices.Sort(times)
	note := fmt.Sprintf("median %v, at most %v", times[len(times)/2].Round(100), slices.Max(times).Round(100*time.Microsecond))
	return sample{float64(times[len(times)*999/1000]) / float64(time.Microsecond), note}
}
