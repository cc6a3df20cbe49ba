package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A load is some callers who make requests back to back, going round [loadKeys].
type load struct {
	callers      int
	warmUp, span time.Duration
}

func loadKeys() []string { return shuffledKeys(10_000, shortKey) }

// A request reports whether it was admitted. All have to be.
type request func(ctx context.Context, key string) bool

// run returns the calls a second.
func (l load) run(admitted request) sample {
	l.callWhile(admitted, func(_ int64, elapsed time.Duration) bool { return elapsed < l.warmUp })
	return l.callWhile(admitted, func(_ int64, elapsed time.Duration) bool { return elapsed < l.span })
}

func (l load) callWhile(admitted request, goesOn func(calls int64, elapsed time.Duration) bool) sample {
	var (
		calls, refused atomic.Int64
		callers        sync.WaitGroup
	)
	keys := loadKeys()
	start := time.Now()
	for range l.callers {
		callers.Go(func() {
			ctx, cancel := context.WithCancel(context.Background()) // as a request has
			defer cancel()
			for goesOn(calls.Load(), time.Since(start)) {
				if !admitted(ctx, keys[int(calls.Add(1))%len(keys)]) {
					refused.Add(1)
				}
			}
		})
	}
	if callers.Wait(); refused.Load() > 0 {
		panic("a request was refused, or failed")
	}
	return sample{value: float64(calls.Load()) / time.Since(start).Seconds()}
}

// taking returns a request to a new limiter on a shared store.
func taking(store *slowdoor.Store, cfg slowdoor.LimitConfig) request {
	cfg.Name, cfg.Store = "bench", store
	l := must(slowdoor.NewLimiter(cfg))
	return func(ctx context.Context, key string) bool {
		d, err := l.Take(ctx, key, 1)
		return err == nil && d.Allowed && store.Health().Failures == 0 // or the standby has answered
	}
}
