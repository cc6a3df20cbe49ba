package slowdoor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/slowdoor/slowdoor/internal/detect"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/rule"
)

// Begin asks whether a secret may be checked, and reserves a place for it. If
// it returns an attempt, check the secret and settle the attempt.
//
// A refusal is a *[RefusedError], and counts nothing. When only attempts in
// flight stand in the way, Begin waits for them, up to [Config.MaxWait] or
// until ctx ends. A login that no rule can count is [ErrIncomplete].
func (guard *Guard) Begin(ctx context.Context, login Login) (*Attempt, error) {
	d := guard.live.Load().newDecision(ctx)
	defer d.close()
	if err := d.decide(ctx, &login); err != nil {
		return nil, err
	}
	d.secretFingerprint() // the ticket needs it
	return &Attempt{g: d.g, ticket: d.ticket}, nil
}

// Status is what [Guard.Check] found.
type Status struct {
	Allowed bool
	Lane    Lane

	// Remaining is how many failures in a row the client has left before a
	// rule of its lane locks or demotes it. It is -1 if nothing is counted.
	// It depends on what others do, so do not show it to the client.
	Remaining int

	// These describe the refusal, if the login is not allowed, as in [RefusedError].
	Reason     Reason
	Rule       string
	RetryAfter time.Duration
}

// Check reports what [Guard.Begin] would say to a login now. It changes nothing
// and reserves nothing, so it is no substitute for Begin. For the same reason it
// does not wait, ignores [Login.ChallengePass], and cannot tell that a store is full.
func (guard *Guard) Check(ctx context.Context, login Login) (Status, error) {
	d := guard.live.Load().newDecision(ctx)
	defer d.close()
	d.checkOnly = true
	err := d.decide(ctx, &login)
	switch refusal := asRefusal(err); {
	case refusal != nil:
		return Status{Lane: d.lane.first(), Reason: refusal.Reason, Rule: refusal.Rule, RetryAfter: refusal.RetryAfter}, nil
	case err != nil:
		return Status{}, err
	case d.lane == 0:
		return Status{Allowed: true, Remaining: -1}, nil
	}
	return Status{Allowed: true, Lane: d.lane.first(), Remaining: d.remaining}, nil
}

// decide is Begin and Check. It returns nil if the login is admitted, and then
// d.ticket is the attempt. One that passes uncounted has no lane.
func (d *decision) decide(ctx context.Context, login *Login) error {
	g := d.g

	// What needs no store comes first: bad names, blocks, and logins that are not counted.
	if err := g.checkLength(login); err != nil {
		return err
	}
	if wait := g.blockedFor(login); wait > 0 {
		d.realm, d.name, d.ip = ident.ClipName(login.Realm), ident.ClipName(login.User), ident.PlainIP(login.IP)
		d.site, d.looksSecret = ident.ClipName(login.Site), ident.LooksSecret(d.name)
		return d.refuse(&RefusedError{Reason: ReasonBlocked, RetryAfter: wholeSeconds(wait.Milliseconds())})
	}
	if g.exempt(login) {
		return nil
	}

	// Work out who this is, and which cells could have a say.
	d.challenger = g.challengerFor(login)
	if err := d.addLogin(ctx, login); err != nil {
		return err
	}
	d.suspected = d.challenger != nil && d.isSuspected(login)

	// Judge the login in the store. Begin also reserves, waits if it has to, and
	// starts over if a challenge is called for and the client has solved one.
	var err error
	if d.checkOnly {
		err = d.updateOrStandBy(ctx, (*decision).preview)
	} else {
		d.warnOfProxy()
		d.id = rand.Uint64()
		maxWait := min(cmp.Or(login.MaxWait, g.cfg.MaxWait), longestWait)
		err = d.admitOrWait(ctx, maxWait)
		if err == nil && d.verdict.challenge && d.acceptPass(ctx, login.ChallengePass) {
			err = d.admitOrWait(ctx, maxWait)
		}
	}

	// Answer by the verdict or, if the store could give none, by what went wrong.
	switch {
	case err == nil && d.verdict.challenge:
		return d.refuse(d.challengeRefusal())
	case err == nil && d.verdict.enforced.exists():
		return d.refuse(new(d.verdict.enforced.refusal(d.now)))
	case err == nil:
		if d.suspected && d.voucherCell != nil {
			d.observeOutcome(detect.Solved)
		}
		// A demotion in a dry run is not a refusal, and was reported when it began.
		if dry := &d.verdict.dryRun; dry.busy() || dry.locked() && !dry.counter.rule.demotes() {
			d.reportRefusal(new(dry.refusal(d.now)), true)
		}
		return nil
	case g.allowsDespite(err):
		d.ticket = ticket{}
		return nil
	case isFull(err):
		return d.refuse(asRefusal(err))
	case errors.Is(err, errContended):
		return d.refuse(&RefusedError{Reason: ReasonBusy, RetryAfter: time.Second})
	case errors.Is(err, ErrUnavailable):
		return d.refuse(&RefusedError{Reason: ReasonUnavailable, RetryAfter: outageWait})
	}
	return err
}

// refuse reports a refusal and returns it. A dry run admits the login instead.
func (d *decision) refuse(refusal *RefusedError) error {
	d.reportRefusal(refusal, d.g.cfg.DryRun)
	if !d.g.cfg.DryRun {
		return refusal
	}
	d.wouldRefuse, d.reservations = true, 0
	return nil
}

// addLogin identifies the client, and adds the cells of every lane that it could be in.
func (d *decision) addLogin(ctx context.Context, login *Login) error {
	d.g.identify(&d.client, &d.parts, login)
	d.takeSecret(login)
	d.useAccountsToken(ctx)
	d.addCounters(d.possibleLanes())
	d.addAccount()
	if !d.isOpen(inStranger) {
		return fmt.Errorf("%w, so no rule of the guard %s can count this attempt", ErrIncomplete, d.g.cfg.Name)
	}
	return nil
}

// possibleLanes returns the lanes that the client could be in, as far as is
// known before reading the store.
func (d *decision) possibleLanes() laneSet {
	set := inSuspect | inStranger
	if d.hasUser() && d.ip.IsValid() {
		set |= inKnown
	}
	if d.challenger != nil && d.g.boundsChallenges {
		set |= inChallenged
	}
	if d.token.Issued != 0 {
		set |= inDevice
	}
	return set & d.g.lanes
}

// admitOrWait tries to admit the attempt, and tries again for up to maxWait
// while only attempts in flight stand in its way.
func (d *decision) admitOrWait(ctx context.Context, maxWait time.Duration) error {
	err := d.tryAdmit(ctx)
	mustWait := func() bool { return err == nil && d.verdict.enforced.busy() && !d.verdict.challenge }
	if maxWait <= 0 || !mustWait() {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for mustWait() && waiting.Err() == nil {
		d.sendEvents() // now, because in the queue a slow OnEvent would hold up the others
		key, waiters := d.verdict.enforced.counter.cell.Key, &d.g.otherWaiters
		if d.lane&inTrusted != 0 {
			waiters = &d.g.trustedWaiters
		}
		queued := waiters.Wait(waiting, key, func() (leaveQueue bool) {
			err = d.tryAdmit(ctx)
			return !mustWait() || d.verdict.enforced.counter.cell.Key != key
		})
		if !queued {
			return nil // the verdict stays busy
		}
	}
	switch {
	case !mustWait():
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		// Time is up, and this waiter may never have been first in its queue.
		return d.tryAdmit(ctx)
	}
}

func (d *decision) tryAdmit(ctx context.Context) error {
	err := d.updateOrStandBy(ctx, (*decision).admit)
	if err != nil && d.now != 0 && d.verdict.enforced.locked() && !d.verdict.challenge && d.g.allowsDespite(err) {
		return nil // a full shared store has shown the lock; all that failed was to record an attempt that had lapsed
	}
	if err != nil && d.lane&inTrusted != 0 && isFull(err) {
		// A trusted client should never fare worse than a stranger.
		d.removeCells()
		d.addCounters(d.possibleLanes() &^ inTrusted)
		d.addAccount()
		return d.updateOrStandBy(ctx, (*decision).admit)
	}
	return err
}

// admit is Begin's step. It reserves a place in every rule of the lane, or in
// none. A refusal stores only the lapses that it came across.
func (d *decision) admit() {
	if d.reserved {
		for i := range d.counters {
			d.unreserve(&d.counters[i])
		}
	}
	d.judge()
	if !d.verdict.enforced.exists() && !d.verdict.challenge {
		d.reserve()
	}
	d.saveCounters()
}

// preview is Check's step. It saves nothing, so lapses are left for the next Begin. Only
// after a jump of the clock does it have to, or a lock that is only checked would not end.
func (d *decision) preview() {
	d.judge()
	d.remaining = math.MaxInt
	for i := range d.counters {
		if c := &d.counters[i]; d.needsPlace(c) && c.rule.role != roleRepeat {
			d.remaining = min(d.remaining, d.ask(c).Places)
		}
	}
	if d.rewound {
		d.saveCounters()
	}
}

// judge sets the lane and the verdict.
func (d *decision) judge() {
	d.judgeLane(d.chooseLane())
	switch own := &d.verdict; {
	case d.challenger == nil || d.lane&inTrusted != 0:
	case !own.enforced.locked():
		own.challenge = d.suspected && !d.canSpendVoucher()
	case d.onStandby:
		// A solved challenge could be used once on every replica, which must not lift a ceiling.
	case !own.addressLocked && d.isOpen(inChallenged):
		d.judgeChallengedLane()
	}
}

func (d *decision) chooseLane() laneSet {
	switch {
	case d.account.Accepts(d.token, d.now) && d.isOpen(inDevice) && !d.isDemotedFrom(inDevice):
		return inDevice
	case d.account.Knows(d.parts[trustedAddress], d.now) && d.isOpen(inKnown) && !d.isDemotedFrom(inKnown):
		return inKnown
	case d.isDemotedFrom(inStranger) && d.isOpen(inSuspect):
		return inSuspect
	default:
		return inStranger
	}
}

// isOpen reports whether a lane has a rule that limits this client. A lane
// without one is closed, since it would let guesses through unchecked.
func (d *decision) isOpen(lane laneSet) bool { return d.openLanes&lane != 0 }

func (d *decision) isDemotedFrom(lane laneSet) bool {
	for i := range d.counters {
		c := &d.counters[i]
		r := c.rule
		if r.lanes&lane != 0 && r.demotes() && r.mode != ruleDryRun && !r.IsCalm(c.cell.Value) && r.Judge(d.entry(c)).Until != 0 {
			return true
		}
	}
	return false
}

// judgeLane puts the attempt in a lane, and asks each of that lane's rules.
func (d *decision) judgeLane(lane laneSet) {
	d.lane, d.verdict = lane, verdict{}
	for i := range d.counters {
		c := &d.counters[i]
		if c.rule.IsCalm(c.cell.Value) && !d.assumesSpent(c) || !d.needsPlace(c) {
			continue
		}
		switch v := d.ask(c); {
		case v.Places > 0:
		case c.rule.mode == enforced:
			d.verdict.enforced.add(c, v.Until)
			d.verdict.addressLocked = d.verdict.addressLocked || v.Until != 0 && !c.rule.byUser()
		default:
			d.verdict.dryRun.add(c, v.Until)
		}
	}
}

// judgeChallengedLane is for an untrusted client that its own lane has locked out.
func (d *decision) judgeChallengedLane() {
	ownLane, own := d.lane, d.verdict
	d.judgeLane(inChallenged)
	wouldHelp := !d.verdict.enforced.locked()
	if wouldHelp && d.canSpendVoucher() {
		return // it has solved a challenge, and stays in this lane
	}
	d.lane, d.verdict = ownLane, own
	d.verdict.challenge = wouldHelp
}

// needsPlace reports whether the attempt has to reserve a place in a counter.
func (d *decision) needsPlace(c *counter) bool {
	r := c.rule
	return r.lanes&d.lane != 0 && r.role != roleSuspect && (r.role != roleRepeat || d.isRepeatIn(c))
}

// isRepeatIn reports whether the repeat rule's counter has seen the login's secret.
func (d *decision) isRepeatIn(c *counter) bool {
	return len(d.entry(c).Prints) > 0 && c.entry.HasFingerprint(d.secretFingerprint())
}

// reserve takes the attempt's places, and fills in the rest of its ticket.
func (d *decision) reserve() {
	timeout := d.g.lapseAfter.Milliseconds()
	d.deadline, d.revoked, d.keyLayout = d.now+timeout, d.account.Revoked, d.g.keyLayout
	d.wouldRefuse, d.reservations, d.reserved = d.verdict.dryRun.exists(), 0, true
	d.priorFailures = d.failuresAgainstName()
	if d.canSpendVoucher() {
		d.spendVoucher()
	}

	// If the attempt lapses, one of its entries reports that. The best is one that
	// counts the lapse as a failure, because the store has to keep that anyway.
	var reporter *counter
	for i := range d.counters {
		c := &d.counters[i]
		if !d.needsPlace(c) || d.isIgnoredBy(c.rule) {
			continue
		}
		e := d.entry(c)
		e.Reservations = append(e.Reservations,
			rule.Reservation{ID: d.id, Deadline: e.Now + timeout, Spelling: c.rule.spelling(&d.client)})
		c.dirty = true
		d.reservations += flag(!c.rule.optional())
		if reporter == nil || c.rule.LapseFails && !reporter.rule.LapseFails {
			reporter = c
		}
	}
	if reporter != nil {
		reporter.entry.Reservations[len(reporter.entry.Reservations)-1].Lead = true
	}
}

// failuresAgainstName is [Event.Count] for a success that makes this client known:
// the most that any untrusted lane holds against the user's name.
func (d *decision) failuresAgainstName() (n int64) {
	if d.g.cfg.OnEvent == nil || d.accountCell == nil || d.lane&inTrusted != 0 {
		return 0
	}
	for i := range d.counters {
		if c := &d.counters[i]; c.cell.Value != nil && c.rule.byUser() && !c.rule.trusted() && c.rule.role != roleRepeat {
			n = max(n, int64(c.rule.Count(d.entry(c))))
		}
	}
	return n
}

// A verdict is what a lane's rules make of a new attempt.
type verdict struct {
	enforced  obstacle // among the rules that refuse
	dryRun    obstacle // among those that only report
	challenge bool     // the client has to solve one first

	addressLocked bool // a rule by address alone is in the way, which no challenge lifts
}

// An obstacle is the counter that keeps an attempt out for longest, if any does.
type obstacle struct {
	counter *counter
	until   int64 // zero if only attempts in flight are in the way
}

func (o *obstacle) add(c *counter, until int64) {
	if o.counter == nil || until > o.until {
		o.counter, o.until = c, until
	}
}

func (o *obstacle) exists() bool { return o.counter != nil }
func (o *obstacle) locked() bool { return o.until != 0 }
func (o *obstacle) busy() bool   { return o.exists() && !o.locked() }

func (o *obstacle) refusal(now int64) RefusedError {
	reason := ReasonLocked
	if o.busy() {
		reason = ReasonBusy
	}
	return RefusedError{Reason: reason, Rule: o.counter.rule.name, RetryAfter: wholeSeconds(o.until - now)}
}
