package slowdoor_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
)

const misplacedPassword = "Plum-Tractor-91!"

func mentionsPassword(text string) bool { return strings.Contains(strings.ToLower(text), "tractor") }

func TestAPasswordAsANameIsKeptNowhere(t *testing.T) {
	var events []slowdoor.Event
	clock, blocked := &fakeClock{}, false
	st := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock.now})
	defer st.Close()
	g := newGuard(t, slowdoor.Config{
		Store: st, Signals: &slowdoor.Signals{Manual: true}, OnEvent: func(e slowdoor.Event) { events = append(events, e) },
		Block: func(slowdoor.Login) time.Duration { return map[bool]time.Duration{true: time.Hour}[blocked] },
	})
	ctx, login := t.Context(), slowdoor.Login{User: misplacedPassword, IP: home, OddName: true}

	must(g.Begin(ctx, login)) // it lapses
	clock.advance(2 * time.Minute)
	must(must(g.Begin(ctx, login)).Cancel(ctx))
	must(g.Record(ctx, login))
	for i := range 12 {
		login.IP = bot(i)
		if attempt, err := g.Begin(ctx, login); err == nil {
			must(must(g.Resume(attempt.ID())).Fail(ctx))
		}
	}
	blocked = true
	if _, err := g.Begin(ctx, login); err == nil || g.Detect(ctx) != nil || g.Forget(ctx, login) != nil {
		t.Fatal("the login was not blocked, or a call failed")
	}

	for _, space := range []string{"login", "signals.login"} {
		if err := store.Of(st).Space(space, store.Bounds{MaxKeys: 1000}).Scan(ctx, func(_ int64, _ store.Key, value []byte) {
			if mentionsPassword(string(value)) {
				t.Errorf("the store has %q", value)
			}
		}); err != nil {
			t.Fatal(err)
		}
	}
	for _, query := range []slowdoor.Query{{User: misplacedPassword}, {Search: misplacedPassword}} {
		query.Rule = "user"
		if found := must(g.Entries(ctx, query)).Entries; len(found) != 1 || found[0].Identifier != events[0].User {
			t.Errorf("%+v finds %+v, want the lock on %s", query, found, events[0].User)
		}
	}
	if must(g.Release(ctx, slowdoor.Login{User: misplacedPassword})) == 0 {
		t.Error("a release by the exact name found nothing")
	}

	kinds := map[slowdoor.EventKind]bool{}
	for _, e := range events {
		kinds[e.Kind] = true
		if text := fmt.Sprintf("%+v %v", e, e.LogValue()); mentionsPassword(text) {
			t.Errorf("an event has it: %s", text)
		}
		if e.Kind == slowdoor.EventLocked && e.TypedUser() != misplacedPassword {
			t.Errorf("a notice would go to %q", e.TypedUser())
		}
	}
	if len(kinds) != 8 {
		t.Errorf("the test has seen only %v", kinds)
	}
}

func TestANameThatHasLoggedInIsShown(t *testing.T) {
	var last slowdoor.Event
	g := newGuard(t, slowdoor.Config{OnEvent: func(e slowdoor.Event) { last = e }})
	ctx := t.Context()
	want := func(login slowdoor.Login, shown bool) {
		t.Helper()
		must(must(g.Begin(ctx, login)).Fail(ctx))
		listed := must(g.Entries(ctx, slowdoor.Query{All: true, Rule: "user", User: login.User})).Entries[0].Identifier
		if last.User == login.User != shown || strings.EqualFold(listed, login.User) != shown {
			t.Errorf("%s is logged as %s and listed as %s", login.User, last.User, listed)
		}
	}
	want(slowdoor.Login{User: "McLeod77", IP: bot(1)}, false)
	if must(must(g.Begin(ctx, slowdoor.Login{User: "McLeod77", IP: home})).Succeed(ctx)); last.User != "McLeod77" {
		t.Errorf("the success is logged as %s", last.User)
	}
	want(slowdoor.Login{User: "McLeod77", IP: bot(2)}, true)
	want(slowdoor.Login{User: "McLeod78", IP: bot(3)}, false)
	want(slowdoor.Login{User: "McLeod79", IP: bot(4), Email: "mcleod@example.org"}, true)
}

func TestALimitHidesAKeyThatLooksSecret(t *testing.T) {
	var logged []string
	l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{
		Rate: slowdoor.Rate{Count: 1, Per: time.Hour}, OnEvent: func(e slowdoor.Event) { logged = append(logged, e.Key) },
	}))
	defer l.Close()
	for _, key := range []string{"Tractor91x", misplacedPassword, "tenant:acme"} {
		first, second := must(l.Take(t.Context(), key, 1)), must(l.Take(t.Context(), key, 1))
		if err := l.Reset(t.Context(), key); err != nil || !first.Allowed || second.Allowed || !must(l.Take(t.Context(), key, 1)).Allowed {
			t.Errorf("%s is not counted and reset as any other key (%v)", key, err)
		}
	}
	if mentionsPassword(fmt.Sprint(logged)) || len(logged) != 3 || logged[0] == logged[1] || logged[2] != "tenant:acme" {
		t.Errorf("the keys are logged as %q", logged)
	}
}

func TestALongNameIsTurnedAwayUnread(t *testing.T) {
	g := newGuard(t, slowdoor.Config{Block: func(l slowdoor.Login) time.Duration {
		if len(l.User)+len(l.Realm) > 1024 {
			t.Error("a long name was looked at")
		}
		return 0
	}})
	ctx, longest := t.Context(), strings.Repeat(" ", 1020)+"mara"
	must(g.Begin(ctx, slowdoor.Login{User: longest}))
	for _, login := range []slowdoor.Login{{User: " " + longest, IP: home}, {User: "mara", Realm: " " + longest}} {
		for call, err := range map[string]error{
			"Begin": errorOf(g.Begin(ctx, login)), "Check": errorOf(g.Check(ctx, login)),
			"Record": errorOf(g.Record(ctx, login)), "Trust": errorOf(g.Trust(ctx, login)),
		} {
			if !errors.Is(err, slowdoor.ErrIncomplete) {
				t.Errorf("%s returns %v", call, err)
			}
		}
	}
}
