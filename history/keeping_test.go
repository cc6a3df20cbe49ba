package history_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/store"
)

const day = 24 * time.Hour

// busyDay leaves a record of every kind.
func (r replica) busyDay() {
	for _, kind := range []slowdoor.EventKind{"login_succeeded", "login_failed", "login_refused", "login_held", "locked", "spray_detected", "released", "store_failed"} {
		r.Observe(event(kind, "mara", home))
		r.Observe(event(kind, "odo", bot(1)))
	}
	r.fail("admin", bot(2), 3)
	r.flush()
}

func TestItWritesByItselfAndHardlyAtAllWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, store: slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: time.Now}), now: time.Now}
		defer w.store.Close()
		r, other := must(history.Open(history.Config{Store: w.store})), w.start(0)
		defer r.Close()
		r.Observe(failure("mara", home))
		time.Sleep(2*time.Second + time.Millisecond)
		if got := other.report(history.Query{}).Failures; got != 1 {
			t.Errorf("after two seconds, another replica sees %d failures", got)
		}

		writes, bytes, before := 0, 0, w.records()
		for range 3600 / 2 {
			time.Sleep(2 * time.Second)
			after := w.records()
			for key, value := range after {
				if before[key] != value {
					writes, bytes = writes+1, bytes+len(value)
				}
			}
			before = after
		}
		if writes != 60 || bytes > 2000 {
			t.Errorf("an idle hour makes %d writes of %d bytes in all", writes, bytes)
		}
	})
}

func TestOldDaysGo(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	r.busyDay()
	w.advance(29 * day)
	r.Observe(event(slowdoor.EventLoginSucceeded, "mara", bot(7)))
	if got := r.report(history.Query{}); got.Failures != 5 || len(r.attempts("odo")) == 0 {
		t.Errorf("after 29 days there are %d failures", got.Failures)
	}
	r.flush()
	w.advance(3 * day)
	r.flush()
	if got := r.report(history.Query{}); got.Failures != 0 || got.Successes != 1 || len(r.attempts("mara")) != 1 {
		t.Errorf("after 32 days there are %+v", got.Counts)
	}
	if stored := fmt.Sprint(w.records()); strings.Contains(stored, "odo") || strings.Contains(stored, string(home.AsSlice())) {
		t.Errorf("the store still has %q", stored)
	}
}

func TestAShorterTimeErasesWhatALongerOneKept(t *testing.T) {
	w := newWorld(t)
	r := w.start(0)
	r.busyDay()
	w.advance(10 * day)
	r.fail("ines", home, 1)
	check(r.SetKeep(7 * day))
	if got := r.report(history.Query{}); got.Failures != 1 || len(r.attempts("odo")) != 0 {
		t.Errorf("at once, there are %d failures", got.Failures)
	}
	w.advance(time.Hour)
	r.flush()
	if stored := fmt.Sprint(w.records()); strings.Contains(stored, "odo") || !strings.Contains(stored, "ines") {
		t.Errorf("an hour later the store has %q", stored)
	}
}

func TestOffKeepsNothing(t *testing.T) {
	for _, how := range []string{"while running", "at a start"} {
		w := newWorld(t)
		r := w.start(0)
		for range 3 {
			w.advance(day + time.Hour)
			r.busyDay()
		}
		r.fail("unwritten", home, 1)
		if how == "at a start" {
			check(r.Close())
			r = w.start(history.Off)
		}
		check(r.SetKeep(history.Off))
		r.busyDay()
		_, reportErr := r.Report(t.Context(), history.Query{})
		_, attemptsErr := r.Attempts(t.Context(), "", "", slowdoor.Login{User: "mara"})
		if left := w.records(); len(left) > 0 || !errors.Is(reportErr, history.ErrOff) || !errors.Is(attemptsErr, history.ErrOff) {
			t.Errorf("turned off %s, it answers %v and %v, and keeps %d records", how, reportErr, attemptsErr, len(left))
		}

		w.advance(time.Hour)
		check(r.SetKeep(0))
		r.fail("mara", home, 1)
		if got := r.report(history.Query{}); got.Failures != 1 || len(got.Gaps) != 1 || !got.Gaps[0].Until.Equal(w.now()) {
			t.Errorf("turned on again, it has %d failures and the gaps %v", got.Failures, got.Gaps)
		}
	}
}

func TestAnotherNameIsAnotherHistory(t *testing.T) {
	w := newWorld(t)
	w.start(0).busyDay()
	before := w.records()
	check(must(history.Open(history.Config{Store: w.store, Name: "other", Keep: history.Off, Now: w.now})).Close())
	if !maps.Equal(before, w.records()) {
		t.Error("turning one off has changed the other")
	}
}

func TestAPasswordInTheNameFieldIsNotKept(t *testing.T) {
	const password = "Plum-Tractor-91!"
	w := newWorld(t)
	r := w.start(0)
	g := r.guard()
	for i := range 30 {
		if attempt, err := g.Begin(t.Context(), slowdoor.Login{User: password, IP: bot(i), Secret: "Quince"}); err == nil {
			attempt.Fail(t.Context())
		}
	}
	check(g.Detect(t.Context()))
	must(g.Release(t.Context(), slowdoor.Login{User: password}))
	r.flush()
	if stored := strings.ToLower(fmt.Sprint(w.records())); strings.Contains(stored, "tractor") || strings.Contains(stored, "quince") || !strings.Contains(stored, "(hidden:") {
		t.Errorf("the store has %q", stored)
	}
	if len(r.attempts(password)) == 0 {
		t.Error("whoever knows the name cannot look it up")
	}
}

// The bounds are those in the package comment.
func TestTheWorstHourStaysWithinItsBounds(t *testing.T) {
	const perScope, journal, unknownNames = 8 << 10, 5 * (16<<10 + 400), 40_000_000
	w := newWorld(t)
	r := w.start(0)
	long := strings.Repeat("n", 250)
	for i := range 36_000 {
		ip := netip.AddrFrom16([16]byte{0x2a, 0xaa, 0xaa, byte(i), 0xbb, byte(i >> 8), 0xcc, 0xcc, 15: 1})
		for _, kind := range []slowdoor.EventKind{"login_failed", "login_refused", "locked", "spray_detected", "released", "store_failed"} {
			r.Observe(slowdoor.Event{Kind: kind, Guard: "login", Realm: long, User: fmt.Sprint(i, long), IP: ip, Evidence: long})
		}
		if w.advance(100 * time.Millisecond); i%600 == 0 {
			r.flush()
		}
	}
	r.flush()
	w.advance(time.Hour) // the counts of every five seconds go

	var shelves, rest int
	for _, value := range w.records() {
		if strings.Contains(value, "\x06failed") {
			shelves += len(value)
		} else {
			rest += len(value)
		}
	}
	t.Logf("names take %d bytes, and the rest %d", shelves, rest)
	if shelves > unknownNames || rest > 2*perScope+journal { // the hour's records, and the day's
		t.Error("that is too much")
	}
}

func TestDamagedAndNewerRecordsAreLeftOutAndSaidToBe(t *testing.T) {
	for name, spoil := range map[string]func(string) string{
		"cut":   func(v string) string { return v[:len(v)-1] },
		"noise": func(v string) string { return "\x01" + strings.Repeat("\xff", len(v)) },
		"newer": func(v string) string { return "\x02" + v[1:] },
	} {
		w := newWorld(t)
		first := w.start(0)
		first.busyDay()
		spoiled := map[store.Key]string{}
		for key, value := range w.records() {
			spoiled[key] = spoil(value)
			w.put(key, spoiled[key])
		}
		r := w.start(0)
		if got := r.report(history.Query{}); got.Unreadable == 0 || got.Failures != 0 || len(r.attempts("mara")) != 0 {
			t.Errorf("%s records give %+v", name, got)
		}
		r.busyDay()
		if got := r.report(history.Query{}); name != "newer" && (got.Unreadable != 0 || got.Failures != 5) {
			t.Errorf("%s records are not started afresh: %+v", name, got)
		}
		if name == "newer" && !maps.Equal(spoiled, w.records()) {
			t.Error("newer records have been changed")
		}
	}
}
