package notice

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// maxQueued bounds a queue's deliveries, with those that await another try.
const maxQueued = 1000

// retryDelays are the waits before each retry. They add up to less than an unlock link's
// life.
var retryDelays = []time.Duration{5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute}

// longestWait bounds how long a receiver can put a delivery off.
const longestWait = time.Hour

// A delivery sends one notice. It is retried if it fails, unless its error is a final
// [deliveryError].
type delivery func(context.Context) error

// A deliveryError is a failure that says whether and when to retry.
type deliveryError struct {
	error
	final bool          // do not retry
	wait  time.Duration // the shortest wait before a retry
}

type job struct {
	deliver delivery
	tries   int
}

// A queue makes deliveries one at a time.
type queue struct {
	log   *slog.Logger
	jobs  chan job
	held  atomic.Int64 // all its jobs
	ready atomic.Int64 // those that are not waiting for a retry
}

func newQueue(log *slog.Logger) *queue { return &queue{log: log, jobs: make(chan job, maxQueued)} }

var errQueueFull = errors.New("the queue is full")

func (q *queue) add(d delivery) {
	if !q.tryAdd(d) {
		q.log.Warn("notice_dropped", "error", errQueueFull)
	}
}

// tryAdd reports whether there was room for a delivery.
func (q *queue) tryAdd(d delivery) bool {
	if q.held.Add(1) > maxQueued {
		q.held.Add(-1)
		return false
	}
	q.push(job{deliver: d})
	return true
}

func (q *queue) push(j job) {
	q.ready.Add(1)
	q.jobs <- j
}

func (q *queue) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case j := <-q.jobs:
			q.try(ctx, j)
			q.ready.Add(-1)
		}
	}
}

func (q *queue) try(ctx context.Context, j job) {
	err := j.deliver(ctx)
	failure, _ := errors.AsType[deliveryError](err)
	switch {
	case err == nil:
		q.held.Add(-1)
	case failure.final || j.tries == len(retryDelays) || ctx.Err() != nil:
		q.held.Add(-1)
		q.log.Warn("notice_dropped", "error", err)
	default:
		delay := retryDelays[j.tries]
		delay = max(delay+rand.N(delay/5), min(failure.wait, longestWait))
		q.log.Warn("notice_failed", "error", err, "retry_seconds", int(delay.Seconds()))
		time.AfterFunc(delay, func() { q.push(job{j.deliver, j.tries + 1}) })
	}
}

// drain waits until there is nothing to do right now, or ctx ends.
func (q *queue) drain(ctx context.Context) { q.drainUnless(ctx, func() bool { return false }) }

func (q *queue) drainUnless(ctx context.Context, isStuck func() bool) {
	for q.ready.Load() > 0 && ctx.Err() == nil && !isStuck() {
		time.Sleep(10 * time.Millisecond)
	}
}
