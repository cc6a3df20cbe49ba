package slowdoor

import (
	"math"

	"github.com/slowdoor/slowdoor/internal/rule"
)

// A verdict is what a lane's rules make of a new attempt.
type verdict struct {
	enforced obstacle // among the rules that refuse
	dry      obstacle // among those that only report

	challenge bool // the client has to solve one first
}

func (v *verdict) admits() bool { return v.enforced.slot == nil && !v.challenge }

// waits reports whether only attempts in flight stand in the way.
func (v *verdict) waits() bool { return v.enforced.busy() && !v.challenge }

// refusal is for a verdict that does not admit.
func (d *decision) refusal() *RefusedError {
	if d.verdict.challenge {
		return d.challenge()
	}
	return d.verdict.enforced.refusal(d.now)
}

// An obstacle is the slot that keeps an attempt out for longest, if any does.
type obstacle struct {
	slot  *slot
	until int64 // zero if only attempts in flight are in the way
}

func (o *obstacle) add(s *slot, v rule.Verdict) {
	if o.slot == nil || v.Until > o.until {
		o.slot, o.until = s, v.Until
	}
}

func (o *obstacle) busy() bool { return o.slot != nil && o.until == 0 }

func (o *obstacle) refusal(now int64) *RefusedError {
	reason := ReasonLocked
	if o.busy() {
		reason = ReasonBusy
	}
	return &RefusedError{Reason: reason, Rule: o.slot.rule.name, RetryAfter: wholeSeconds(o.until - now)}
}

// possibleLanes returns the lanes that the client could be in, as far as is
// known before reading the store.
func (d *decision) possibleLanes() laneSet {
	set := inSuspect | inStranger
	if d.hasUser() && d.ip.IsValid() {
		set |= inKnown
	}
	if d.g.offersChallenges() {
		set |= inChallenged
	}
	if d.token.Issued != 0 {
		set |= inDevice
	}
	return set & d.g.lanes
}

func (d *decision) chooseLane() laneSet {
	switch {
	case d.account.Accepts(d.token, d.now) && d.hasLane(inDevice) && !d.demoted(inDevice):
		return inDevice
	case d.account.Knows(d.parts[trustedAddress], d.now) && d.hasLane(inKnown) && !d.demoted(inKnown):
		return inKnown
	case d.demoted(inStranger) && d.hasLane(inSuspect):
		return inSuspect
	default:
		return inStranger
	}
}

func (d *decision) demoted(lane laneSet) bool {
	for i := range d.slots {
		s := &d.slots[i]
		if r := s.rule; r.lanes&lane != 0 && r.demote && !r.trial && !s.isCalm() && r.Judge(d.entry(s)).Until != 0 {
			return true
		}
	}
	return false
}

// reserves reports whether the attempt needs a place in a slot.
func (d *decision) reserves(s *slot) bool {
	r := s.rule
	return r.lanes&d.lane != 0 && !r.hint && (!r.repeat || d.entry(s).HasPrint(d.print))
}

// judge is the step that picks the lane and the verdict, and changes nothing.
func (d *decision) judge() {
	d.judgeLane(d.chooseLane())
	if d.lane&inTrusted == 0 && d.lanes&inChallenged != 0 {
		d.stepUp()
	}
}

func (d *decision) judgeLane(lane laneSet) {
	d.lane, d.verdict = lane, verdict{}
	for i := range d.slots {
		s := &d.slots[i]
		if s.isCalm() || !d.reserves(s) {
			continue
		}
		switch v := s.rule.Judge(d.entry(s)); {
		case v.Places > 0:
		case s.rule.dry:
			d.verdict.dry.add(s, v)
		default:
			d.verdict.enforced.add(s, v)
		}
	}
}

// placesLeft returns how many attempts the judged lane has room for.
func (d *decision) placesLeft() int {
	places := math.MaxInt
	for i := range d.slots {
		if s := &d.slots[i]; d.reserves(s) && !s.rule.repeat {
			places = min(places, s.rule.Judge(d.entry(s)).Places)
		}
	}
	return places
}

// admit is the step that reserves a place in every rule of the lane, or in
// none. A refusal stores only the lapses that it came across.
func (d *decision) admit() {
	for i := 0; d.reserved && i < len(d.slots); i++ {
		d.unreserve(&d.slots[i])
	}
	d.judge()
	if d.verdict.admits() {
		d.reserve()
	}
	d.save()
}

func (d *decision) reserve() {
	timeout := d.g.lapseAfter.Milliseconds()
	d.deadline, d.revoked, d.shape = d.now+timeout, d.account.Revoked, d.g.shape
	d.shadow, d.places, d.reserved = d.verdict.dry.slot != nil, 0, true

	if d.lane == inChallenged {
		d.spend()
	}
	d.earlier = d.failuresBeforeNewDevice()

	// The lead goes to an entry that a lapse keeps alive anyway, if there is one.
	var lead *slot
	for i := range d.slots {
		s := &d.slots[i]
		if !d.reserves(s) || d.shadow && s.rule.dry {
			continue
		}
		e := d.entry(s)
		e.Reservations = append(e.Reservations,
			rule.Reservation{ID: d.id, Deadline: e.Now + timeout, Spelling: s.rule.spelling(&d.client)})
		s.dirty = true
		d.places += flag(!s.rule.optional())
		if lead == nil || s.rule.LapseFails && !lead.rule.LapseFails {
			lead = s
		}
	}
	if lead != nil {
		lead.entry.Reservations[len(lead.entry.Reservations)-1].Lead = true
	}
}

// failuresBeforeNewDevice returns the most that any untrusted lane holds against
// the user's name, if a success would make this client known.
func (d *decision) failuresBeforeNewDevice() (n int64) {
	if d.g.cfg.OnEvent == nil || !d.hasAccount || d.lane&inTrusted != 0 {
		return 0
	}
	for i := range d.slots {
		if s := &d.slots[i]; s.cell.Value != nil && s.rule.byUser() && !s.rule.trusted && !s.rule.repeat {
			n = max(n, int64(s.rule.Count(d.entry(s))))
		}
	}
	return n
}
