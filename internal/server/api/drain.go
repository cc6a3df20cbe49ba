package api

import (
	"context"
	"hash/maphash"
	"maps"
	"net/http"
	"sync"
	"time"
)

// settleGrace is how long a stopping server waits for the outcome of an attempt
// that it admitted. It cannot wait for ever: some are never reported, and some are
// reported to another replica.
const settleGrace = 2 * time.Second

var errStopping = &problem{http.StatusServiceUnavailable, "The server is stopping."}

// openAttempts are the attempts that this replica has lately admitted, and whose
// outcomes it has not heard. Those of other replicas are never among them.
type openAttempts struct {
	mu    sync.Mutex
	began map[uint64]time.Time // by a hash of the id
	swept time.Time
}

var attemptSeed = maphash.MakeSeed()

func (o *openAttempts) add(id string) {
	key, now := maphash.String(attemptSeed, id), time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Sub(o.swept) >= settleGrace {
		o.sweep(now)
	}
	o.began[key] = now
}

func (o *openAttempts) remove(id string) {
	key := maphash.String(attemptSeed, id)
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.began, key)
}

// sweep drops those that are past waiting for. The caller holds the lock.
func (o *openAttempts) sweep(now time.Time) {
	maps.DeleteFunc(o.began, func(_ uint64, began time.Time) bool { return now.Sub(began) >= settleGrace })
	o.swept = now
}

func (o *openAttempts) anyLeft() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sweep(time.Now())
	return len(o.began) > 0
}

// Drain turns new attempts away, and waits briefly for callers to settle those
// that this replica has admitted.
func (a *API) Drain(ctx context.Context) {
	a.stopping.Store(true)
	for ctx.Err() == nil && a.open.anyLeft() {
		time.Sleep(10 * time.Millisecond)
	}
}
