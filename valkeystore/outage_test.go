//go:build unix

package valkeystore_test

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func withOutage(name string, choice slowdoor.Outage, store *slowdoor.Store) *slowdoor.Guard {
	policy := slowdoor.DefaultPolicy()
	policy.OnOutage = choice
	return must(slowdoor.New(slowdoor.Config{Name: name, Policy: policy, Store: store}))
}

func TestAGuardInAnOutage(t *testing.T) {
	server, ctx := valkeytest.Start(t, valkeytest.Valkey), t.Context()
	r := startReplica(t, server.URL(), slowdoor.Config{})
	owner := slowdoor.Login{User: "odo", IP: mara.IP}
	must(r.Trust(ctx, owner))
	r.guess(mara, 2)
	inFlight := must(r.Begin(ctx, mara))
	server.Kill()

	if result := must(inFlight.Fail(ctx)); !result.Settled {
		t.Error("an attempt from before the outage was not settled locally")
	}
	if admitted := r.guess(mara, 5); admitted != 2 {
		t.Errorf("%d guesses were admitted after the first three", admitted)
	}
	local := must(r.Begin(ctx, owner))
	if local.Lane() != slowdoor.LaneKnown {
		t.Errorf("the owner is in the %s lane", local.Lane())
	}

	if _, err := withOutage("strict", slowdoor.OutageRefuse, r.store).Begin(ctx, mara); reason(err) != slowdoor.ReasonUnavailable {
		t.Errorf("refuse gives %v", err)
	}
	if lax := (&replica{Guard: withOutage("lax", slowdoor.OutageAllow, r.store), t: t}); lax.guess(mara, 20) != 20 {
		t.Error("allow has refused")
	}
	trial := must(slowdoor.New(slowdoor.Config{Name: "trial", Policy: slowdoor.CodePolicy(), Store: r.store, DryRun: true}))
	if _, err := trial.Begin(ctx, mara); err != nil {
		t.Errorf("a dry run gives %v", err)
	}

	_, listErr := r.Entries(ctx, slowdoor.Query{})
	_, releaseErr := r.Release(ctx, mara)
	_, trustErr := r.Trust(ctx, mara)
	for _, err := range []error{listErr, releaseErr, trustErr, r.Forget(ctx, mara)} {
		if !errors.Is(err, slowdoor.ErrUnavailable) {
			t.Errorf("a call that must not fall back gives %v", err)
		}
	}

	server.Restart()
	r.await("store_recovered")
	if result := must(must(r.Resume(local.ID())).Succeed(ctx)); result.Device == "" {
		t.Errorf("an attempt from the outage settles with %+v", result)
	}
	if must(startReplica(t, server.URL(), slowdoor.Config{}).Check(ctx, mara)).Allowed {
		t.Error("the lock from the outage has not reached another replica")
	}
}

func TestLimitsInAnOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r, other := startReplica(t, server.URL(), slowdoor.Config{}), startReplica(t, server.URL(), slowdoor.Config{})
	local, strict, lax := r.limiter("local", "6/hour", ""), r.limiter("strict", "6/hour", slowdoor.OutageRefuse), r.limiter("lax", "1/hour", slowdoor.OutageAllow)
	take := func(limiters ...*slowdoor.Limiter) slowdoor.Reason {
		var charges []slowdoor.Charge
		for _, l := range limiters {
			charges = append(charges, slowdoor.Charge{Limiter: l, Key: "k", Cost: 1})
		}
		return must(slowdoor.TakeAll(t.Context(), charges...)).Reason
	}
	must(other.limiter("local", "6/hour", "").Take(t.Context(), "k", 3))
	take(local, lax)
	server.Kill()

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

func TestStartingWithoutTheServer(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Redis, "maxmemory 100mb", "appendonly yes")
	server.Kill()
	absent := startReplica(t, server.URL(), slowdoor.Config{})
	listener := must(net.Listen("tcp", server.Address)) // accepts, and never answers
	silent := startReplica(t, server.URL()+"?timeout=1s", slowdoor.Config{})
	for _, r := range []*replica{absent, silent} {
		if admitted := r.guess(mara, 10); admitted != 1 || !r.store.Health().Down {
			t.Errorf("%d guesses were admitted, and the health is %+v", admitted, r.store.Health())
		}
	}

	listener.Close()
	server.Restart()
	for _, r := range []*replica{absent, silent} {
		r.await("store_recovered")
		if events := r.events.String(); strings.Count(events, "\n") != 2 || !strings.HasPrefix(events, "store_failed") {
			t.Errorf("the events are\n%s", events)
		}
	}
	if admitted := absent.guess(mara, 3) + silent.guess(mara, 3); admitted != 3 {
		t.Errorf("together they admit %d more guesses", admitted)
	}
}

func TestWhatIsNoOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	var reported []slowdoor.Event
	limiter := must(slowdoor.NewLimiter(slowdoor.LimitConfig{
		Name: "a", Rate: must(slowdoor.ParseRate("5/hour")), Store: r.store, OnEvent: func(e slowdoor.Event) { reported = append(reported, e) },
	}))
	r.guess(mara, 2)
	must(limiter.Take(t.Context(), "k", 1))

	server.Do("SCRIPT", "FLUSH")
	r.guess(mara, 1)
	if failures, _ := r.counted("user"); failures != 3 || must(limiter.Take(t.Context(), "k", 1)).Remaining != 3 {
		t.Errorf("after SCRIPT FLUSH the count is %d", failures)
	}

	for _, key := range server.Keys() {
		server.Do("SET", key, "something else")
	}
	for range 2 {
		if _, err := limiter.Take(t.Context(), "k", 1); err == nil || errors.Is(err, slowdoor.ErrUnavailable) {
			t.Errorf("a damaged key gives %v", err)
		}
	}
	if len(reported) != 1 || reported[0].Kind != slowdoor.EventLimitFailed {
		t.Errorf("the limiter reported %+v", reported)
	}
	if _, err := r.Begin(t.Context(), mara); err == nil || reason(err) != "" {
		t.Errorf("a damaged cell gives %v", err)
	}
	r.wantNoOutage()
}

func TestAServerThatIsAllButFullStaysDown(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "appendonly yes")
	server.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(int(info(server, "used_memory"))+600_000))
	r := startReplica(t, server.URL(), slowdoor.Config{})
	webtest.Eventually(t, "some tries to recover", func() bool { return r.store.Health().Failures >= 3 })
	server.Do("CONFIG", "SET", "maxmemory", "100mb")
	r.await("store_recovered")
	if events := r.events.String(); strings.Count(events, "\n") != 2 || !strings.Contains(events, "OOM") {
		t.Errorf("the events are\n%s", events)
	}
}

func TestAWrongPasswordIsReportedOnceTheServerIsBack(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "requirepass right")
	server.Kill()
	r := startReplica(t, "valkey://:wrong@"+server.Address, slowdoor.Config{})
	server.Restart()
	r.await("the outage goes on (WRONGPASS")
}
