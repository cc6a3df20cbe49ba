package slowdoor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Charge is a request's cost to one key of one limiter.
type Charge struct {
	Limiter *Limiter
	Key     string // any text; it appears in events, unless it looks like a secret
	Cost    int    // 1 for an ordinary request

	// Rate, if it is set, applies instead of the limiter's, so that one limiter serves
	// every plan. A key keeps its history when its rate changes: one that has spent 100
	// of 100 and moves to 110 gets 10 more. A bad rate is a *[ConfigError].
	//
	// The history lasts only as long as the latest rate's span: after one charge per second,
	// a month's count is gone a second later. So use one limiter for each span that a key
	// has to keep to, and give all its plans that span.
	Rate Rate
}

// Take counts a request against a key if it fits, and never waits for room. A cost
// under 1, or one that could never fit, is [ErrCost].
func (l *Limiter) Take(ctx context.Context, key string, cost int) (d Decision, err error) {
	lim := l.live.Load()
	err = l.take(ctx, &d, lim, lim.rule, key, cost)
	return d, err
}

// take fills in an empty decision. Returning one would copy it, which takes a fifth of the time.
func (l *Limiter) take(ctx context.Context, d *Decision, lim *limit, rule *meter.Rule, key string, cost int) error {
	if !couldAdmit(rule, cost) {
		return costError(rule, cost)
	}
	o, err := lim.meter.Take(ctx, lim.key(key), rule, int64(cost), l.mode(lim))
	if err != nil {
		return l.failed(ctx, lim, err)
	}
	if lim.reports(&o) {
		l.report(ctx, lim, key, &o)
	}
	d.Allowed = true
	if d.add(l, lim, rule, &o); d.held != nil {
		d.held.charges = []Charge{{Limiter: l, Key: key, Cost: cost}}
	}
	return nil
}

// TakeAll counts a request against all the charges, or against none. A key that
// is named twice for one limit is charged once, at the higher cost and under the
// lower rate, though a dry run never takes the place of a limit that is enforced.
// If one of the limiters is on Valkey or Postgres, all must be on that store.
func TakeAll(ctx context.Context, charges ...Charge) (d Decision, err error) {
	if len(charges) != 1 {
		return decideAll(ctx, charges, 0)
	}
	c := &charges[0]
	lim := c.Limiter.live.Load()
	rule, err := lim.ruleFor(c.Rate)
	if err == nil {
		err = c.Limiter.take(ctx, &d, lim, rule, c.Key, c.Cost)
	}
	return d, err
}

// Peek reports what [Limiter.Take] would say, and changes nothing. It does not
// foresee a lack of room for a new key.
func (l *Limiter) Peek(ctx context.Context, key string, cost int) (Decision, error) {
	return PeekAll(ctx, Charge{Limiter: l, Key: key, Cost: cost})
}

// PeekAll is [Limiter.Peek] for [TakeAll].
func PeekAll(ctx context.Context, charges ...Charge) (Decision, error) {
	return decideAll(ctx, charges, store.Peek|store.KeepRule)
}

// Refund gives back the cost of a request that was admitted and then not served, and
// returns how much it gave. That is never more than still counts against the key,
// whatever rate it was charged under. A cost under 1 is [ErrCost].
//
// While a shared store is down, it can give back only what this process has admitted
// meanwhile, and otherwise returns [ErrUnavailable].
func (l *Limiter) Refund(ctx context.Context, key string, cost int) (int, error) {
	if cost < 1 {
		return 0, fmt.Errorf("%w: %d is less than 1", ErrCost, cost)
	}
	lim := l.live.Load()
	given, err := lim.meter.Refund(ctx, lim.key(key), min(int64(cost), math.MaxInt32))
	if err != nil {
		return 0, fmt.Errorf("slowdoor: refunding to a limit: %w", err)
	}
	return int(given), nil
}

// A chargeSet is one request's charges, each to a different key, made ready for the store.
type chargeSet struct {
	charges  []Charge
	limits   []*limit
	prepared []store.Charge
	outcomes []store.Outcome
}

func decideAll(ctx context.Context, charges []Charge, mode store.Mode) (Decision, error) {
	r, err := newChargeSet(charges, mode)
	if err != nil {
		return Decision{}, err
	}
	d, err := r.decide(ctx)
	if err == nil && !mode.Has(store.Peek) {
		r.report(ctx, d.Allowed)
	}
	return d, err
}

func newChargeSet(charges []Charge, mode store.Mode) (r chargeSet, err error) {
	for _, c := range charges {
		lim := c.Limiter.live.Load()
		rule, err := lim.ruleFor(c.Rate)
		if err != nil {
			return chargeSet{}, err
		} else if !couldAdmit(rule, c.Cost) {
			return chargeSet{}, costError(rule, c.Cost)
		}
		p := store.Charge{Meter: lim.meter, Key: lim.key(c.Key), Rule: rule, Cost: int64(c.Cost), Mode: mode | c.Limiter.mode(lim)}
		i := slices.IndexFunc(r.prepared, func(q store.Charge) bool { return q.SameKey(&p) })
		if i < 0 {
			r.charges, r.limits, r.prepared = append(r.charges, c), append(r.limits, lim), append(r.prepared, p)
			continue
		}
		cost := max(r.charges[i].Cost, c.Cost)
		if isStricter(&p, &r.prepared[i]) {
			r.charges[i], r.limits[i], r.prepared[i] = c, lim, p
		}
		r.charges[i].Cost, r.prepared[i].Cost = cost, int64(cost)
	}
	for _, p := range r.prepared {
		// One charge's cost may have met another's rate.
		if !couldAdmit(p.Rule, int(p.Cost)) {
			return chargeSet{}, costError(p.Rule, int(p.Cost))
		}
	}
	return r, nil
}

// isStricter reports whether a is the one to keep, of two charges to the same key.
func isStricter(a, b *store.Charge) bool {
	if isDry := a.Mode.Has(store.Dry); isDry != b.Mode.Has(store.Dry) {
		return !isDry
	}
	return a.Rule.IsSlowerThan(b.Rule)
}

func (r *chargeSet) decide(ctx context.Context) (d Decision, err error) {
	if d.Allowed = true; len(r.charges) == 0 {
		return d, nil
	}
	if r.outcomes, err = store.Of(r.limits[0].cfg.Store).Take(ctx, r.prepared); err != nil {
		return Decision{}, r.charges[0].Limiter.failed(ctx, r.limits[0], err)
	}
	var refusals store.Refusals
	for i, p := range r.prepared {
		d.add(r.charges[i].Limiter, r.limits[i], p.Rule, &r.outcomes[i])
		refusals.Add(p.Mode, r.outcomes[i])
	}
	if !d.Allowed {
		d.Delay, d.held = 0, nil
	}
	for i, p := range r.prepared {
		if d.held != nil && refusals.Records(p.Mode) {
			d.held.charges = append(d.held.charges, r.charges[i])
		}
	}
	return d, nil
}

func (r *chargeSet) report(ctx context.Context, allowed bool) {
	for i, c := range r.charges {
		if o := &r.outcomes[i]; r.limits[i].reports(o) && (allowed || o.Wait != 0) {
			c.Limiter.report(ctx, r.limits[i], c.Key, o)
		}
	}
}

func couldAdmit(rule *meter.Rule, cost int) bool { return cost >= 1 && int64(cost) <= rule.Capacity() }

func costError(rule *meter.Rule, cost int) error {
	return fmt.Errorf("%w: %d is not from 1 to %d, the most that the limit admits at once", ErrCost, cost, rule.Capacity())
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

func (lim *limit) reports(o *store.Outcome) bool {
	return (o.Wait != 0 || o.Delay != 0) && (lim.cfg.OnEvent != nil || o.Cause == store.NoRoom)
}

func (l *Limiter) report(ctx context.Context, lim *limit, key string, o *store.Outcome) {
	onEvent := orLogWarnings(lim.cfg.OnEvent)
	e := Event{Kind: EventRequestRefused, Time: time.Now(), Limit: lim.cfg.Name, ctx: ctx}
	if o.Cause == store.NoRoom && l.lastFull.allow(e.Time.UnixMilli()) {
		onEvent(Event{Kind: EventStoreFull, Time: e.Time, Limit: e.Limit, Message: fullMessage, ctx: ctx})
	}
	e.Key, e.DryRun = ident.KeyForLog(key), lim.cfg.DryRun
	if e.Reason, e.Wait = refusalOf(o); o.Wait == 0 {
		e.Kind, e.Wait = EventRequestDelayed, duration(o.Delay)
	}
	onEvent(e)
}

func (l *Limiter) failed(ctx context.Context, lim *limit, err error) error {
	if now := time.Now(); ctx.Err() == nil && l.lastError.allow(now.UnixMilli()) {
		orLogWarnings(lim.cfg.OnEvent)(Event{Kind: EventLimitFailed, Time: now, Limit: lim.cfg.Name, Message: err.Error(), ctx: ctx})
	}
	return fmt.Errorf("slowdoor: taking from a limit: %w", err)
}
