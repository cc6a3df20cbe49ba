package app

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

func load(t *testing.T, yaml string) *config.Config {
	t.Helper()
	cfg, err := config.Load(config.Input{YAML: []byte(yaml), Flags: map[string]string{"store": "memory"}})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// run starts an app on a fake clock.
func run(t *testing.T, yaml string, test func(*testing.T, *App)) {
	synctest.Test(t, func(t *testing.T) {
		cfg := load(t, yaml)
		a, err := Open(Options{Config: cfg, Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
		defer a.Stop()
		if err := a.Apply(cfg); err != nil {
			t.Fatal(err)
		}
		test(t, a)
	})
}

func reload(t *testing.T, a *App, yaml string) {
	t.Helper()
	if a.Reload(func() (*config.Config, error) { return load(t, yaml), nil }); a.ReloadFailed() {
		t.Fatal("the reload failed")
	}
}

func loginGuard(a *App) *Guard { return a.Current().Top().Guards[gate.DefaultGuard] }

func fromBot(user string) slowdoor.Login {
	return slowdoor.Login{User: user, IP: netip.AddrFrom4([4]byte{198, 18, 0, 1})}
}

func TestAReloadKeepsASignalAndItsTallies(t *testing.T) {
	const settings = "{challenge: {provider: pow}, signals: {spray_detected: challenge}, guards: {login: {rules: {ip: off}}}}"
	run(t, settings, func(t *testing.T, a *App) {
		reason := func() slowdoor.Reason {
			status, err := loginGuard(a).Check(t.Context(), fromBot("newcomer"))
			if err != nil {
				t.Fatal(err)
			}
			return status.Reason
		}
		// No one version of the settings sees more than one of these.
		for i := range 20 {
			if _, err := loginGuard(a).Record(t.Context(), fromBot(fmt.Sprint("user", i))); err != nil {
				t.Fatal(err)
			}
			reload(t, a, settings)
		}
		advance(time.Second)
		if got := reason(); got != slowdoor.ReasonChallenge {
			t.Fatalf("the sprayer gets %q", got)
		}
		if reload(t, a, settings); reason() != slowdoor.ReasonChallenge {
			t.Error("just after a reload, the sprayer is not challenged")
		}
	})
}

func TestAReloadKeepsThoseWhoWait(t *testing.T) {
	const settings = "guards: {login: {rules: {user_ip: {max_failures: 1}}}}"
	run(t, settings, func(t *testing.T, a *App) {
		first, err := loginGuard(a).Begin(t.Context(), fromBot("mara"))
		if err != nil {
			t.Fatal(err)
		}
		admitted := false
		go func() {
			_, err := loginGuard(a).Begin(t.Context(), fromBot("mara"))
			admitted = err == nil
		}()
		synctest.Wait()

		reload(t, a, settings)
		resumed, err := loginGuard(a).Resume(first.ID())
		if err == nil {
			_, err = resumed.Cancel(t.Context())
		}
		if synctest.Wait(); !admitted || err != nil {
			t.Errorf("a settlement after the reload did not wake the waiter (%v)", err)
		}
	})
}

func TestAReloadChangesGuardsAndKeepsWhatNeedsARestart(t *testing.T) {
	run(t, "guards: {old: {}}", func(t *testing.T, a *App) {
		if _, err := a.Block(t.Context(), Target{User: "mara"}, time.Hour); err != nil {
			t.Fatal(err)
		}
		reload(t, a, "{api_listen: ':1', guards: {login: {fold: exact}, new: {}}}")
		state := a.Current()
		if got := state.Top().GuardNames(); !slices.Equal(got, []string{"login", "new"}) || state.Config.APIListen != "127.0.0.1:8081" {
			t.Errorf("the guards are %v, and the API is said to listen on %s", got, state.Config.APIListen)
		}
		for guard, want := range map[string]slowdoor.Reason{"login": "", "new": slowdoor.ReasonBlocked} {
			if status, err := state.Top().Guards[guard].Check(t.Context(), fromBot("MARA")); status.Reason != want || err != nil {
				t.Errorf("at %s, MARA gets %q, %v", guard, status.Reason, err)
			}
		}
	})
}
