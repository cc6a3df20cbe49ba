package replicatest

import (
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A Trouble is a way to break a server and to mend it.
type Trouble struct{ Begin, End func() }

func withOutage(name string, choice slowdoor.Outage, store *slowdoor.Store) *slowdoor.Guard {
	policy := slowdoor.DefaultPolicy()
	policy.OnOutage = choice
	return must(slowdoor.New(slowdoor.Config{Name: name, Policy: policy, Store: store}))
}

// botnet makes n guesses at mara, each from a subnet of its own, and returns how many were admitted.
func (r *Replica) botnet(n int) (admitted int) {
	for range n {
		i := bots.Add(1)
		admitted += r.Guess(slowdoor.Login{User: "mara", IP: netip.AddrFrom4([4]byte{20, byte(i >> 8), byte(i), 1})}, 1)
	}
	return admitted
}

var bots atomic.Int64

func (r *Replica) awaitRecoveries(n int) {
	r.T.Helper()
	webtest.Eventually(r.T, "a recovery", func() bool { return strings.Count(r.Events.String(), "store_recovered") >= n })
}

// CheckGuardsInAnOutage tries each on_outage, and the calls that never fall back.
func CheckGuardsInAnOutage(t *testing.T, open Open, trouble Trouble) {
	ctx := t.Context()
	r := Start(t, open, slowdoor.Config{})
	owner := slowdoor.Login{User: "odo", IP: Mara.IP}
	must(r.Trust(ctx, owner))
	r.Guess(Mara, 2)
	inFlight := must(r.Begin(ctx, Mara))
	trouble.Begin()

	if result := must(inFlight.Fail(ctx)); !result.Settled {
		t.Error("an attempt from before the outage was not settled locally")
	}
	if admitted := r.Guess(Mara, 5); admitted != 2 {
		t.Errorf("%d guesses were admitted after the first three", admitted)
	}
	local := must(r.Begin(ctx, owner))
	if local.Lane() != slowdoor.LaneKnown {
		t.Errorf("the owner is in the %s lane", local.Lane())
	}

	if _, err := withOutage("strict", slowdoor.OutageRefuse, r.Store).Begin(ctx, Mara); Reason(err) != slowdoor.ReasonUnavailable {
		t.Errorf("refuse gives %v", err)
	}
	if lax := (&Replica{Guard: withOutage("lax", slowdoor.OutageAllow, r.Store), T: t}); lax.Guess(Mara, 20) != 20 {
		t.Error("allow has refused")
	}
	trial := must(slowdoor.New(slowdoor.Config{Name: "trial", Policy: slowdoor.CodePolicy(), Store: r.Store, DryRun: true}))
	if _, err := trial.Begin(ctx, Mara); err != nil {
		t.Errorf("a dry run gives %v", err)
	}

	_, listErr := r.Entries(ctx, slowdoor.Query{})
	_, releaseErr := r.Release(ctx, Mara)
	_, trustErr := r.Trust(ctx, Mara)
	for _, err := range []error{listErr, releaseErr, trustErr, r.Forget(ctx, Mara)} {
		if !errors.Is(err, slowdoor.ErrUnavailable) {
			t.Errorf("a call that must not fall back gives %v", err)
		}
	}

	trouble.End()
	r.Await("store_recovered")
	if result := must(must(r.Resume(local.ID())).Succeed(ctx)); result.Device == "" {
		t.Errorf("an attempt from the outage settles with %+v", result)
	}
	if must(Start(t, open, slowdoor.Config{}).Check(ctx, Mara)).Allowed {
		t.Error("the lock from the outage has not reached another replica")
	}
}

// CheckLimitsInAnOutage tries each on_outage, alone and together.
func CheckLimitsInAnOutage(t *testing.T, open Open, trouble Trouble) {
	r, other := Start(t, open, slowdoor.Config{}), Start(t, open, slowdoor.Config{})
	local, strict, lax := r.Limiter("local", "6/hour", ""), r.Limiter("strict", "6/hour", slowdoor.OutageRefuse), r.Limiter("lax", "1/hour", slowdoor.OutageAllow)
	take := func(limiters ...*slowdoor.Limiter) slowdoor.Reason {
		var charges []slowdoor.Charge
		for _, l := range limiters {
			charges = append(charges, slowdoor.Charge{Limiter: l, Key: "k", Cost: 1})
		}
		return must(slowdoor.TakeAll(t.Context(), charges...)).Reason
	}
	must(other.Limiter("local", "6/hour", "").Take(t.Context(), "k", 3))
	take(local, lax)
	trouble.Begin()

	for i, step := range []struct{ got, want slowdoor.Reason }{
		{take(strict), slowdoor.ReasonUnavailable},
		{take(local, strict), slowdoor.ReasonUnavailable}, // and takes nothing from local
		{take(lax), ""},
		{take(lax, local), ""},
		{take(local), ""},
		{take(local), slowdoor.ReasonLimited},
	} {
		if step.got != step.want {
			t.Errorf("request %d: got %q, want %q", i, step.got, step.want)
		}
	}
	if err := local.Reset(t.Context(), "k"); !errors.Is(err, slowdoor.ErrUnavailable) {
		t.Errorf("Reset gives %v", err)
	}
}

// CheckOutagesRefillNothing spends a budget through one outage after another.
//
// Each further outage in a row takes twice as long to end, so there are only three here.
// The root package's tests have thousands.
func CheckOutagesRefillNothing(t *testing.T, open Open, trouble Trouble) {
	r := Start(t, open, slowdoor.Config{})
	limiter := r.Limiter("api", "10/day", "")
	var guesses, requests int
	for n := 1; n <= 3; n++ {
		trouble.Begin()
		guesses, requests = guesses+r.botnet(12), requests+Take(limiter, t, 12)
		trouble.End()
		r.awaitRecoveries(n)
		guesses, requests = guesses+r.botnet(1), requests+Take(limiter, t, 1)
	}
	other := Start(t, open, slowdoor.Config{})
	guesses, requests = guesses+other.botnet(12), requests+Take(other.Limiter("api", "10/day", ""), t, 12)
	if guesses != 10 || requests != 10 {
		t.Errorf("%d guesses and %d requests were admitted", guesses, requests)
	}
}

// CheckAFullServerIsObeyed is for a trouble in which the server can be read but takes no writes.
// The log has to name the cause.
func CheckAFullServerIsObeyed(t *testing.T, open Open, trouble Trouble, cause string) {
	ctx := t.Context()
	first, early := Start(t, open, slowdoor.Config{}), Start(t, open, slowdoor.Config{})
	revoked := must(first.Trust(ctx, slowdoor.Login{User: "mara"})).Device
	if err := first.Forget(ctx, Mara); err != nil {
		t.Fatal(err)
	}
	must(first.Trust(ctx, Mara))
	first.botnet(10)
	odo := slowdoor.Login{User: "odo", IP: netip.MustParseAddr("198.51.100.1")}
	first.Guess(odo, 3)
	Take(first.Limiter("api", "10/day", ""), t, 8)

	trouble.Begin()
	late := Start(t, open, slowdoor.Config{})
	for name, r := range map[string]*Replica{"early": early, "late": late} {
		owner, err := r.Begin(ctx, Mara)
		if err != nil || owner.Lane() != slowdoor.LaneKnown || !must(owner.Succeed(ctx)).Settled {
			t.Fatalf("%s: the known address gets %v", name, err)
		}
		if _, err := r.Begin(ctx, slowdoor.Login{User: "mara", IP: odo.IP, Device: revoked}); Reason(err) != slowdoor.ReasonLocked {
			t.Errorf("%s: a revoked token gets %v", name, err)
		}
		if locked, left, requests := r.botnet(5), r.Guess(odo, 5), Take(r.Limiter("api", "10/day", ""), t, 5); locked != 0 || left != 2 || requests != 2 {
			t.Errorf("%s: %d guesses pass the lock, and of two that were left it admits %d guesses and %d requests", name, locked, left, requests)
		}
		if err := r.Forget(ctx, Mara); !errors.Is(err, slowdoor.ErrUnavailable) || must(r.Entries(ctx, slowdoor.Query{})).Locked != 1 {
			t.Errorf("%s: Forget gives %v, or the list lacks the lock", name, err)
		}
		r.Await("takes no writes (" + cause)
	}

	trouble.End()
	early.Await("store_recovered")
	late.Await("store_recovered")
	if failures, _ := first.Counted("user"); failures != 10+3+2+2 {
		t.Errorf("the server has %d failures in the end", failures)
	}
}
