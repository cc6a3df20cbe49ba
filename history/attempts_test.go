package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

func own(attempts []history.Attempt) (outcomes []history.Outcome) {
	for _, a := range attempts {
		if a.Own {
			outcomes = append(outcomes, a.Outcome)
		}
	}
	return outcomes
}

func TestAttemptsAreTheSameBeforeAndAfterTheyAreWritten(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	g := r.guard()
	must(must(g.Begin(t.Context(), slowdoor.Login{User: "mara", IP: home, Site: "wiki"})).Succeed(t.Context()))
	for i := range 7 {
		w.advance(time.Second)
		if attempt, err := g.Begin(t.Context(), slowdoor.Login{User: "Mara", IP: bot(1)}); err == nil {
			attempt.Fail(t.Context())
		}
		if i == 1 {
			r.flush()
		}
	}
	want := []history.Attempt{
		{Time: evening.Add(7 * time.Second), Count: 2, Outcome: history.Refused, IP: bot(1), Lane: "suspect", Spelling: "Mara", Reason: "locked", Rule: "user_ip"},
		{Time: evening.Add(5 * time.Second), Count: 2, Outcome: history.Failed, IP: bot(1), Lane: "suspect", Spelling: "Mara"},
		{Time: evening.Add(3 * time.Second), Count: 3, Outcome: history.Failed, IP: bot(1), Lane: "stranger", Spelling: "Mara"},
		{Time: evening, Count: 1, Outcome: history.Succeeded, IP: home, Lane: "stranger", Site: "wiki", Spelling: "mara", Own: true},
	}
	before := r.attempts("MARA")
	check(r.Close())
	for _, got := range [][]history.Attempt{before, w.start(0).attempts("mara")} {
		if diff := cmp.Diff(want, got, addresses); diff != "" {
			t.Error(diff)
		}
	}
	for _, other := range [][3]string{{"staff", "", ""}, {"", "otp", ""}, {"", "", "acme"}} {
		if got := must(r.Attempts(t.Context(), other[0], other[1], slowdoor.Login{Realm: other[2], User: "mara"})); got != nil {
			t.Errorf("the mara of %q has %v", other, got)
		}
	}
}

func TestNoFloodPushesOutTheOwnersAttempts(t *testing.T) {
	w := newWorld(t)
	known := func(e slowdoor.Event) slowdoor.Event {
		w.advance(time.Millisecond)
		e.KnownUser = true
		return e
	}
	r := w.start(0)
	r.Observe(known(event(slowdoor.EventLoginHeld, "mara", home)))
	check(r.Close())

	r = w.start(0) // which has to learn her address from the store
	for i := range 60_000 {
		r.Observe(known(failure("mara", bot(i))))
		r.fail(fmt.Sprint("decoy", i), bot(i), 1)
		switch {
		case i == 30_500:
			r.Observe(known(event(slowdoor.EventLoginRefused, "mara", home)))
		case i%1000 == 0:
			r.flush()
		}
	}
	got := r.attempts("mara")
	if !slices.Equal(own(got), []history.Outcome{history.Refused, history.Held}) || len(got) != 18 || got[0].IP != bot(59_999) {
		t.Errorf("after a botnet, mara has %v", got)
	}

	// Nor do a guesser at her own address, and an account with a name like hers.
	for i := range 500 {
		r.Observe(known(failure("mara"+strings.Repeat(" ", i%50), home)))
		r.Observe(known(event(slowdoor.EventLoginSucceeded, "mára", bot(i))))
	}
	if got := r.attempts("mara"); !slices.Contains(own(got), history.Held) || len(got) > 32 {
		t.Errorf("after her neighbours, mara has %v", got)
	}
}

func TestANameThatNeverLoggedInShowsWhileItIsTried(t *testing.T) {
	r := newWorld(t).start(0)
	for i := range 20_000 {
		if r.fail(fmt.Sprint("decoy", i), bot(i), 1); i%20 == 0 {
			r.fail("admin", home, 1)
		}
	}
	if got := r.attempts("admin"); len(got) != 1 || got[0].Count < 950 {
		t.Errorf("admin has %v", got)
	}
}

func TestAGuardWithExactNamesKeepsThemApart(t *testing.T) {
	r := newWorld(t).start(0)
	r.Describe(slowdoor.Config{ExactNames: true, Policy: &slowdoor.Policy{SubnetPrefixV4: 16}})
	r.fail("mara", home, 2)
	r.fail("Mara", home, 1)
	got := r.report(history.Query{})
	if text := leaders(got.Targets) + "; " + leaders(got.Subnets); text != "mara 2, Mara 1; 198.51.0.0/16 3" || len(r.attempts("Mara")) != 1 {
		t.Errorf("the lists have %s, and Mara has %v", text, r.attempts("Mara"))
	}
}
