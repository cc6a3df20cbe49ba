package slowdoor_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// wantAgreement calls Check and then Begin, and returns the status.
func wantAgreement(t *testing.T, g *slowdoor.Guard, login slowdoor.Login) slowdoor.Status {
	t.Helper()
	login.MaxWait = -1
	status, checkErr := g.Check(t.Context(), login)
	attempt, err := g.Begin(t.Context(), login)
	r := refusal(err)
	want := slowdoor.Status{Allowed: err == nil, Lane: status.Lane, Remaining: status.Remaining, Reason: r.Reason, Rule: r.Rule, RetryAfter: r.RetryAfter}
	if err == nil {
		want.Lane = attempt.Lane()
	}
	if r.Reason != "" {
		err = nil
	}
	if status != want || fmt.Sprint(checkErr) != fmt.Sprint(err) || status.Allowed && (status.Lane == "") != (status.Remaining == -1) {
		t.Errorf("Check says %+v, %v; Begin says %+v, %v", status, checkErr, want, err)
	}
	return status
}

func TestCheckAgreesWithBegin(t *testing.T) {
	outage := func(o slowdoor.Outage) func(*slowdoor.Config) {
		return func(c *slowdoor.Config) { c.Policy.OnOutage = o }
	}
	for setting, set := range map[string]func(*slowdoor.Config){
		"refuse":     outage(slowdoor.OutageRefuse),
		"allow":      outage(slowdoor.OutageAllow),
		"blocked":    func(c *slowdoor.Config) { c.Block = func(slowdoor.Login) time.Duration { return time.Hour } },
		"allow list": func(c *slowdoor.Config) { c.Allow = func(netip.Addr) bool { return true } },
		"disabled":   func(c *slowdoor.Config) { c.Disabled = true },
		"challenger": func(c *slowdoor.Config) { c.Challenger = yesChallenger{} },
		"dry rule":   func(c *slowdoor.Config) { c.Policy.Rule("user_ip").DryRun = true },
	} {
		for _, dryRun := range []bool{false, true} {
			t.Run(fmt.Sprint(setting, " dry=", dryRun), func(t *testing.T) {
				st := faulty.New(t)
				cfg := slowdoor.Config{Store: st.Store, Policy: slowdoor.DefaultPolicy(), DryRun: dryRun}
				set(&cfg)
				g := newGuard(t, cfg)
				for i := range 10 {
					must(g.Record(t.Context(), slowdoor.Login{User: "locked", IP: bot(i)}))
				}
				for _, fault := range []error{nil, slowdoor.ErrUnavailable, store.ErrContended} {
					st.Fail(fault)
					for _, login := range []slowdoor.Login{mara, {User: "locked"}, {IP: home}, {}} {
						for range 6 { // the last finds the others in flight
							if status := wantAgreement(t, g, login); dryRun && status.Reason != "" {
								t.Errorf("a dry run refuses: %+v", status)
							}
						}
					}
				}
			})
		}
	}
}

func TestAChallengeNamesARuleOnlyForItsLock(t *testing.T) {
	s, ctx, policy := newSite(t, 1, slowdoor.EventStuffingDetected), t.Context(), slowdoor.DefaultPolicy()
	policy.Rule("user").Free = 2
	g := s.guard()
	if err := g.Update(slowdoor.Config{
		Policy: policy, Challenger: yesChallenger{}, Signals: &slowdoor.Signals{Manual: true, Challenge: []slowdoor.EventKind{slowdoor.EventStuffingDetected}},
	}); err != nil {
		t.Fatal(err)
	}
	locked, busy, idle := mara, slowdoor.Login{User: "odo", IP: bot(1000)}, slowdoor.Login{IP: bot(1001)}
	want := func(login slowdoor.Login, rule string, wait time.Duration) {
		t.Helper()
		if got := wantAgreement(t, g, login); got.Reason != slowdoor.ReasonChallenge || got.Rule != rule || got.RetryAfter != wait {
			t.Errorf("%v: got %+v, want a challenge with rule %q and %v", login.IP, got, rule, wait)
		}
	}
	must(g.Record(ctx, locked))
	must(g.Record(ctx, locked))
	fill(t, g, busy, 2)
	want(locked, "user", time.Minute)

	for i := range 200 {
		s.try(slowdoor.Login{User: name(i), IP: bot(i)})
	}
	s.pass(10 * time.Second)
	want(locked, "user", 50*time.Second)
	want(busy, "", time.Minute)
	want(idle, "", time.Minute)
}
