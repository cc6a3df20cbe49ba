package slowdoor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

func TestAnExtensionOutlivesUpdatesUntilItIsRemoved(t *testing.T) {
	var own, extension int
	blockFor := func(d time.Duration) func(slowdoor.Login) time.Duration {
		return func(slowdoor.Login) time.Duration { return d }
	}
	g := newGuard(t, slowdoor.Config{})
	remove := g.Extend(slowdoor.Extension{Block: blockFor(time.Hour), OnEvent: func(slowdoor.Event) { extension++ }})
	want := func(when string, wait time.Duration, ownEvents, extensionEvents int) {
		t.Helper()
		own, extension = 0, 0
		_, _ = g.Begin(t.Context(), mara)
		if got := must(g.Check(t.Context(), mara)).RetryAfter; got != wait || own != ownEvents || extension != extensionEvents {
			t.Errorf("%s the wait is %v, and the two OnEvents are called %d and %d times", when, got, own, extension)
		}
	}
	want("at first", time.Hour, 0, 1)

	if err := g.Update(slowdoor.Config{Block: blockFor(time.Minute), OnEvent: func(slowdoor.Event) { own++ }}); err != nil {
		t.Fatal(err)
	}
	want("after an update", time.Hour, 1, 1)
	if err := g.Update(g.Config()); err != nil {
		t.Fatal(err)
	}
	want("after an update to the same settings", time.Hour, 1, 1)
	remove()
	want("after the removal", time.Minute, 1, 0)
}

func TestAGuardsConfigIsACopyWithoutSecrets(t *testing.T) {
	g := newGuard(t, slowdoor.Config{Secrets: []string{strings.Repeat("s", 32)}})
	cfg := g.Config()
	if cfg.Name != "login" || cfg.Store == nil || cfg.Secrets != nil {
		t.Errorf("the config is %+v", cfg)
	}
	if cfg.Policy.Rule("user_ip").MaxFailures = 77; g.Policy().Rule("user_ip").MaxFailures == 77 {
		t.Error("changing the copy has changed the guard")
	}
}
