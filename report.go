package slowdoor

import (
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/rule"
)

// emit sends an event to the OnEvent that is in force now. The caller holds no lock.
func (guard *Guard) emit(e Event) {
	cfg := &guard.live.Load().cfg
	if cfg.OnEvent == nil {
		return
	}
	e.Guard = cfg.Name
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	cfg.OnEvent(e)
}

// emit sends an event about the decision's client.
func (d *decision) emit(e *Event) {
	if d.g.signals.detector != nil {
		d.observe(e)
	}
	d.g.emit(*e)
}

// isHeard reports whether anything takes the guard's events.
func (g *engine) isHeard() bool { return g.live.Load().cfg.OnEvent != nil || g.signals.detector != nil }

// event returns an event about the decision's client.
func (d *decision) event(kind EventKind) Event {
	return Event{Kind: kind, Time: time.UnixMilli(d.now), Realm: d.realm, User: d.name, Email: d.email, IP: d.ip, Lane: d.lane.first()}
}

// report keeps an event until the step's changes are stored.
func (d *decision) report(e Event) {
	if d.g.isHeard() {
		d.events = append(d.events, e)
	}
}

// lockEvent makes e the report of the lock or demotion in a slot.
func (d *decision) lockEvent(e Event, s *slot) Event {
	e.Kind, e.DryRun = EventLocked, s.rule.reportsOnly()
	if s.rule.demote {
		e.Kind = EventDemoted
	}
	e.Rule, e.By, e.Wait, e.Count = s.rule.name, s.rule.by, wholeSeconds(s.entry.Until-d.now), s.entry.Cause
	return e
}

// reportLapses speaks of earlier attempts, of which only the entry's key is known.
func (d *decision) reportLapses(s *slot, lapses rule.Lapses) {
	e := Event{Kind: EventLoginLapsed, Time: time.UnixMilli(d.now), Rule: s.rule.name, IP: s.rule.address(s.cell.Key)}
	if s.rule.byUser() {
		e.Realm, e.User, e.Email = d.realm, d.name, d.email
	}
	for range lapses.Leads {
		d.report(e)
	}
	if lapses.Locked && s.entry.Until > d.now {
		d.report(d.lockEvent(e, s))
	}
}

func (d *decision) reportRefusal(refusal *RefusedError, dryRun bool) {
	if !d.g.isHeard() {
		return
	}
	e := d.event(EventLoginRefused)
	e.Reason, e.Rule, e.Wait, e.DryRun = refusal.Reason, refusal.Rule, refusal.RetryAfter, dryRun
	if refusal.Reason == ReasonUnavailable {
		e.Time = time.Now() // the store has not told the time
	}
	d.emit(&e)
}

func (g *engine) reportBlocked(login *Login, wait time.Duration) {
	g.emit(Event{
		Kind: EventLoginRefused, Realm: ident.ClipName(login.Realm), User: ident.ClipName(login.User),
		IP: ident.PlainIP(login.IP), Reason: ReasonBlocked, Wait: wait, DryRun: g.cfg.DryRun,
	})
}

const fullMessage = "the store has nothing that it may drop, so newcomers are refused; raise max_keys"

func (d *decision) reportFull() {
	if d.g.lastFull.allow(d.now) {
		d.g.emit(Event{Kind: EventStoreFull, Time: time.UnixMilli(d.now), Message: fullMessage})
	}
}

// oncePerMinute throttles one kind of event.
type oncePerMinute struct{ last atomic.Int64 }

func (o *oncePerMinute) allow(now int64) bool {
	last := o.last.Load()
	return now-last >= time.Minute.Milliseconds() && o.last.CompareAndSwap(last, now)
}
