package api

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// settleGrace is how long a stopping server waits for the outcome of the last
// attempt that it admitted. It cannot wait for all: some are never reported,
// and some are reported to another replica.
const settleGrace = 2 * time.Second

var errStopping = &problem{http.StatusServiceUnavailable, "The server is stopping."}

// A Drain keeps track of the attempts whose outcomes are still to come.
type Drain struct {
	stopping atomic.Bool
	open     atomic.Int64
	latest   atomic.Int64 // when the last one began, in Unix milliseconds
}

func (d *Drain) began() {
	d.open.Add(1)
	d.latest.Store(time.Now().UnixMilli())
}

func (d *Drain) settled() { d.open.Add(-1) }

// Wait turns new attempts away, and waits briefly for callers to settle theirs.
func (d *Drain) Wait(ctx context.Context) {
	d.stopping.Store(true)
	for ctx.Err() == nil && d.open.Load() > 0 && time.Since(time.UnixMilli(d.latest.Load())) < settleGrace {
		time.Sleep(10 * time.Millisecond)
	}
}
