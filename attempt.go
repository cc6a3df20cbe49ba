package slowdoor

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// An Attempt is an admitted login whose outcome the guard is waiting for.
//
// Settle it with Succeed, Fail or one of their kin. The first to be called decides
// the outcome and the others then do nothing, so it is safe to defer Fail. That
// holds even if the first returns an error, after which it can be called again.
// Should the store have taken the outcome in spite of the error, it counts once,
// and the second call's result is not Settled.
//
// They work after ctx has ended, since a client that hangs up has still had its
// guess. An attempt left unsettled for [Guard.LapseAfter] lapses, which counts
// against the user but not the address.
type Attempt struct {
	g *engine
	ticket
	outcome atomic.Int32 // the first that was asked for, or zero
	claimed atomic.Bool  // a call has stored the outcome, or is storing it
}

// A Result is what settling an attempt did.
type Result struct {
	// Settled is false if nothing changed, because the attempt had been settled
	// before, had lapsed or had been released, or because of an outage.
	Settled bool

	// Locked says that this failure started a lock or a wait, and RetryAfter
	// how long that lasts.
	Locked     bool
	RetryAfter time.Duration

	// Device is set after a success, if the policy has a device lane. Have the
	// client keep it and present it as [Login.Device]. It holds the tokens of
	// up to five users, in at most 279 characters that are safe in a cookie.
	Device string

	// Blocked says that the [Identity] has shown the account to be one that [Config.Block]
	// shuts out under another of its names. Do not log the client in. RetryAfter is set.
	Blocked bool
}

// Lane returns the attempt's lane, or "" if it passes uncounted.
func (a *Attempt) Lane() Lane { return a.lane.first() }

// SetEmail sets the attempt's [Login.Email], for an account that is looked up only once
// the attempt has been admitted. Call it before the attempt is settled or shared.
func (a *Attempt) SetEmail(email string) { a.email = ident.ClipName(email) }

// Succeed reports that the secret was right, and proves that the client is the
// named user. The address becomes known and the client gets a device token. If
// a second factor is still to come, call Pending instead.
func (a *Attempt) Succeed(ctx context.Context) (Result, error) { return a.settle(ctx, success) }

// SucceedAs is Succeed, and also tells the guard whose account it is, so that the
// account's names share their trust. Heed [Result.Blocked].
func (a *Attempt) SucceedAs(ctx context.Context, who Identity) (Result, error) {
	return a.settleAs(ctx, success, &who)
}

// Pending reports that the secret was right, and that a second factor is still to
// come. It counts nothing and earns no trust, and tells the signals that this client's
// failures were typos. Call [Guard.Trust] once the second factor is right.
func (a *Attempt) Pending(ctx context.Context) (Result, error) { return a.settle(ctx, pending) }

// Fail counts the attempt as a wrong guess.
func (a *Attempt) Fail(ctx context.Context) (Result, error) { return a.settle(ctx, failure) }

// FailUnknownUser is Fail for a name that has no account. It counts exactly
// like Fail, and differs only in [Event.UnknownUser].
func (a *Attempt) FailUnknownUser(ctx context.Context) (Result, error) {
	return a.settle(ctx, unknownUser)
}

// Cancel gives the attempt's place back and counts nothing. It is for when the
// secret was not checked, as when the database is down.
func (a *Attempt) Cancel(ctx context.Context) (Result, error) { return a.settle(ctx, canceled) }

// Inconclusive is for when the secret may have been checked and there is no
// verdict, as after a timeout or a crash. That cannot be free, and is no reason to
// lock an office. So it counts in the rules that cap guesses at the name, and not
// against the address. Where repeats are forgiven, the same secret counts once.
func (a *Attempt) Inconclusive(ctx context.Context) (Result, error) {
	return a.settle(ctx, inconclusive)
}

type outcome int32

const (
	success outcome = iota + 1
	failure
	unknownUser
	canceled
	inconclusive
	pending
	held
)

func (o outcome) isFailure() bool { return o == failure || o == unknownUser }

func (a *Attempt) settle(ctx context.Context, asked outcome) (Result, error) {
	return a.settleAs(ctx, asked, nil)
}

func (a *Attempt) settleAs(ctx context.Context, asked outcome, who *Identity) (Result, error) {
	// Only a call that asks for the first outcome may store it, and one at a time.
	a.outcome.CompareAndSwap(0, int32(asked))
	first := outcome(a.outcome.Load())
	agrees := asked == first || asked.isFailure() && first.isFailure()
	if !agrees || a.claimed.Swap(true) {
		return Result{}, nil
	}
	if a.lane == 0 {
		return Result{Settled: true}, nil
	}

	// Find the cells of the attempt's lane again.
	g := a.g
	d := g.newDecision(ctx)
	defer d.close()
	d.ticket, d.outcome = a.ticket, first
	g.fillParts(&d.parts, &d.client)
	d.addCounters(a.lane)
	if first == success {
		d.addTrust()
	} else if d.isHeard() || d.mayBeSecret() {
		d.addAccount() // which tells whether the name has logged in
	}
	if who != nil && d.hasUser() {
		d.identity, d.said = *who, g.ownerOf(who)
	}
	mayBeBlocked := d.blockOn(d.said.Names) > 0
	if mayBeBlocked {
		d.outcome = pending
	}

	// Store the outcome.
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	if err := d.updateOrStandBy(ctx, (*decision).settle); g.allowsDespite(err) {
		return Result{}, nil
	} else if err != nil {
		a.claimed.Store(false)
		return Result{}, err
	}

	// Report it before the waiters go on, so that events are in order.
	d.sendEvents()
	for i := range d.counters {
		if c := &d.counters[i]; c.dirty {
			g.trustedWaiters.Wake(c.cell.Key)
			g.otherWaiters.Wake(c.cell.Key)
		}
	}
	switch {
	case !d.result.Settled || first != success:
	case mayBeBlocked || d.awaitsLink:
		result, err := d.linkAndTrust(ctx)
		if err != nil && mayBeBlocked { // the store cannot tell whose name that is
			result = Result{Blocked: true, RetryAfter: outageWait}
		}
		result.Settled = true
		return result, nil
	default:
		d.shareTrust(ctx)
		d.result.Device = d.deviceCookie()
	}
	return d.result, nil
}

// settle is the step that gives an attempt's places back and counts its outcome.
func (d *decision) settle() {
	inFlight := d.isInFlight()
	for i := range d.counters {
		c := &d.counters[i]
		switch r := c.rule; {
		case inFlight:
			// These two kinds of rule count attempts that hold no place in them.
			c.affected = d.unreserve(c) || (r.role == roleSuspect || r.role == roleRepeat) && !d.isIgnoredBy(r)
		case r.byUser():
			// An attempt that was released in one rule must not lapse against its user
			// in another. Its places by address stay: on a Cluster, another settlement
			// of it may have stored the user's cells and be about to count in those.
			d.unreserve(c)
		}
	}
	if inFlight {
		d.countOutcome()
	}
	d.saveCounters()
}

// isInFlight reports whether the attempt has not been settled, lapsed or been released.
func (d *decision) isInFlight() bool {
	var found int64
	for i := range d.counters {
		c := &d.counters[i]
		found += flag(!c.rule.optional() && d.entry(c).IsReserved(d.id))
	}
	switch {
	case d.reservations == 0:
		return d.now < d.deadline
	case d.now < d.deadline && d.keyLayout == d.g.keyLayout:
		return found == d.reservations // any that is missing has been settled or released
	default:
		// The policy has changed, or the clock had stepped back in some entries.
		return found > 0
	}
}

// unreserve removes the attempt's reservation, and reports whether it was there.
func (d *decision) unreserve(c *counter) bool {
	found := d.entry(c).Unreserve(d.id)
	c.dirty = c.dirty || found
	return found
}

// countOutcome applies the outcome to the affected counters.
func (d *decision) countOutcome() {
	d.result.Settled = true
	switch d.outcome {
	case success:
		d.countSuccess()
	case failure, unknownUser:
		d.countFailure()
	case pending:
		d.report(d.event(EventLoginPending))
	case held:
		d.report(d.event(EventLoginHeld))
	case inconclusive:
		d.countInconclusive()
	case canceled:
		d.report(d.event(EventLoginCanceled))
	}
}

func (d *decision) countSuccess() {
	e := d.event(EventLoginSucceeded)
	e.Count = int(d.priorFailures)
	d.report(e)

	for i := range d.counters {
		switch c := &d.counters[i]; {
		case c.rule.role == roleRepeat && d.isRepeatIn(c):
			c.entry.DeleteFingerprint(d.secretFingerprint())
			c.dirty = true
		case c.affected && c.rule.clearedBySuccess && !c.entry.Idle():
			c.entry.Clear(c.rule.spelling(&d.client))
			c.dirty = true
		}
	}
	// A login that began before Forget may have used the old password.
	if d.accountCell == nil || d.account.Revoked != d.revoked {
		return
	}
	// In an outage no account can be learned, and a new name earns trust for itself.
	isNewName := d.identity.namesAccount() && !d.profile.Owner.Exists() && !d.onStandby
	if d.awaitsLink = isNewName || d.profile.Owner.Contradicts(&d.said); !d.awaitsLink && d.countSpelling() {
		d.earnTrust()
		d.accountCell.Optional = true
	}
}

// How many wrong secrets the repeat rule remembers for one user and address. Without
// a user its entry stands for a whole address, such as a CI runner with many tokens.
const fingerprintsPerUser, fingerprintsPerAddress = 3, 32

// rememberSecret returns the repeat rule's counter if that has seen the secret
// before, and otherwise has it remember the secret. This is decided now and not at
// Begin, so that of several attempts in flight with one secret, only the first counts.
func (d *decision) rememberSecret() (repeatedIn *counter) {
	remembered := fingerprintsPerAddress
	if d.hasUser() {
		remembered = fingerprintsPerUser
	}
	for i := range d.counters {
		switch c := &d.counters[i]; {
		case !c.affected || c.rule.role != roleRepeat:
		case d.isRepeatIn(c):
			return c
		default:
			d.entry(c).AddFingerprint(d.secretFingerprint(), remembered)
			c.dirty = true
		}
	}
	return nil
}

// countFailure counts a repeated secret in the repeat rule alone, and a new one in
// all the others.
func (d *decision) countFailure() {
	repeatedIn := d.rememberSecret()
	e := d.event(EventLoginFailed)
	e.Repeat, e.UnknownUser = repeatedIn != nil, d.outcome == unknownUser
	d.report(e)
	if e.Repeat {
		d.addFailure(repeatedIn)
		return
	}
	d.addFailures(anyRule)
}

// countInconclusive counts a new secret in the rules that a lapse would count in. If
// the lane has none, it must still not be free: it counts by user and address, or
// failing that by address.
func (d *decision) countInconclusive() {
	e := d.event(EventLoginInconclusive)
	e.Repeat = d.rememberSecret() != nil
	d.report(e)
	capsName := func(r *compiledRule) bool { return r.LapseFails }
	if !e.Repeat && !d.addFailures(capsName) && !d.addFailures((*compiledRule).byUser) {
		d.addFailures(anyRule)
	}
}

func anyRule(*compiledRule) bool { return true }

// addFailures counts a failure in the chosen rules but the repeat rule, and reports
// whether any of them is not in a dry run of its own.
func (d *decision) addFailures(chosen func(*compiledRule) bool) (counted bool) {
	for i := range d.counters {
		if c := &d.counters[i]; c.affected && c.rule.role != roleRepeat && chosen(c.rule) {
			d.addFailure(c)
			counted = counted || c.rule.mode != ruleDryRun
		}
	}
	return counted
}

func (d *decision) addFailure(c *counter) {
	c.dirty = true
	if locked := c.rule.Fail(d.entry(c), c.rule.spelling(&d.client)); !locked {
		return
	}
	e := c.lockEvent(d.event(EventLocked), d.now)
	d.report(e)
	if c.rule.role == roleRefuse && c.rule.mode == enforced {
		d.result.Locked = true
		d.result.RetryAfter = max(d.result.RetryAfter, e.Wait)
	}
}

// Record counts a failure that was seen elsewhere, with no attempt begun. If
// the store has no room for it, the error is a *[RefusedError].
func (guard *Guard) Record(ctx context.Context, login Login) (Result, error) {
	g := guard.live.Load()
	if err := g.checkLength(&login); err != nil {
		return Result{}, err
	}
	if g.exempt(&login) {
		return Result{Settled: true}, nil
	}
	d := g.newDecision(ctx)
	defer d.close()
	if err := d.addLogin(ctx, &login); err != nil {
		return Result{}, err
	}
	err := d.updateOrStandBy(ctx, func(d *decision) {
		d.lane, d.outcome = d.chooseLane(), failure
		for i := range d.counters {
			d.counters[i].affected = d.counters[i].rule.lanes&d.lane != 0
		}
		d.countOutcome()
		d.saveCounters()
	})
	if g.allowsDespite(err) {
		return Result{}, nil
	} else if err != nil {
		return Result{}, err
	}
	return d.result, nil
}
