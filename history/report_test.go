package history_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

var addresses = cmpopts.EquateComparable(netip.Addr{})

func leaders(list []history.Leader) string {
	var words []string
	for _, l := range list {
		words = append(words, fmt.Sprint(l.Name, " ", l.Count))
	}
	return strings.Join(words, ", ")
}

func kinds(s history.Section) (all []slowdoor.EventKind) {
	for _, e := range s.Entries {
		all = append(all, e.Kind)
	}
	return all
}

func TestANightIsToldAfterACrash(t *testing.T) {
	w := newWorld(t)
	first := w.start(0)
	g := first.guard()
	must(must(g.Begin(t.Context(), slowdoor.Login{User: "mara", IP: home})).Succeed(t.Context()))
	check(g.Detect(t.Context()))
	w.advance(3 * time.Hour)
	for i := range 40 {
		if attempt, err := g.Begin(t.Context(), slowdoor.Login{User: []string{"mara", "Mara"}[i%2], IP: bot(i % 20)}); err == nil {
			attempt.Fail(t.Context())
		}
	}
	check(g.Detect(t.Context()))
	must(g.Release(t.Context(), slowdoor.Login{User: "mara"}))
	first.flush()
	first.fail("never written", home, 1)
	first.Crash()

	w.advance(2 * time.Hour)
	second := w.start(0)
	w.advance(4 * time.Hour)
	r := second.report(history.Query{Since: evening})
	if r.Counts != (history.Counts{Successes: 1, Failures: 10, Refusals: 30}) {
		t.Errorf("the counts are %+v", r.Counts)
	}
	if diff := cmp.Diff([]history.Gap{{evening.Add(3 * time.Hour), evening.Add(5 * time.Hour)}}, r.Gaps); diff != "" {
		t.Error(diff)
	}
	if got := leaders(r.Targets) + "; " + leaders(r.Subnets) + "; " + leaders(r.RefusedUsers); got != "mara 40; 10.0.0.0/24 40; mara 30" || !r.RefusedUsers[0].KnownUser {
		t.Errorf("the lists have %s", got)
	}
	got := slices.Concat(kinds(r.Signals), kinds(r.Locks), kinds(r.Changes), kinds(r.Services))
	if diff := cmp.Diff([]slowdoor.EventKind{"account_attacked", "locked", "released", "started", "started"}, got); diff != "" {
		t.Error(diff)
	}
	if lock := r.Locks.Entries[0]; lock.Rule != "user" || lock.IP.IsValid() || lock.Wait != time.Minute {
		t.Errorf("the lock on the name is %+v", lock)
	}
}

// Whatever the replicas, the flushes and the span, a report has exactly the attempts in it.
func TestCountsAreExact(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t)
		defer w.store.Close()
		replicas := []replica{w.start(0), w.start(0)}
		var times []time.Time
		for range rapid.IntRange(1, 15).Draw(rt, "events") {
			w.advance(rapid.SampledFrom([]time.Duration{0, 3 * time.Second, 59 * time.Second, 17 * time.Minute, time.Hour, 13 * time.Hour}).Draw(rt, "pause"))
			r := replicas[rapid.IntRange(0, 1).Draw(rt, "replica")]
			r.fail("mara", home, 1)
			if times = append(times, w.now()); rapid.Bool().Draw(rt, "flush") {
				r.flush()
			}
		}
		replicas[1].flush()

		span := int64(w.now().Sub(evening) / time.Minute)
		from := rapid.Int64Range(0, span).Draw(rt, "from")
		q := history.Query{Since: evening.Add(time.Duration(from) * time.Minute), Skip: history.AllButCounts}
		q.Until = q.Since.Add(time.Duration(rapid.Int64Range(1, span+60).Draw(rt, "length")) * time.Minute)
		q.Step = rapid.SampledFrom([]time.Duration{5 * time.Second, 30 * time.Minute, time.Hour, 3 * time.Hour}).Draw(rt, "step")
		if q.Step < time.Minute {
			q.Since, q.Until = w.now().Add(-10*time.Minute).Truncate(q.Step), w.now().Add(time.Hour)
		}
		r := replicas[0].report(q)
		want := make([]history.Counts, len(r.Series))
		for _, at := range times {
			if !at.Before(q.Since) && at.Before(q.Until) {
				want[at.Sub(q.Since)/q.Step].Failures++
			}
		}
		if diff := cmp.Diff(want, r.Series); diff != "" {
			rt.Error(diff)
		}
	})
}

func TestScopes(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	for _, s := range []history.Scope{{"", "login", ""}, {"staff", "login", "wiki"}, {"staff", "login", "shop"}, {"staff", "otp", "shop"}} {
		r.Observe(slowdoor.Event{Kind: slowdoor.EventLoginFailed, Users: s.Users, Guard: s.Guard, Site: s.Site, User: "mara", IP: home})
	}
	r.Observe(slowdoor.Event{Kind: slowdoor.EventStuffingDetected, Users: "staff", Guard: "login"})
	r.Note(t.Context(), history.Entry{Kind: history.Blocked, Scope: history.Everything, Source: "192.0.2.0/24"})
	for scope, want := range map[history.Scope]string{
		history.Everything:             "4 failures, 1 signal, 1 change: mara 3, mara 1",
		{"staff", history.Any, "shop"}: "2 failures, 1 signal, 1 change: mara 2",
		{"staff", "otp", history.Any}:  "1 failures, 0 signal, 1 change: mara 1",
		{"", "login", ""}:              "1 failures, 0 signal, 1 change: mara 1",
	} {
		got := r.report(history.Query{Scope: &scope})
		if text := fmt.Sprintf("%d failures, %d signal, %d change: %s", got.Failures, len(got.Signals.Entries), len(got.Changes.Entries), leaders(got.Targets)); text != want {
			t.Errorf("%v has %s", scope, text)
		}
	}
}

func TestAFloodHidesNoSteadySourceAndNoAccount(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	refusal := event(slowdoor.EventLoginRefused, "ines", home)
	refusal.KnownUser = true
	for i := range 100_000 {
		r.Observe(event(slowdoor.EventLoginRefused, fmt.Sprint("decoy", i/5), bot(i<<4)))
		if i%200 == 0 {
			r.fail([]string{"mara", "MÁ RA"}[i/200%2], netip.MustParseAddr(fmt.Sprint("2001:db8::", i/200)), 1)
			r.report(history.Query{Since: evening, Skip: history.AllButCounts}) // which drains, as a flush does
		}
	}
	r.Observe(refusal)
	got := r.report(history.Query{})
	if top := got.Sources[0]; top.Name != "2001:db8::/64" || top.Count < 300 || top.Count > 500 {
		t.Errorf("the sources are %s", leaders(got.Sources))
	}
	if top := got.Targets[0]; top.Count < 300 || top.Count > 500 {
		t.Errorf("the targets are %s", leaders(got.Targets))
	}
	if got.RefusedUsers[0].Name != "ines" || got.Refusals != 100_001 {
		t.Errorf("%d were refused: %s", got.Refusals, leaders(got.RefusedUsers))
	}
}

func TestAFloodOfLocksPushesNothingElseOutOfTheJournal(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	for i := range 20_000 {
		r.Observe(event(slowdoor.EventLocked, fmt.Sprint("decoy", i), bot(i)))
		r.Observe(event(slowdoor.EventSprayDetected, "", bot(i)))
		if i == 10_000 {
			r.Observe(slowdoor.Event{Kind: slowdoor.EventLocked, Guard: "login", User: "mara", KnownUser: true})
			r.Observe(slowdoor.Event{Kind: slowdoor.EventLocked, Guard: "login", Site: "wiki", User: "odo"})
			r.Observe(event(slowdoor.EventStuffingDetected, "", netip.Addr{}))
			r.Observe(event(slowdoor.EventReleased, "ines", home))
		}
		if w.advance(time.Millisecond); i%3000 == 0 {
			r.flush()
		}
	}
	r.flush()
	got := w.start(0).report(history.Query{Limit: 5})
	for _, user := range []string{"mara", "odo"} {
		if !slices.ContainsFunc(got.Locks.Entries, func(e history.Entry) bool { return e.User == user }) {
			t.Errorf("the lock on %s is not among %v", user, got.Locks.Entries)
		}
	}
	if !slices.Contains(kinds(got.Signals), slowdoor.EventStuffingDetected) || len(got.Changes.Entries) != 1 {
		t.Errorf("the signals are %v, and the changes %v", kinds(got.Signals), kinds(got.Changes))
	}
	if l := got.Locks; l.Total != 20_002 || l.LeftOut != 20_002-200 || len(l.Entries) != 5 {
		t.Errorf("%d of %d locks are shown, and %d left out", len(l.Entries), l.Total, l.LeftOut)
	}
}

func TestAQueryThatMakesNoSenseIsRefused(t *testing.T) {
	r := newWorld(t).start(0)
	for _, q := range []history.Query{
		{Since: evening.Add(time.Hour)}, {Since: evening, Until: evening.Add(-time.Hour)}, {Until: evening.AddDate(0, 0, -31)},
		{Step: time.Second}, {Step: -time.Hour}, {Step: time.Minute},
	} {
		if _, err := r.Report(t.Context(), q); !errors.Is(err, history.ErrQuery) {
			t.Errorf("%+v gets %v", q, err)
		}
	}
}

func TestAHundredSitesForAWeek(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	for range 7 * 4 {
		for site := range 100 {
			r.Observe(slowdoor.Event{Kind: slowdoor.EventLoginFailed, Guard: "login", Site: fmt.Sprint("site", site), User: "mara", IP: home})
		}
		w.advance(6 * time.Hour)
		r.flush()
	}
	if got := r.report(history.Query{}); got.Failures != 2800 || len(got.Scopes) != 100 || leaders(got.Sources) != "198.51.100.1 2800" {
		t.Errorf("%d sites have %d failures, from %s", len(got.Scopes), got.Failures, leaders(got.Sources))
	}
}
