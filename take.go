package slowdoor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Decision is the answer to a request.
type Decision struct {
	Allowed bool

	// Limiter is the one that the other fields describe: the one with the
	// longest wait, or else the least remaining. It is nil if all are dry runs.
	Limiter *Limiter

	Limit     int // the count of its rate
	Remaining int // how much more cost it would admit now

	// If the request is refused: why, and how long until it would fit.
	Reason     Reason
	RetryAfter time.Duration

	// Delay is how long a leaky bucket wants an allowed request held back.
	Delay   time.Duration
	delayer *Limiter
}

// A Charge is a request's cost to one key of one limiter.
type Charge struct {
	Limiter *Limiter
	Key     string // any text; it appears in events, unless it looks like a secret
	Cost    int    // 1 for an ordinary request
}

// Take counts a request against a key if it fits, and never waits for room. A cost
// under 1, or one that could never fit, is [ErrCost].
func (l *Limiter) Take(ctx context.Context, key string, cost int) (d Decision, err error) {
	lim := l.live.Load()
	if !lim.couldAdmit(cost) {
		return Decision{}, lim.costError(cost)
	}
	o, err := lim.meter.Take(ctx, store.NewMeterKey(key), lim.rule, int64(cost), l.mode(lim))
	if err != nil {
		return Decision{}, l.failed(ctx, lim, err)
	}
	if lim.reports(o) {
		l.report(ctx, lim, key, o)
	}
	d.Allowed = true
	d.add(l, lim, o)
	return d, nil
}

// Peek reports what [Limiter.Take] would say, and changes nothing. It does not
// foresee a lack of room for a new key.
func (l *Limiter) Peek(ctx context.Context, key string, cost int) (Decision, error) {
	return decideAll(ctx, []Charge{{l, key, cost}}, store.Peek)
}

// TakeAll counts a request against all the charges, or against none. A key that
// is named twice for one limit is charged once, at the higher cost, and under the
// lower rate if two limiters share the name. If one of the limiters is on Valkey, all
// must be on that store.
func TakeAll(ctx context.Context, charges ...Charge) (Decision, error) {
	switch len(charges) {
	case 0:
		return Decision{Allowed: true}, nil
	case 1:
		return charges[0].Limiter.Take(ctx, charges[0].Key, charges[0].Cost)
	}
	return decideAll(ctx, charges, 0)
}

func decideAll(ctx context.Context, charges []Charge, mode store.Mode) (Decision, error) {
	var (
		distinct []Charge
		limits   []*limit
		prepared []store.Charge
	)
	for _, c := range charges {
		lim := c.Limiter.live.Load()
		if !lim.couldAdmit(c.Cost) {
			return Decision{}, lim.costError(c.Cost)
		}
		p := store.Charge{Meter: lim.meter, Key: store.NewMeterKey(c.Key), Rule: lim.rule, Cost: int64(c.Cost), Mode: mode | c.Limiter.mode(lim)}
		i := slices.IndexFunc(prepared, func(q store.Charge) bool { return q.SameKey(&p) })
		if i < 0 {
			distinct, limits, prepared = append(distinct, c), append(limits, lim), append(prepared, p)
			continue
		}
		cost := max(prepared[i].Cost, p.Cost)
		if lim.cfg.Rate.perSecond() < limits[i].cfg.Rate.perSecond() {
			distinct[i], limits[i], prepared[i] = c, lim, p
		}
		prepared[i].Cost = cost
	}
	outcomes, err := store.Of(limits[0].cfg.Store).Take(ctx, prepared)
	if err != nil {
		return Decision{}, distinct[0].Limiter.failed(ctx, limits[0], err)
	}

	d := Decision{Allowed: true}
	for i, c := range distinct {
		d.add(c.Limiter, limits[i], outcomes[i])
	}
	if !d.Allowed {
		d.Delay, d.delayer = 0, nil
	}
	for i, c := range distinct {
		if o := outcomes[i]; limits[i].reports(o) && (d.Allowed || o.Wait != 0) && !mode.Has(store.Peek) {
			c.Limiter.report(ctx, limits[i], c.Key, o)
		}
	}
	return d, nil
}

func (lim *limit) couldAdmit(cost int) bool { return cost >= 1 && int64(cost) <= lim.rule.Capacity() }

func (lim *limit) costError(cost int) error {
	return fmt.Errorf("%w: %d is not from 1 to %d, the most that the limit admits at once", ErrCost, cost, lim.rule.Capacity())
}

func (l *Limiter) mode(lim *limit) (mode store.Mode) {
	if lim.cfg.DryRun {
		mode |= store.Dry
	}
	if l.delayed.Load() >= int64(lim.cfg.MaxDelayed) {
		mode |= store.RefuseDelay
	}
	return mode
}

// duration converts a store's milliseconds, which can be more than a Duration holds.
func duration(ms int64) time.Duration {
	return time.Duration(min(ms, maxSpan.Milliseconds())) * time.Millisecond
}

func refusalOf(o store.Outcome) (Reason, time.Duration) {
	switch {
	case o.Wait == 0:
		return "", 0
	case o.Cause == store.Outage:
		return ReasonUnavailable, duration(o.Wait)
	case o.Cause == store.NoRoom:
		return ReasonFull, duration(min(o.Wait, longestFullWait))
	default:
		return ReasonLimited, duration(o.Wait)
	}
}

// add merges one limit's outcome into a decision.
func (d *Decision) add(l *Limiter, lim *limit, o store.Outcome) {
	if lim.cfg.DryRun {
		return
	}
	if delay := duration(o.Delay); delay > d.Delay {
		d.Delay, d.delayer = delay, l
	}
	reason, wait := refusalOf(o)
	if d.Limiter == nil || wait > d.RetryAfter || d.Allowed && int(o.Remaining) < d.Remaining {
		d.Allowed, d.Reason, d.RetryAfter = wait == 0, reason, wait
		d.Limiter, d.Limit, d.Remaining = l, lim.cfg.Rate.Count, int(o.Remaining)
	}
}

// Wait holds a request back for its Delay, or until ctx ends, and returns nil if
// it may then go on. For one that is not allowed it returns a *[RefusedError] at
// once. So it does if too many others have begun to wait since the decision, and
// that request stays counted.
func (d Decision) Wait(ctx context.Context) error {
	if !d.Allowed {
		return &RefusedError{Reason: d.Reason, RetryAfter: wholeSeconds(d.RetryAfter.Milliseconds())}
	}
	if d.Delay <= 0 || d.delayer == nil {
		return nil
	}
	defer d.delayer.delayed.Add(-1)
	if lim := d.delayer.live.Load(); d.delayer.delayed.Add(1) > int64(lim.cfg.MaxDelayed) {
		if o := (store.Outcome{Wait: d.Delay.Milliseconds()}); lim.reports(o) {
			d.delayer.report(ctx, lim, "", o)
		}
		return &RefusedError{Reason: ReasonBusy, RetryAfter: wholeSeconds(d.Delay.Milliseconds())}
	}
	select {
	case <-time.After(d.Delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (lim *limit) reports(o store.Outcome) bool {
	return lim.cfg.OnEvent != nil && (o.Wait != 0 || o.Delay != 0)
}

func (l *Limiter) report(ctx context.Context, lim *limit, key string, o store.Outcome) {
	e := Event{Kind: EventRequestRefused, Time: time.Now(), Limit: lim.cfg.Name, ctx: ctx}
	if o.Cause == store.NoRoom && l.lastFull.allow(e.Time.UnixMilli()) {
		lim.cfg.OnEvent(Event{Kind: EventStoreFull, Time: e.Time, Limit: e.Limit, Message: fullMessage, ctx: ctx})
	}
	e.Key, e.DryRun = ident.KeyForLog(key), lim.cfg.DryRun
	if e.Reason, e.Wait = refusalOf(o); o.Wait == 0 {
		e.Kind, e.Wait = EventRequestDelayed, duration(o.Delay)
	}
	lim.cfg.OnEvent(e)
}

func (l *Limiter) failed(ctx context.Context, lim *limit, err error) error {
	if now := time.Now(); lim.cfg.OnEvent != nil && ctx.Err() == nil && l.lastError.allow(now.UnixMilli()) {
		lim.cfg.OnEvent(Event{Kind: EventLimitFailed, Time: now, Limit: lim.cfg.Name, Message: err.Error(), ctx: ctx})
	}
	return fmt.Errorf("slowdoor: taking from a limit: %w", err)
}
