package slowdoor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A heldRequest has been counted, and has to wait out a leaky bucket's delay.
type heldRequest struct {
	by       *Limiter // the one with the longest delay
	charges  []Charge
	refunded atomic.Bool
}

// Wait holds a request back for its Delay, and returns nil if it may then go on. For one
// that is not allowed it returns a *[RefusedError] at once, and so it does if too many
// others have begun to wait since the decision. A request that does not go on, as when
// ctx ends first, gets all its charges refunded.
func (d Decision) Wait(ctx context.Context) error {
	if !d.Allowed {
		return &RefusedError{Reason: d.Reason, RetryAfter: wholeSeconds(d.RetryAfter.Milliseconds())}
	}
	if d.Delay <= 0 || d.held == nil {
		return nil
	}
	err := d.held.by.delay(ctx, d.Delay)
	if err != nil && !d.held.refunded.Swap(true) {
		for _, c := range d.held.charges {
			// If the store is down, the place stays taken, which lets nothing more through.
			_, _ = c.Limiter.Refund(context.WithoutCancel(ctx), c.Key, c.Cost)
		}
	}
	return err
}

func (l *Limiter) delay(ctx context.Context, span time.Duration) error {
	defer l.delayed.Add(-1)
	if lim := l.live.Load(); l.delayed.Add(1) > int64(lim.cfg.MaxDelayed) {
		return l.refuseAsBusy(ctx, lim, "", span)
	}
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Limiter) refuseAsBusy(ctx context.Context, lim *limit, key string, wait time.Duration) error {
	if o := store.Refusal(store.Spent, 0, wait.Milliseconds()); lim.reports(&o) {
		l.report(ctx, lim, key, &o)
	}
	return &RefusedError{Reason: ReasonBusy, RetryAfter: wholeSeconds(wait.Milliseconds())}
}

// Wait is [Limiter.Take] for a caller that would rather wait than be refused, such as a
// worker that must keep to another service's limit. It returns nil once the request has
// been counted and may go on. If ctx ends first, it returns that error and counts nothing.
//
// This process's callers that wait for one key go in the order in which they came. If
// 1,024 wait for that key already, or 4,096 for the limiter, one more gets a *[RefusedError].
func (l *Limiter) Wait(ctx context.Context, key string, cost int) error {
	_, err := WaitAll(ctx, Charge{Limiter: l, Key: key, Cost: cost})
	return err
}

// recheck is how often the first in a line asks again, however long it was told to wait.
// A refund, a reset or a higher rate can make room early.
const recheck = time.Second

// WaitAll is [Limiter.Wait] for [TakeAll]. The line is that of the first charge's limiter.
func WaitAll(ctx context.Context, charges ...Charge) (Decision, error) {
	d, err := waitForRoom(ctx, charges)
	if err == nil {
		err = d.Wait(ctx)
	}
	if err != nil {
		return Decision{}, err
	}
	return d, nil
}

func waitForRoom(ctx context.Context, charges []Charge) (d Decision, err error) {
	if _, err := newChargeSet(charges, 0); err != nil || len(charges) == 0 {
		return Decision{Allowed: true}, err
	}
	l, key, line := charges[0].Limiter, charges[0].Key, lineFor(charges)
	try := func() (pause time.Duration, done bool) {
		d, err = takeQuietly(ctx, charges)
		return min(d.RetryAfter, recheck), d.Allowed || err != nil
	}
	if !l.lines.Has(line) {
		if _, done := try(); done {
			return d, err
		}
	}
	began, lim := time.Now(), l.live.Load()
	if !l.lines.WaitPaced(ctx, line, try) {
		return d, l.refuseAsBusy(ctx, lim, key, recheck)
	}
	if !d.Allowed {
		return d, cmp.Or(err, ctx.Err())
	}
	if o := (store.Outcome{Verdict: meter.Verdict{Delay: time.Since(began).Milliseconds()}}); lim.reports(&o) {
		l.report(ctx, lim, key, &o)
	}
	return d, nil
}

// takeQuietly is [TakeAll] with no events for a refusal, since the request will try again.
func takeQuietly(ctx context.Context, charges []Charge) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	r, err := newChargeSet(charges, 0)
	if err != nil {
		return Decision{}, err
	}
	d, err := r.decide(ctx)
	if d.Allowed {
		r.report(ctx, true)
	}
	return d, err
}

// lineFor names the line of the requests that wait for the same keys of the same limiters.
func lineFor(charges []Charge) string {
	var b strings.Builder
	for _, c := range charges {
		fmt.Fprintf(&b, "%p %x ", c.Limiter, store.NewMeterKey(c.Key).Bytes())
	}
	return b.String()
}
