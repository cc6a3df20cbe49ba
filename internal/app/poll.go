package app

import (
	"context"
	"sync"
	"time"
)

// everySecond calls read now, and then once a second until stop is called. It is how a replica
// learns what an administrator has changed on another, with no round trip for any request.
func everySecond(read func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	read(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				read(ctx)
			}
		}
	})
	return func() {
		cancel()
		reader.Wait()
	}
}
