package slowdoor

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/engine/address"
	"github.com/slowdoor/slowdoor/internal/engine/fold"
	"github.com/slowdoor/slowdoor/internal/engine/rule"
)

// An EventKind says what happened.
type EventKind string

// The kinds of event. Later versions may add more.
const (
	EventSuccess   EventKind = "login_succeeded"
	EventFailure   EventKind = "login_failed"
	EventCanceled  EventKind = "login_canceled"
	EventRefused   EventKind = "login_refused"
	EventLapsed    EventKind = "login_lapsed" // sent by the next decision to store the entry
	EventLocked    EventKind = "locked"       // a lock or a wait began
	EventDemoted   EventKind = "demoted"
	EventReleased  EventKind = "released"
	EventTrusted   EventKind = "trusted"
	EventForgotten EventKind = "forgotten"
	EventUnlocked  EventKind = "unlocked"   // an unlock link was used
	EventFull      EventKind = "store_full" // at most once a minute
	EventWarning   EventKind = "warning"    // the set-up looks wrong; sent once

	EventChallengeFailed EventKind = "challenge_failed" // the provider could not tell; at most once a minute

	// The start of each of the [Signals], and the end of any.
	EventSpray             EventKind = "spray_detected"     // many names from one address, subnet or device, or with one secret
	EventAccountAttacked   EventKind = "account_attacked"   // one name from many addresses
	EventStuffing          EventKind = "stuffing_detected"  // the share of failures or of unknown users has jumped
	EventSuspiciousSuccess EventKind = "suspicious_success" // after failures on other names, or a long run on this one
	EventSignalEnded       EventKind = "signal_ended"

	EventLimited     EventKind = "request_refused"
	EventDelayed     EventKind = "request_delayed"
	EventLimitFailed EventKind = "limit_failed" // the store's error; at most once a minute

	// A store sends these two, and warnings, to its own OnEvent.
	EventStoreFailed    EventKind = "store_failed" // Valkey is down, or the disk cannot be written
	EventStoreRecovered EventKind = "store_recovered"
)

// An Event is something that a guard or a limiter did. Fields that do not
// apply are zero. No field holds a secret or a token.
type Event struct {
	Kind  EventKind
	Time  time.Time
	Guard string

	// A limiter's name, and at most 256 bytes of the key that it was given.
	// For a signal, Key is the subnet or the device that it is about.
	Limit, Key string

	// Realm and User are the client's own bytes, at most 256 of each. Escape
	// them wherever they are shown.
	Realm, User string
	Email       string // see [Login.Email]
	IP          netip.Addr
	Lane        Lane

	Reason Reason
	Rule   string
	By     By            // what the rule that has locked or demoted counts by
	Signal EventKind     // the one that has started or ended
	Wait   time.Duration // how long a refusal, delay, lock or demotion lasts

	// Count is the failures that caused a lock, the entries released, or what a
	// signal has counted. For a success that makes a new device known, it is the
	// failures that still counted against the name.
	Count int

	DryRun      bool // the refusal, lock or demotion has no effect
	Repeat      bool // the failure repeated a wrong secret, and was forgiven
	UnknownUser bool // see [Attempt.FailUnknownUser]

	Message string // for a warning or a store's trouble: the consequence and the cure; for a signal, its evidence
}

func (g *engine) emit(e Event) {
	if g.cfg.OnEvent == nil {
		return
	}
	e.Guard = g.cfg.Name
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	g.cfg.OnEvent(e)
}

// emit sends an event about the decision's client.
func (d *decision) emit(e *Event) {
	if d.g.watch != nil {
		d.observe(e)
	}
	d.g.emit(*e)
}

// isHeard reports whether anything takes the guard's events.
func (g *engine) isHeard() bool { return g.cfg.OnEvent != nil || g.watch != nil }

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
	e := Event{Kind: EventLapsed, Time: time.UnixMilli(d.now), Rule: s.rule.name, IP: s.rule.address(s.cell.Key)}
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
	e := d.event(EventRefused)
	e.Reason, e.Rule, e.Wait, e.DryRun = refusal.Reason, refusal.Rule, refusal.RetryAfter, dryRun
	if refusal.Reason == ReasonUnavailable {
		e.Time = time.Now() // the store has not told the time
	}
	d.emit(&e)
}

func (g *engine) reportBlocked(login *Login, wait time.Duration) {
	g.emit(Event{
		Kind: EventRefused, Realm: fold.Clip(login.Realm, maxNameInEvent), User: fold.Clip(login.User, maxNameInEvent),
		IP: address.Plain(login.IP), Reason: ReasonBlocked, Wait: wait, DryRun: g.cfg.DryRun,
	})
}

const fullMessage = "the store has nothing that it may drop, so newcomers are refused; raise max_keys"

func (d *decision) reportFull() {
	if d.g.lastFull.allow(d.now) {
		d.g.emit(Event{Kind: EventFull, Time: time.UnixMilli(d.now), Message: fullMessage})
	}
}

// oncePerMinute throttles one kind of event.
type oncePerMinute struct{ last atomic.Int64 }

func (o *oncePerMinute) allow(now int64) bool {
	last := o.last.Load()
	return now-last >= time.Minute.Milliseconds() && o.last.CompareAndSwap(last, now)
}
