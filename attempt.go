package slowdoor

import (
	"context"
	"sync/atomic"
	"time"
)

// An Attempt is an admitted login whose outcome the guard is waiting for.
//
// Settle it with Succeed, Fail or Cancel. Only the first of those has any
// effect, so it is safe to defer Fail. They work after ctx has ended, since a
// client that hangs up has still had its guess. An attempt left unsettled for
// [Guard.LapseAfter] lapses, which counts against the user but not the address.
type Attempt struct {
	g *engine
	ticket
	settled atomic.Bool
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
}

// Lane returns the attempt's lane, or "" if it passes uncounted.
func (a *Attempt) Lane() Lane { return a.lane.first() }

// Succeed reports that the secret was right, and proves that the client is the
// named user. The address becomes known and the client gets a device token. If
// a second factor is still to come, call Cancel instead.
func (a *Attempt) Succeed(ctx context.Context) (Result, error) { return a.settle(ctx, success) }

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

func (a *Attempt) settle(ctx context.Context, o outcome) (Result, error) {
	if a.settled.Swap(true) {
		return Result{}, nil
	}
	if a.lane == 0 {
		return Result{Settled: true}, nil
	}
	d := a.g.decide(&a.ticket)
	defer d.free()
	d.outcome = o
	d.addRules(a.lane)
	if o == success {
		d.addAccount()
	}
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	if err := d.updateOrStandBy(ctx, (*decision).settle); a.g.allowsDespite(err) {
		return Result{}, nil
	} else if err != nil {
		return Result{}, err
	}
	for i := range d.slots {
		if s := &d.slots[i]; s.dirty {
			a.g.trustedWaiters.Wake(s.cell.Key)
			a.g.otherWaiters.Wake(s.cell.Key)
		}
	}
	d.result.Device = d.deviceCookie()
	return d.result, nil
}

// Record counts a failure that was seen elsewhere, with no attempt begun. If
// the store has no room for it, the error is a *[RefusedError].
func (guard *Guard) Record(ctx context.Context, login Login) (Result, error) {
	g := guard.live.Load()
	if g.exempt(&login) {
		return Result{Settled: true}, nil
	}
	d, err := g.approach(&login)
	if err != nil {
		return Result{}, err
	}
	defer d.free()
	d.outcome = failure
	err = d.updateOrStandBy(ctx, (*decision).record)
	if g.allowsDespite(err) {
		return Result{}, nil
	}
	if err != nil {
		return Result{}, d.refuseIfFull(err)
	}
	return d.result, nil
}
