package store

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// A meterLedger is the standby's part of one limit. Its local meter has each key as this
// process knows it. Beside that it keeps the requests that it admitted alone, until they
// have been added to the shared store or no longer count.
type meterLedger struct {
	standby       *standby
	shared, local Meter
	maxKeys       atomic.Int64

	owing atomic.Bool            // owed is not empty
	owed  map[MeterKey]*requests // guarded by standby.metering
}

// requests are what one key owes the shared store.
type requests struct {
	rule     *meter.Rule
	state    meter.State
	doubtful int64 // how much of it was in calls that got no reply
	handing  bool  // a handover is under way
}

// under converts the requests to a rule, and returns how many still count.
func (r *requests) under(rule *meter.Rule, now int64) int64 {
	if *r.rule.Packed() != *rule.Packed() {
		r.state = rule.Adopt(r.rule, r.state, now)
	}
	r.rule = rule
	return rule.Used(r.state, now)
}

// owe records a charge that was admitted alone. The caller holds standby.metering.
func (l *meterLedger) owe(c *Charge, doubtful bool) {
	now, r := l.standby.shared.Now(), l.owed[c.Key]
	if r == nil {
		if int64(len(l.owed)) >= l.maxKeys.Load() {
			l.evict(now)
		}
		if l.owed == nil {
			l.owed = map[MeterKey]*requests{}
		}
		r = &requests{rule: c.Rule}
		l.owed[c.Key] = r
		l.owing.Store(true)
	}
	r.doubtful = min(r.doubtful, r.under(c.Rule, now))
	if r.state = c.Rule.Add(r.state, now, c.Cost); doubtful {
		r.doubtful += c.Cost
	}
}

// forgive takes a cost off what a key owes, if all of it is owed and is certain not to
// have reached the store.
func (l *meterLedger) forgive(key MeterKey, cost int64) bool {
	l.standby.metering.Lock()
	defer l.standby.metering.Unlock()
	now, r := l.standby.shared.Now(), l.owed[key]
	if r == nil || r.handing || r.rule.Used(r.state, now)-r.doubtful < cost {
		return false
	}
	if r.state, _ = r.rule.Refund(r.state, now, cost); r.state.Used == 0 {
		l.forget(key)
	}
	return true
}

// evict drops the key that owes least, among a few from a random place in the map.
func (l *meterLedger) evict(now int64) {
	const sampleSize = 16
	var (
		lightest    MeterKey
		least, seen int64
	)
	for key, r := range l.owed {
		if used := r.rule.Used(r.state, now); seen == 0 || used < least {
			lightest, least = key, used
		}
		if seen++; seen == sampleSize {
			break
		}
	}
	l.forget(lightest)
}

func (l *meterLedger) forget(key MeterKey) {
	if delete(l.owed, key); len(l.owed) == 0 {
		l.owed = nil // a map never gives its memory back
		l.owing.Store(false)
	}
}

func (l *meterLedger) reset(ctx context.Context, key MeterKey) error {
	l.standby.metering.Lock()
	defer l.standby.metering.Unlock()
	l.forget(key)
	return l.local.Reset(ctx, key)
}

// copy tells the local meter how much of a key's budget the store has left, less what it
// is owed. It cannot know when the requests came, so it counts them all as of now.
func (l *meterLedger) copy(ctx context.Context, key MeterKey, rule *meter.Rule, remaining int64) error {
	if !l.owing.Load() {
		return l.setRemaining(ctx, key, rule, remaining)
	}
	l.standby.metering.Lock()
	defer l.standby.metering.Unlock()
	return l.copyLocked(ctx, key, rule, remaining)
}

func (l *meterLedger) copyLocked(ctx context.Context, key MeterKey, rule *meter.Rule, remaining int64) error {
	if r := l.owed[key]; r != nil {
		remaining = max(0, remaining-r.under(rule, l.standby.shared.Now()))
	}
	return l.setRemaining(ctx, key, rule, remaining)
}

func (l *meterLedger) setRemaining(ctx context.Context, key MeterKey, rule *meter.Rule, remaining int64) error {
	if remaining == rule.Capacity() {
		return l.local.Reset(ctx, key)
	}
	_, err := l.local.Take(ctx, key, rule, rule.Capacity()-remaining, Replace)
	return err
}

func (l *meterLedger) handOverAll(ctx context.Context) {
	if !l.owing.Load() {
		return
	}
	l.standby.metering.Lock()
	keys := slices.Collect(maps.Keys(l.owed))
	l.standby.metering.Unlock()
	for _, key := range keys {
		if ctx.Err() != nil || l.standby.shared.Health().Down {
			return
		}
		l.handOver(ctx, key, nil)
	}
}

// handOver charges a key's owed requests to the store, as far as its budget there has
// room. The rest stays owed. A nil rule means the one that the key was last charged under.
func (l *meterLedger) handOver(ctx context.Context, key MeterKey, rule *meter.Rule) {
	l.standby.metering.Lock()
	defer l.standby.metering.Unlock()
	now, r := l.standby.shared.Now(), l.owed[key]
	if r == nil || r.handing {
		return
	}
	if rule == nil {
		rule = r.rule
	}
	own, doubtful := r.under(rule, now), r.doubtful
	if own == 0 {
		l.forget(key)
		return
	}

	r.handing = true
	l.standby.metering.Unlock()
	settled, unanswered := l.charge(ctx, key, rule, own, doubtful)
	l.standby.metering.Lock()
	r.handing, r.doubtful = false, r.doubtful+unanswered

	switch left := r.under(rule, now) - settled; {
	case settled == 0 || l.owed[key] != r: // the key may have been reset or evicted meanwhile
	case left <= 0:
		l.forget(key)
	default:
		r.state, r.doubtful = rule.Add(meter.State{}, r.state.At, left), 0
	}
}

// charge is a handover's calls to the store. It returns how many of the requests are no
// longer owed, and how many were in a call that got no reply.
func (l *meterLedger) charge(ctx context.Context, key MeterKey, rule *meter.Rule, own, doubtful int64) (settled, unanswered int64) {
	known, localErr := l.local.Take(ctx, key, rule, 1, Peek)
	stored, err := l.shared.Take(ctx, key, rule, 1, Peek)
	if err != nil || localErr != nil {
		return 0, 0
	}
	due := rule.Due(own, doubtful, stored.Remaining-known.Remaining)
	cost := min(due, stored.Remaining)
	if cost > 0 {
		if stored, err = l.shared.Take(ctx, key, rule, cost, 0); err != nil {
			return 0, cost
		} else if stored.Wait != 0 {
			return 0, 0 // another replica has taken the room
		}
	}
	return own - (due - cost), 0
}
