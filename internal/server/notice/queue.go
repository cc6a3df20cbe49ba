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

// retryGaps lie between the tries. An unlock link is still good after them all.
var retryGaps = []time.Duration{5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute}

// A delivery is tried again if it fails, unless its error is a [refusal].
type delivery func(context.Context) error

// A refusal is a receiver's own word on trying again.
type refusal struct {
	error
	final bool
	wait  time.Duration // at least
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
	ready atomic.Int64 // those that are not waiting for a gap to end
}

func newQueue(log *slog.Logger) *queue { return &queue{log: log, jobs: make(chan job, maxQueued)} }

func (q *queue) add(d delivery) {
	if q.held.Add(1) > maxQueued {
		q.held.Add(-1)
		q.log.Warn("notice_dropped", "error", "the queue is full")
		return
	}
	q.push(job{deliver: d})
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
	said, _ := errors.AsType[refusal](err)
	switch {
	case err == nil:
		q.held.Add(-1)
	case said.final || j.tries == len(retryGaps) || ctx.Err() != nil:
		q.held.Add(-1)
		q.log.Warn("notice_dropped", "error", err)
	default:
		gap := retryGaps[j.tries]
		gap = max(gap+rand.N(gap/5), min(said.wait, time.Hour))
		q.log.Warn("notice_failed", "error", err, "retry_seconds", int(gap.Seconds()))
		time.AfterFunc(gap, func() { q.push(job{j.deliver, j.tries + 1}) })
	}
}

// drain waits until there is nothing to do right now, or ctx ends.
func (q *queue) drain(ctx context.Context) {
	for q.ready.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}
