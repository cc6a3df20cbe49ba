package slowdoor_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// onOneStore returns a guard for each config, all with one name, store and secret.
func onOneStore(t *testing.T, configs ...slowdoor.Config) (guards []*slowdoor.Guard) {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: new(fakeClock).now})
	t.Cleanup(func() { store.Close() })
	for _, cfg := range configs {
		cfg.Store, cfg.Secrets = store, []string{strings.Repeat("s", 32)}
		guards = append(guards, newGuard(t, cfg))
	}
	return guards
}

func TestSetsOfUsersShareNothingThatIsAUsers(t *testing.T) {
	ctx := t.Context()
	guards := onOneStore(t, slowdoor.Config{Users: "blog"}, slowdoor.Config{Users: "git"}, slowdoor.Config{})
	blog := guards[0]
	attempt := must(blog.Begin(ctx, mara))
	id, link := attempt.ID(), must(blog.UnlockToken(ctx, mara))
	device := must(attempt.Succeed(ctx)).Device
	for i := range 10 {
		must(blog.Record(ctx, slowdoor.Login{User: "mara", IP: bot(i)}))
	}
	if must(blog.Check(ctx, slowdoor.Login{User: "mara", IP: bot(99)})).Allowed {
		t.Fatal("the blog's mara is not locked")
	}

	for _, other := range guards[1:] {
		// A tenant that is named like the set is not the set.
		for _, realm := range []string{"", "blog"} {
			got := must(other.Check(ctx, slowdoor.Login{Realm: realm, User: "mara", IP: home, Device: device}))
			if !got.Allowed || got.Lane != slowdoor.LaneStranger || got.Remaining != 5 {
				t.Errorf("another mara gets %+v", got)
			}
		}
		if _, err := other.Resume(id); !errors.Is(err, slowdoor.ErrNotFound) {
			t.Errorf("the blog's attempt is resumed elsewhere, with %v", err)
		}
		if _, err := other.Unlock(ctx, link, slowdoor.Login{}); !errors.Is(err, slowdoor.ErrNotFound) {
			t.Errorf("the blog's link is taken elsewhere, with %v", err)
		}
		if page := must(other.Entries(ctx, slowdoor.Query{All: true, Search: "mara"})); len(page.Entries) > 0 {
			t.Errorf("the blog's entries are listed elsewhere: %+v", page.Entries)
		}
		must(other.ReleaseAll(ctx))
	}
	if must(blog.Check(ctx, slowdoor.Login{User: "mara", IP: bot(99)})).Allowed {
		t.Error("clearing the others has released the blog's mara")
	}
}

func TestAnAddressCountsForAllUsersUnlessThatWouldBeUnsafe(t *testing.T) {
	cleared := slowdoor.DefaultPolicy()
	cleared.Rule("ip").ClearedBySuccess = true
	for name, c := range map[string]struct {
		sprayed   slowdoor.Config
		wantCount bool
	}{
		"an ordinary guard":                 {slowdoor.Config{Users: "blog"}, true},
		"a dry run":                         {slowdoor.Config{Users: "blog", DryRun: true}, false},
		"a rule that any success can clear": {slowdoor.Config{Users: "blog", Policy: cleared}, false},
	} {
		guards := onOneStore(t, c.sprayed, slowdoor.Config{Users: "git"}, slowdoor.Config{})
		for i := range 20 {
			must(guards[0].Record(t.Context(), slowdoor.Login{User: strconv.Itoa(i), IP: home}))
		}
		for _, other := range guards[1:] {
			if got := must(other.Check(t.Context(), mara)); (got.Rule == "ip") != c.wantCount {
				t.Errorf("after spraying %s, the address gets %+v elsewhere", name, got)
			}
		}
	}
}

func TestAWaveStaysWithItsUsers(t *testing.T) {
	signals := &slowdoor.Signals{Manual: true}
	guards := onOneStore(t, slowdoor.Config{Users: "pam", Signals: signals}, slowdoor.Config{Signals: signals})
	for i := range 100 {
		must(guards[0].Record(t.Context(), slowdoor.Login{User: strconv.Itoa(i), IP: bot(i)}))
	}
	for i, want := range []int{1, 0} {
		if err := guards[i].Detect(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := must(guards[i].ActiveSignals(t.Context())); len(got) != want || want > 0 && got[0].Users != "pam" {
			t.Errorf("guard %d has the signals %+v", i, got)
		}
	}
}

func TestEverySetOfUsersHandsOverWhatItCountedInAnOutage(t *testing.T) {
	f := newFleet(t)
	f.config.Users = "blog"
	here, there := f.start(faulty.Up), f.start(faulty.Up)
	newGuard(t, slowdoor.Config{Users: "git", Store: here.store, Secrets: f.config.Secrets}) // the last to open the space

	here.guess(f.stranger, 1)
	here.link.Set(faulty.Down)
	here.guess(f.stranger, 4)
	there.guess(f.stranger, 3)
	here.link.Set(faulty.Up)
	here.link.HandOver()
	if left := there.guess(f.stranger, 10); left != 2 {
		t.Errorf("after 8 guesses, %d more are admitted", left)
	}
}

// The fixture has an attempt of mara's in flight, at the site mail with the users staff. She
// had failed nine times, and her device and 192.0.2.7 were known.
func TestAnAttemptIDOfVersion3SettlesAtItsSite(t *testing.T) {
	var events []slowdoor.Event
	g, tokens := fromFixture(t, "ticket-v3.txt", slowdoor.Config{Users: "staff", OnEvent: func(e slowdoor.Event) { events = append(events, e) }})
	if !must(must(g.Resume(tokens["attempt"])).Fail(t.Context())).Locked || events[0].Site != "mail" || events[0].Users != "staff" {
		t.Errorf("the tenth failure has not locked, or its events are %+v", events)
	}
	for lane, login := range map[slowdoor.Lane]slowdoor.Login{slowdoor.LaneDevice: {User: "mara", Device: tokens["device"]}, slowdoor.LaneKnown: mara} {
		if got := must(g.Check(t.Context(), login)); got.Lane != lane {
			t.Errorf("she gets %+v, want the %s lane", got, lane)
		}
	}
}
