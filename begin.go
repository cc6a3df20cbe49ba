package slowdoor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// Begin asks whether a secret may be checked, and reserves a place for it. If
// it returns an attempt, check the secret and settle the attempt.
//
// A refusal is a *[RefusedError], and counts nothing. When only attempts in
// flight stand in the way, Begin waits for them, up to [Config.MaxWait] or
// until ctx ends. A login that no rule can count is [ErrIncomplete].
func (guard *Guard) Begin(ctx context.Context, login Login) (*Attempt, error) {
	g := guard.live.Load()
	if refusal := g.blocked(&login); refusal != nil {
		g.reportBlocked(&login, refusal.RetryAfter)
		if !g.cfg.DryRun {
			return nil, refusal
		}
		return &Attempt{g: g}, nil
	}
	if g.exempt(&login) {
		return &Attempt{g: g}, nil
	}
	d, err := g.approach(&login)
	if err != nil {
		return nil, err
	}
	defer d.free()
	g.watchCrowd(&d.client)

	d.id = rand.Uint64()
	maxWait := min(cmp.Or(login.MaxWait, g.cfg.MaxWait), longestWait)
	err = d.admitOrWait(ctx, maxWait)
	if err == nil && d.verdict.challenge && d.presentPass(ctx, login.ChallengePass) {
		err = d.admitOrWait(ctx, maxWait)
	}

	refusal := d.refusalFor(err)
	switch {
	case g.allowsDespite(err):
		return &Attempt{g: g}, nil
	case refusal != nil && g.cfg.DryRun:
		d.shadow, d.places = true, 0
		d.reportRefusal(refusal, true)
		return &Attempt{g: g, ticket: d.ticket}, nil
	case refusal != nil:
	case err != nil:
		return nil, err
	case !d.verdict.admits():
		refusal = d.refusal()
	default:
		// A demotion on trial has been reported when it began.
		if dry := &d.verdict.dry; dry.slot != nil && (dry.busy() || !dry.slot.rule.demote) {
			d.reportRefusal(dry.refusal(d.now), true)
		}
		return &Attempt{g: g, ticket: d.ticket}, nil
	}
	d.reportRefusal(refusal, false)
	return nil, refusal
}

// approach returns a decision with the cells of every lane that a login could be in.
func (g *engine) approach(login *Login) (*decision, error) {
	d := g.decideOn(login)
	d.addRules(d.possibleLanes())
	d.addAccount()
	if !d.hasLane(inStranger) {
		d.free()
		return nil, fmt.Errorf("%w, so no rule of the guard %s can count this attempt", ErrIncomplete, g.cfg.Name)
	}
	d.suspected = g.offersChallenges() && d.isSuspected()
	return d, nil
}

func (d *decision) admitOrWait(ctx context.Context, maxWait time.Duration) error {
	if err := d.tryAdmit(ctx); err != nil || maxWait <= 0 || !d.verdict.waits() {
		return err
	}
	return d.waitToAdmit(ctx, maxWait)
}

func (d *decision) tryAdmit(ctx context.Context) error {
	err := d.updateOrStandBy(ctx, (*decision).admit)
	if err != nil && d.lane&inTrusted != 0 && asFull(err) != nil {
		// A trusted client should never fare worse than a stranger.
		d.reportFull()
		d.reset()
		d.addRules(d.possibleLanes() &^ inTrusted)
		d.addAccount()
		return d.updateOrStandBy(ctx, (*decision).admit)
	}
	return err
}

// waitToAdmit redoes the whole decision until it is no longer busy, or time is up.
func (d *decision) waitToAdmit(ctx context.Context, maxWait time.Duration) (err error) {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	blocked := func() bool { return err == nil && d.verdict.waits() }

	for blocked() && waiting.Err() == nil {
		key := d.verdict.enforced.slot.cell.Key
		queued := d.g.waiters(d.lane).Wait(waiting, key, func() bool {
			err = d.tryAdmit(ctx)
			return !blocked() || d.verdict.enforced.slot.cell.Key != key
		})
		if !queued {
			return nil
		}
	}
	switch {
	case !blocked():
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		// Time is up, and this waiter may never have been first in its queue.
		return d.tryAdmit(ctx)
	}
}

func asFull(err error) *store.FullError {
	full, _ := errors.AsType[*store.FullError](err)
	return full
}

// refusalFor returns the refusal that a store's error amounts to, if any.
func (d *decision) refusalFor(err error) *RefusedError {
	switch full := asFull(err); {
	case full != nil:
		d.reportFull()
		return &RefusedError{Reason: ReasonFull, RetryAfter: wholeSeconds(min(full.Wait, longestFullWait))}
	case errors.Is(err, store.ErrContended):
		return &RefusedError{Reason: ReasonBusy, RetryAfter: time.Second}
	case errors.Is(err, ErrUnavailable):
		return &RefusedError{Reason: ReasonUnavailable, RetryAfter: outageWait}
	}
	return nil
}

// refuseIfFull makes a refusal of a lack of room, and returns any other error.
func (d *decision) refuseIfFull(err error) error {
	if asFull(err) != nil {
		return d.refusalFor(err)
	}
	return err
}

// Status is what [Guard.Check] found.
type Status struct {
	Allowed bool
	Lane    Lane

	// Remaining is how many failures in a row the client has left before a
	// rule of its lane locks or demotes it. It is -1 if nothing is counted.
	// It depends on what others do, so do not show it to the client.
	Remaining int

	// These describe the refusal, if the login is not allowed.
	Reason     Reason
	Rule       string
	RetryAfter time.Duration
}

// Check reports what the rules would say to a login now. It changes nothing and
// reserves nothing, so it is no substitute for [Guard.Begin].
func (guard *Guard) Check(ctx context.Context, login Login) (Status, error) {
	g := guard.live.Load()
	if refusal := g.blocked(&login); refusal != nil && !g.cfg.DryRun {
		return Status{Reason: refusal.Reason, RetryAfter: refusal.RetryAfter}, nil
	}
	if g.exempt(&login) {
		return Status{Allowed: true, Remaining: -1}, nil
	}
	d, err := g.approach(&login)
	if err != nil {
		return Status{}, err
	}
	defer d.free()
	err = d.updateOrStandBy(ctx, func(d *decision) {
		d.judge()
		d.remaining = d.placesLeft()
		d.events = d.events[:0] // lapses are reported when they are stored
	})
	refusal := d.refusalFor(err)
	switch {
	case g.allowsDespite(err):
		return Status{Allowed: true, Remaining: -1}, nil
	case refusal != nil:
	case err != nil:
		return Status{}, err
	case d.verdict.admits():
		return Status{Allowed: true, Lane: d.lane.first(), Remaining: d.remaining}, nil
	default:
		refusal = d.refusal()
	}
	return Status{Lane: d.lane.first(), Reason: refusal.Reason, Rule: refusal.Rule, RetryAfter: refusal.RetryAfter}, nil
}
