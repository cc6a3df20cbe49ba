package slowdoor_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
)

func mustUpdate(t *testing.T, g *slowdoor.Guard, cfg slowdoor.Config) {
	t.Helper()
	if err := g.Update(cfg); err != nil {
		t.Error(err)
	}
}

func TestUpdateReplacesAllButNameStoreAndSecrets(t *testing.T) {
	ctx := t.Context()
	g := newGuard(t, slowdoor.Config{Name: "web"})
	owner := slowdoor.Login{User: "MARA", Device: must(g.Trust(ctx, slowdoor.Login{User: "mara"})).Device}
	for range 5 {
		must(g.Record(ctx, mara))
	}
	var last slowdoor.Event
	for i, c := range []struct {
		cfg   slowdoor.Config
		login slowdoor.Login
		want  string // the reason or the lane
	}{
		{slowdoor.Config{DryRun: true}, mara, "suspect"},
		{slowdoor.Config{Disabled: true}, mara, ""},
		{slowdoor.Config{Block: func(slowdoor.Login) time.Duration { return time.Hour }}, mara, "blocked"},
		{slowdoor.Config{Policy: slowdoor.GatewayPolicy()}, mara, "stranger"},
		{slowdoor.Config{IgnoreCase: true, Secrets: []string{"short"}}, owner, "device"},
		{slowdoor.Config{Name: "other", OnEvent: func(e slowdoor.Event) { last = e }}, mara, "locked"},
	} {
		mustUpdate(t, g, c.cfg)
		status := must(g.Check(ctx, c.login))
		got := string(status.Reason)
		if status.Allowed {
			got = string(status.Lane)
		}
		if got != c.want {
			t.Errorf("case %d: got %+v, want %q", i, status, c.want)
		}
	}

	if _, ok := errors.AsType[*slowdoor.ConfigError](g.Update(slowdoor.Config{Disabled: true, MaxKeys: 1})); !ok {
		t.Error("a bad config was accepted")
	}
	if _, err := g.Begin(ctx, mara); err == nil || last.Kind != slowdoor.EventLoginRefused || last.Guard != "web" {
		t.Errorf("after a bad config Begin gives %v, and the event %+v", err, last)
	}
}

func TestUpdateKeepsWaitersAndAttemptsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard(t, slowdoor.Config{})
		byID, direct, start := fill(t, g, mara, 4).ID(), fill(t, g, mara, 1), time.Now()
		var wg sync.WaitGroup
		wg.Go(func() {
			if _, err := g.Begin(t.Context(), mara); err != nil || time.Since(start) != 0 {
				t.Errorf("the waiter got %v after %v, so it was not woken", err, time.Since(start))
			}
		})
		synctest.Wait()

		var heard []slowdoor.EventKind
		mustUpdate(t, g, slowdoor.Config{MaxKeys: 1000, OnEvent: func(e slowdoor.Event) { heard = append(heard, e.Kind) }})
		must(must(g.Resume(byID)).Cancel(t.Context()))
		wg.Wait()
		must(direct.Fail(t.Context()))
		if !slices.Equal(heard, []slowdoor.EventKind{slowdoor.EventLoginCanceled, slowdoor.EventLoginFailed}) {
			t.Errorf("the new OnEvent has heard %v", heard)
		}
	})
}

func TestUpdateKeepsTalliesAndActiveSignals(t *testing.T) {
	s := newSite(t, 1, slowdoor.EventAccountAttacked)
	reload := func(signals *slowdoor.Signals) {
		mustUpdate(t, s.guard(), slowdoor.Config{Challenger: yesChallenger{}, Signals: signals, OnEvent: s.note})
	}
	challenging := &slowdoor.Signals{Manual: true, Challenge: []slowdoor.EventKind{slowdoor.EventAccountAttacked}}
	for i := range 8 {
		s.try(slowdoor.Login{User: "mara", IP: bot(i)})
		reload(challenging)
	}
	s.pass(time.Second)
	for i, signals := range []*slowdoor.Signals{challenging, {Manual: true}, challenging, nil, challenging} {
		reload(signals)
		if got := must(s.guard().Check(t.Context(), mara)); (got.Reason == slowdoor.ReasonChallenge) != (signals == challenging) {
			t.Errorf("straight after update %d: %+v", i, got)
		}
	}
	if s.pass(time.Second); !slices.Equal(s.signals, []string{"account_attacked[mara]"}) {
		t.Errorf("the signals are %v", s.signals)
	}
}

func TestUpdateStartsDetectionUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{}
		g := newGuard(t, slowdoor.Config{})
		var wg sync.WaitGroup
		for worker := range 4 {
			wg.Go(func() {
				for i := range 10 {
					mustUpdate(t, g, slowdoor.Config{Signals: &slowdoor.Signals{}, OnEvent: s.note})
					must(g.Record(t.Context(), slowdoor.Login{User: name(10*worker + i), IP: home}))
				}
			})
		}
		wg.Wait()
		time.Sleep(time.Second)
		if synctest.Wait(); !slices.Equal(s.signals, []string{"spray_detected[192.0.2.7]"}) {
			t.Errorf("the signals are %v", s.signals)
		}
	})
}

// A lock held during the event would hang this test.
func TestASignalsEventMayCallTheGuard(t *testing.T) {
	for trigger, send := range map[string]func(*slowdoor.Guard){
		"the timer": func(*slowdoor.Guard) { time.Sleep(time.Second) },
		"Detect":    func(g *slowdoor.Guard) { _ = g.Detect(t.Context()) },
		"Close":     func(g *slowdoor.Guard) { g.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			var g *slowdoor.Guard
			var returned atomic.Bool
			g = newGuard(t, slowdoor.Config{Signals: &slowdoor.Signals{}, OnEvent: func(e slowdoor.Event) {
				if e.Signal != "" {
					err := errors.Join(g.Detect(t.Context()), g.SetPolicy(g.Policy()), errorOf(g.Begin(t.Context(), slowdoor.Login{User: "odo"})), g.Close())
					returned.Store(err == nil)
				}
			}})
			for i := range 25 {
				must(g.Record(t.Context(), slowdoor.Login{User: name(i), IP: home}))
			}
			send(g)
			if synctest.Wait(); !returned.Load() {
				t.Errorf("the calls from an event that %s sent have not all succeeded", trigger)
			}
		})
	}
}

// The waiter is first in its queue when it finds the lapse.
func TestAWaitersEventHoldsUpNoOtherWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := &slowdoor.Policy{Rules: []slowdoor.Rule{{Name: "ip", By: slowdoor.ByIP, MaxFailures: 1, Window: 5 * time.Second, Lock: time.Minute}}}
		var once atomic.Bool
		g := newGuard(t, slowdoor.Config{Policy: policy, MaxWait: time.Minute, OnEvent: func(slowdoor.Event) {
			if !once.Swap(true) {
				time.Sleep(time.Hour)
			}
		}})
		fill(t, g, mara, 1)
		start := time.Now()
		var wg sync.WaitGroup
		wg.Go(func() { fill(t, g, mara, 1) })
		synctest.Wait()
		if fill(t, g, mara, 1); time.Since(start) > 11*time.Second {
			t.Errorf("the second waiter got in after %v, and not after two lapses", time.Since(start))
		}
		wg.Wait()
	})
}
