package slowdoor

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/rule"
)

// An EventKind says what happened.
type EventKind string

// The kinds of event. Later versions may add more.
const (
	EventLoginSucceeded    EventKind = "login_succeeded"
	EventLoginFailed       EventKind = "login_failed"
	EventLoginCanceled     EventKind = "login_canceled"
	EventLoginPending      EventKind = "login_pending" // a right secret, whose second factor is still to come
	EventLoginHeld         EventKind = "login_held"    // a right secret, which the owner has to confirm
	EventLoginConfirmed    EventKind = "login_confirmed"
	EventLoginInconclusive EventKind = "login_inconclusive"
	EventLoginRefused      EventKind = "login_refused"
	EventLoginLapsed       EventKind = "login_lapsed" // sent by the next decision to store the entry
	EventLocked            EventKind = "locked"       // a lock or a wait began
	EventDemoted           EventKind = "demoted"
	EventReleased          EventKind = "released"
	EventTrusted           EventKind = "trusted"
	EventForgotten         EventKind = "forgotten"
	EventRevoked           EventKind = "revoked"         // one address, or the device whose id is in Source
	EventAccountLearned    EventKind = "account_learned" // an [Identity] has changed an account's names
	EventUnlockLinkUsed    EventKind = "unlock_link_used"
	EventStoreFull         EventKind = "store_full" // at most once a minute
	EventWarning           EventKind = "warning"    // the set-up looks wrong; sent once

	EventChallengeCheckFailed EventKind = "challenge_check_failed" // the provider could not tell; at most once a minute

	// The start of each of the [Signals], and the end of any.
	EventSprayDetected     EventKind = "spray_detected"     // many names from one address, subnet or device, or with one secret
	EventAccountAttacked   EventKind = "account_attacked"   // one name from many addresses
	EventStuffingDetected  EventKind = "stuffing_detected"  // a wave: strangers have made about a hundred failures, across all names
	EventSuspiciousSuccess EventKind = "suspicious_success" // after failures on other names, or a long run on this one
	EventSignalEnded       EventKind = "signal_ended"

	EventRequestRefused EventKind = "request_refused"
	EventRequestDelayed EventKind = "request_delayed"
	EventLimitFailed    EventKind = "limit_failed" // the store's error; at most once a minute

	// A store sends these two, and warnings, to its own OnEvent.
	EventStoreFailed    EventKind = "store_failed" // a shared store is down, or the disk cannot be written
	EventStoreRecovered EventKind = "store_recovered"
)

// An Event is something that a guard or a limiter did. Fields that do not
// apply are zero. No field holds a secret or a token.
type Event struct {
	Kind  EventKind
	Time  time.Time
	Guard string

	// The guard's [Config.Users], and the attempt's [Login.Site].
	Users, Site string

	// A limiter's name, and at most 256 bytes of the key that it was given. A key
	// that looks like a secret is hidden, as a name is.
	Limit, Key string

	// Realm and User are the client's own bytes, at most 256 of each. Escape
	// them wherever they are shown. If the name looks like a password or a token and
	// has never logged in, User is a digest such as "(hidden:3fa9c2d1)".
	Realm, User string
	typedUser   *string // set if User is a digest; a pointer, so that printing the event does not show it
	Email       string  // see [Login.Email]
	IP          netip.Addr
	Lane        Lane

	Reason Reason
	Rule   string
	By     By            // what the rule that has locked or demoted counts by
	Wait   time.Duration // how long a refusal, delay, lock or demotion lasts

	// Count is the failures that caused a lock, the entries released, the devices and
	// addresses forgotten, an account's names, or what a signal has counted. For a success that makes a new device known, it is the
	// failures that still counted against the name.
	Count int

	DryRun      bool // the refusal, lock or demotion has no effect
	Repeat      bool // the failure repeated a wrong secret, and was forgiven
	UnknownUser bool // see [Attempt.FailUnknownUser]
	KnownUser   bool // the name has logged in, as far as the guard's trust shows

	// The signal that has started or ended, the subnet or the device that it is
	// about, and what was seen.
	Signal           EventKind
	Source, Evidence string

	Message string // for a warning or a store's trouble: the consequence and the cure

	ctx context.Context
}

// Context returns the context of the call that caused the event, such as [Guard.Begin],
// [Attempt.Fail] or [Limiter.Take], so that OnEvent can find the request's trace or logger.
// It may have ended already. A lapse has the context of the later call that noticed it.
// For an event that no call caused, such as a store's, it is [context.Background].
func (e Event) Context() context.Context {
	if e.ctx == nil {
		return context.Background()
	}
	return e.ctx
}

// WithContext returns a copy of the event with another context. Give an event
// [context.Background] before you keep it or queue it, or it keeps its request in memory.
func (e Event) WithContext(ctx context.Context) Event {
	e.ctx = ctx
	return e
}

// LogValue gives the fields that apply, under their names in the server's log.
// It leaves out Kind, which is the line's message, and Time, Email and the context:
//
//	slog.InfoContext(e.Context(), string(e.Kind), slog.Any("", e))
func (e Event) LogValue() slog.Value {
	attrs := make([]slog.Attr, 0, 8)
	add := func(applies bool, a slog.Attr) {
		if applies {
			attrs = append(attrs, a)
		}
	}
	text := func(key, value string) { add(value != "", slog.String(key, value)) }
	text("guard", e.Guard)
	text("site", e.Site)
	add(e.Users != "" && e.Users != e.Site, slog.String("users", e.Users))
	add(e.Kind == EventSignalEnded, slog.String("signal", string(e.Signal)))
	text("limit", e.Limit)
	text("key", e.Key)
	text("source", e.Source)
	text("realm", e.Realm)
	text("user", e.User)
	add(e.IP.IsValid(), slog.String("ip", e.IP.String()))
	text("lane", string(e.Lane))
	text("reason", string(e.Reason))
	text("rule", e.Rule)
	text("by", string(e.By))
	add(e.Wait != 0, slog.Int64("wait_seconds", int64((e.Wait+time.Second-1)/time.Second)))
	add(e.Count != 0, slog.Int("count", e.Count))
	add(e.DryRun, slog.Bool("dry_run", true))
	add(e.Repeat, slog.Bool("repeat", true))
	add(e.UnknownUser, slog.Bool("unknown_user", true))
	text("evidence", e.Evidence)
	text("message", e.Message)
	return slog.GroupValue(attrs...)
}

// emit sends an event to the OnEvent that is in force now. The caller holds no lock.
func (guard *Guard) emit(ctx context.Context, e Event) {
	cfg := &guard.live.Load().cfg
	e.Guard, e.Users, e.ctx = cfg.Name, cfg.Users, ctx
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	orLogWarnings(cfg.OnEvent)(e)
}

// isHeard reports whether anything takes the decision's events, other than warnings.
func (d *decision) isHeard() bool {
	return !d.checkOnly && (d.g.live.Load().cfg.OnEvent != nil || d.g.signals.detector != nil)
}

// report keeps an event for sendEvents, since a step runs under the store's locks.
func (d *decision) report(e Event) {
	if d.isHeard() || e.isWarning() {
		d.events = append(d.events, e)
	}
}

// sendEvents gives what has been reported to the detector and to OnEvent.
func (d *decision) sendEvents() {
	events := d.events
	d.events = d.events[:0] // first, so that none is sent twice if OnEvent panics
	for i := range events {
		if d.g.signals.detector != nil {
			d.observe(&events[i])
		}
		d.g.emit(d.ctx, events[i])
	}
}

// time returns the store's time, or zero if the store has not told it.
func (d *decision) time() time.Time {
	if d.now == 0 {
		return time.Time{}
	}
	return time.UnixMilli(d.now)
}

// event returns an event about the decision's client.
func (d *decision) event(kind EventKind) Event {
	e := Event{Kind: kind, Time: d.time(), Site: d.site, Realm: d.realm, Email: d.email, IP: d.ip, Lane: d.lane.first(), KnownUser: d.hasLoggedIn()}
	d.g.nameUser(&e, d.name, d.hidesName())
	return e
}

func (d *decision) reportRefusal(refusal *RefusedError, dryRun bool) {
	if !d.isHeard() {
		return
	}
	e := d.event(EventLoginRefused)
	e.Reason, e.Rule, e.Wait, e.DryRun = refusal.Reason, refusal.Rule, refusal.RetryAfter, dryRun
	d.report(e)
}

// reportLapses is about earlier attempts, which may have been other clients'. So
// its events name only the user or the address that the counter's key has.
func (d *decision) reportLapses(c *counter, lapses rule.Lapses) {
	e := Event{Kind: EventLoginLapsed, Time: d.time(), Rule: c.rule.name, IP: c.rule.address(c.cell.Key)}
	if c.rule.byUser() {
		e.Realm, e.Email = d.realm, d.email
		d.g.nameUser(&e, d.name, d.hidesName())
	}
	for range lapses.ToReport {
		d.report(e)
	}
	if lapses.Locked && c.entry.Until > d.now {
		d.report(c.lockEvent(e, d.now))
	}
}

// lockEvent makes e the report of the counter's lock or demotion.
func (c *counter) lockEvent(e Event, now int64) Event {
	e.Kind, e.DryRun = EventLocked, c.rule.reportsOnly()
	if c.rule.demotes() {
		e.Kind = EventDemoted
	}
	e.Rule, e.By, e.Wait, e.Count = c.rule.name, c.rule.by, wholeSeconds(c.entry.Until-now), c.entry.Cause
	return e
}

const fullMessage = "the store has nothing that it may drop, so newcomers are refused; raise max_keys"

// oncePerMinute throttles one kind of event.
type oncePerMinute struct{ last atomic.Int64 }

func (o *oncePerMinute) allow(now int64) bool {
	last := o.last.Load()
	return now-last >= time.Minute.Milliseconds() && o.last.CompareAndSwap(last, now)
}
