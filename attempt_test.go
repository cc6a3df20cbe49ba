package slowdoor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

type settlement = func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error)

var settlements = map[string]settlement{
	"Succeed":         (*slowdoor.Attempt).Succeed,
	"Fail":            (*slowdoor.Attempt).Fail,
	"FailUnknownUser": (*slowdoor.Attempt).FailUnknownUser,
	"Cancel":          (*slowdoor.Attempt).Cancel,
}

// held returns what the rule "user" holds, in failures and in attempts in flight.
func held(t *testing.T, g *slowdoor.Guard) (failures, inFlight int) {
	for _, e := range must(g.Entries(t.Context(), slowdoor.Query{All: true, Rule: "user"})).Entries {
		failures, inFlight = failures+e.Failures, inFlight+e.InFlight
	}
	return failures, inFlight
}

func TestASettlementThatFailedCanBeRepeatedButNotReplaced(t *testing.T) {
	for name, settle := range settlements {
		for _, replyIsLost := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " lost=", replyIsLost), func(t *testing.T) {
				ctx, st, isFailure := t.Context(), faulty.New(t), strings.HasPrefix(name, "Fail")
				g := newGuard(t, slowdoor.Config{Store: st.Store})
				a := must(g.Begin(ctx, mara))
				if st.Fail(slowdoor.ErrUnavailable); replyIsLost {
					st.LoseReplies()
				}
				if _, err := settle(a, ctx); !errors.Is(err, slowdoor.ErrUnavailable) {
					t.Fatalf("in the outage: %v", err)
				}
				st.Fail(nil)

				for otherName, other := range settlements {
					if otherName[:4] != name[:4] && must(other(a, ctx)).Settled {
						t.Errorf("%s has replaced it", otherName)
					}
				}
				result := must(settle(a, ctx))
				if result.Settled == replyIsLost || (result.Device != "") != (name == "Succeed" && !replyIsLost) {
					t.Errorf("the second call gives %+v", result)
				}
				if must(settle(a, ctx)).Settled {
					t.Error("a third call has settled it again")
				}
				if failures, inFlight := held(t, g); inFlight != 0 || failures > 1 || (failures == 1) != isFailure {
					t.Errorf("the rule holds %d failures and %d attempts", failures, inFlight)
				}
			})
		}
	}
}

func TestADeferredFailRepeatsAFailedFailUnknownUser(t *testing.T) {
	var last slowdoor.Event
	st := faulty.New(t)
	a := fill(t, newGuard(t, slowdoor.Config{Store: st.Store, OnEvent: func(e slowdoor.Event) { last = e }}), mara, 1)
	st.Fail(slowdoor.ErrUnavailable)
	_, err := a.FailUnknownUser(t.Context())
	if st.Fail(nil); err == nil || !must(a.Fail(t.Context())).Settled || !last.UnknownUser {
		t.Errorf("after %v, the last event is %+v", err, last)
	}
}

func TestConcurrentSettlementsCountOnce(t *testing.T) {
	ctx, st := t.Context(), faulty.New(t)
	g := newGuard(t, slowdoor.Config{Store: st.Store})
	for range 100 {
		a := must(g.Begin(ctx, mara))
		st.Fail(slowdoor.ErrUnavailable)
		if _, err := a.Cancel(ctx); err == nil {
			t.Fatal("settled in an outage")
		}
		var settled atomic.Int64
		var wg sync.WaitGroup
		wg.Go(func() { st.Fail(nil) })
		try := func(settle settlement) {
			if result, _ := settle(a, ctx); result.Settled {
				settled.Add(1)
			}
		}
		for _, settle := range settlements {
			wg.Go(func() { try(settle) })
			wg.Go(func() { try(settle) })
		}
		wg.Wait()
		try(settlements["Cancel"])
		if failures, inFlight := held(t, g); settled.Load() != 1 || failures+inFlight != 0 {
			t.Fatalf("settled %d times, leaving %d failures and %d attempts", settled.Load(), failures, inFlight)
		}
	}
}

func TestNoInternalErrorEscapes(t *testing.T) {
	for _, fault := range []error{store.ErrContended, &store.FullError{Wait: 1500}} {
		ctx, st, policy := t.Context(), faulty.New(t), slowdoor.DefaultPolicy()
		policy.OnOutage = slowdoor.OutageAllow // which neither fault is a reason for
		g := newGuard(t, slowdoor.Config{Store: st.Store, Policy: policy, Signals: &slowdoor.Signals{Manual: true}, Confirm: slowdoor.ConfirmWaves})
		attempt, token := fill(t, g, mara, 1), must(g.UnlockToken(ctx, mara))
		odo := slowdoor.Login{User: "odo", IP: bot(1)}
		held, toHold := must(fill(t, g, odo, 1).Hold(ctx)), fill(t, g, odo, 1)
		entry := must(g.Entries(ctx, slowdoor.Query{All: true})).Entries[0]

		st.Fail(fault)
		for call, err := range map[string]error{
			"Succeed":       errorOf(attempt.Succeed(ctx)),
			"Record":        errorOf(g.Record(ctx, mara)),
			"Trust":         errorOf(g.Trust(ctx, mara)),
			"Forget":        g.Forget(ctx, mara),
			"UnlockToken":   errorOf(g.UnlockToken(ctx, mara)),
			"Unlock":        errorOf(g.Unlock(ctx, token, mara)),
			"Release":       errorOf(g.Release(ctx, mara)),
			"ReleaseAll":    errorOf(g.ReleaseAll(ctx)),
			"ReleaseEntry":  g.ReleaseEntry(ctx, entry.ID),
			"Needs":         errorOf(toHold.NeedsConfirmation(ctx)),
			"Hold":          errorOf(toHold.Hold(ctx)),
			"HeldLogin":     errorOf(g.HeldLogin(ctx, held.Token)),
			"Confirm":       g.Confirm(ctx, held.Token),
			"Withdraw":      g.Withdraw(ctx, held),
			"Claim":         errorOf(g.Claim(ctx, held.Waiting, held.Code, odo)),
			"Detect":        g.Detect(ctx),
			"ActiveSignals": errorOf(g.ActiveSignals(ctx)),
		} {
			public := refusal(err) == slowdoor.RefusedError{Reason: slowdoor.ReasonFull, RetryAfter: 2 * time.Second}
			if errors.Is(fault, store.ErrContended) {
				public = errors.Is(err, slowdoor.ErrUnavailable)
			}
			if !public || errors.Is(err, fault) {
				t.Errorf("when %v, %s returns %v", fault, call, err)
			}
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }
