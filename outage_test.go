package slowdoor_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// A fleet is replicas on one shared store and one fake clock.
type fleet struct {
	t      tester
	clock  *fakeClock
	server *faulty.Server
	config slowdoor.Config
	serial atomic.Int64
}

type replica struct {
	*slowdoor.Guard
	*fleet
	link  *faulty.Link
	store *slowdoor.Store
}

func newFleet(t tester) *fleet {
	f := &fleet{t: t, clock: &fakeClock{}, config: slowdoor.Config{MaxWait: -1, Secrets: []string{strings.Repeat("s", 32)}}}
	f.server = faulty.NewServer(f.clock.now)
	t.Cleanup(func() { f.server.Close() })
	return f
}

func (f *fleet) start(state faulty.State) *replica {
	r, cfg := &replica{fleet: f}, f.config
	r.link, r.store = f.server.Connect(state)
	f.t.Cleanup(func() { r.store.Close() })
	cfg.Store = r.store
	r.Guard = newGuard(f.t, cfg)
	return r
}

// stranger returns a login as mara from a new address, with a new password.
func (f *fleet) stranger() slowdoor.Login {
	n := int(f.serial.Add(1))
	return slowdoor.Login{User: "mara", IP: bot(n), Secret: strconv.Itoa(n)}
}

func (*fleet) atHome() slowdoor.Login { return mara }

// guess makes n wrong guesses, and returns how many were admitted.
func (r *replica) guess(who func() slowdoor.Login, n int) (admitted int) {
	for range n {
		if a, err := r.Begin(context.Background(), who()); err == nil {
			admitted++
			must(a.Fail(context.Background()))
		}
	}
	return admitted
}

func (r *replica) recover() {
	r.link.Set(faulty.Up)
	r.link.HandOver()
}

// counted returns the failures that the shared store holds under a rule.
func (f *fleet) counted(rule string) (failures int) {
	for _, e := range must(f.start(faulty.Up).Entries(context.Background(), slowdoor.Query{All: true, Rule: rule, Limit: 10_000})).Entries {
		failures += e.Failures
	}
	return failures
}

func (r *replica) limiter(algorithm slowdoor.Algorithm) *slowdoor.Limiter {
	return must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "api", Rate: must(slowdoor.ParseRate("10/hour")), Algorithm: algorithm, Store: r.store}))
}

func request(l *slowdoor.Limiter, n int) (admitted int) {
	for range n {
		if must(l.Take(context.Background(), "k", 1)).Allowed {
			admitted++
		}
	}
	return admitted
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func TestWhatReplicasCountAloneAddsUp(t *testing.T) {
	for _, state := range []faulty.State{faulty.Down, faulty.Full} {
		t.Run(string(state), func(t *testing.T) {
			f := newFleet(t)
			a, b := f.start(faulty.Up), f.start(faulty.Up)
			a.guess(f.atHome, 1)
			for _, r := range []*replica{a, b} {
				r.link.Set(state)
				wantCount(t, "guesses at home", r.guess(f.atHome, 2), 2)
				wantCount(t, "strangers' guesses", r.guess(f.stranger, 3), 3)
			}
			for range 2 {
				a.recover()
				b.recover()
			}
			wantCount(t, "user", f.counted("user"), 11)
			wantCount(t, "subnet", f.counted("subnet"), 11)
			if got := must(a.Check(t.Context(), mara)); got.Rule != "user_ip" || got.RetryAfter != 5*time.Minute {
				t.Errorf("five failures at home on two replicas give %+v", got)
			}
			if got := must(b.Check(t.Context(), f.stranger())); got.Rule != "user" || got.RetryAfter != 2*time.Minute {
				t.Errorf("eleven failures on two replicas give %+v", got)
			}
		})
	}
}

// One replica knows all there is to know, so outages must make no difference to it.
func TestOutagesChangeNothingForALoneReplica(t *testing.T) {
	play := func(states ...faulty.State) (admitted int) {
		f := newFleet(t)
		r := f.start(faulty.Up)
		for minute := range 24 * 60 {
			r.link.Set(states[minute/7%len(states)])
			admitted += r.guess(f.stranger, 2)
			f.clock.advance(time.Minute)
		}
		return admitted
	}
	got := play(faulty.Down, faulty.Up, faulty.Full, faulty.LosesReply, faulty.Up, faulty.LosesWrite, faulty.Down, faulty.Down)
	wantCount(t, "guesses in a day", got, play(faulty.Up))
}

func TestAWriteWithNoReplyCountsOnce(t *testing.T) {
	for _, fault := range []faulty.State{faulty.LosesWrite, faulty.LosesReply} {
		for _, step := range []string{"begin", "settle", "handover"} {
			t.Run(string(fault)+"/"+step, func(t *testing.T) {
				f := newFleet(t)
				r := f.start(faulty.Up)
				r.guess(f.atHome, 1)
				at := func(now string) {
					if f.clock.advance(time.Second); now == step {
						r.link.Set(fault)
					}
				}
				at("begin")
				a := must(r.Begin(t.Context(), mara))
				at("settle")
				must(a.Fail(t.Context()))
				r.link.Set(faulty.Down)
				r.guess(f.atHome, 1)
				at("handover")
				r.link.HandOver()

				f.clock.advance(2 * time.Minute) // past any lapse
				r.recover()
				for _, rule := range []string{"user", "user_ip", "ip"} {
					wantCount(t, rule, f.counted(rule), 3)
				}
			})
		}
	}
}

func TestAttemptsThatSpanTheEndsOfAnOutage(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	a, b := f.start(faulty.Up), f.start(faulty.Up)
	before := must(a.Begin(ctx, mara))
	b.guess(f.stranger, 1) // so that the store's entry is no longer the one that a saw
	a.link.Set(faulty.Down)
	must(before.Succeed(ctx))
	f.clock.advance(2 * time.Minute)
	during := must(a.Begin(ctx, f.stranger()))
	a.recover()
	if result := must(must(b.Resume(during.ID())).Cancel(ctx)); !result.Settled {
		t.Error("an attempt from the outage does not settle on another replica afterwards")
	}
	f.clock.advance(2 * time.Minute)
	wantCount(t, "user", f.counted("user"), 1)
	if lane := must(b.Check(ctx, mara)).Lane; lane != slowdoor.LaneKnown {
		t.Errorf("an address that became known in the outage is in the %s lane", lane)
	}
}

func TestTheStoreIsAuthoritativeAgain(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	cutOff, other := f.start(faulty.Up), f.start(faulty.Up)
	cutOff.guess(f.stranger, 8)
	cutOff.link.Set(faulty.Down)
	token := must(must(cutOff.Begin(ctx, mara)).Succeed(ctx)).Device
	cutOff.guess(f.stranger, 1)

	f.clock.advance(time.Second)
	must(other.Release(ctx, slowdoor.Login{User: "mara"}))
	if err := other.Forget(ctx, mara); err != nil {
		t.Fatal(err)
	}
	cutOff.recover()
	wantCount(t, "failures that the release did not know of", f.counted("user"), 1)
	if lane := must(cutOff.Check(ctx, slowdoor.Login{User: "mara", IP: home, Device: token})).Lane; lane != slowdoor.LaneStranger {
		t.Errorf("trust from before a revocation gives the %s lane", lane)
	}

	must(other.Release(ctx, slowdoor.Login{User: "mara"}))
	wantCount(t, "guesses after another release", cutOff.guess(f.stranger, 20), 10)
}

func TestARestartInAnOutageGrantsOneGuess(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	device := must(f.start(faulty.Up).Trust(ctx, mara)).Device
	var r *replica
	for range 3 {
		r = f.start(faulty.Down)
		must(must(r.Begin(ctx, slowdoor.Login{User: "odo", IP: home})).Succeed(ctx))
		wantCount(t, "guesses after a restart", r.guess(f.stranger, 20), 1)
		must(must(r.Begin(ctx, slowdoor.Login{User: "mara", Device: device})).Succeed(ctx))
	}
	f.clock.advance(20*time.Minute - time.Second)
	wantCount(t, "guesses within the drain", r.guess(f.stranger, 20), 0)
	f.clock.advance(time.Second)
	wantCount(t, "guesses after the drain", r.guess(f.stranger, 20), 1)
	r.recover()
	wantCount(t, "guesses once the store is back", r.guess(f.stranger, 20), 9)
}

func TestAFloodInAnOutageRefillsNothing(t *testing.T) {
	for _, state := range []faulty.State{faulty.Down, faulty.Full} {
		f := newFleet(t)
		f.config.MaxKeys = 60
		f.config.Policy = &slowdoor.Policy{Rules: []slowdoor.Rule{*slowdoor.DefaultPolicy().Rule("user")}}
		r, admitted := f.start(faulty.Up), 0
		for round := range 5 {
			r.link.Set(faulty.Up)
			admitted += r.guess(f.stranger, 1)
			r.link.Set(state)
			admitted += r.guess(f.stranger, 5)
			f.clock.advance(2 * time.Minute)
			for decoy := range 100 {
				r.guess(func() slowdoor.Login { return slowdoor.Login{User: strconv.Itoa(100*round + decoy)} }, 9)
			}
		}
		if admitted > 20 {
			t.Errorf("%s: %d guesses were admitted", state, admitted)
		}
	}
}

func TestHandoversAmongConcurrentDecisions(t *testing.T) {
	f := newFleet(t)
	f.config.Policy = &slowdoor.Policy{Rules: []slowdoor.Rule{
		{Name: "user", By: slowdoor.ByUser, Free: 10_000, Wait: time.Minute, Drain: time.Hour},
	}}
	r := f.start(faulty.Up)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 300 {
				must(r.Record(t.Context(), mara))
				if i%10 == 0 {
					r.link.Set([]faulty.State{faulty.Down, faulty.Up, faulty.Full, faulty.Up}[i/10%4])
					r.link.HandOver()
				}
			}
		})
	}
	callers.Wait()
	r.recover()
	wantCount(t, "user", f.counted("user"), 1200)
}

func TestLimitsThroughOutages(t *testing.T) {
	for _, algorithm := range []slowdoor.Algorithm{slowdoor.SlidingLog, slowdoor.SlidingCounter, slowdoor.TokenBucket, slowdoor.FixedWindow} {
		t.Run(string(algorithm), func(t *testing.T) {
			f := newFleet(t)
			a, b := f.start(faulty.Up), f.start(faulty.Up)
			onA, onB := a.limiter(algorithm), b.limiter(algorithm)
			for _, state := range []faulty.State{faulty.Down, faulty.Up, faulty.LosesReply, faulty.Up, faulty.LosesWrite, faulty.LosesReply} {
				a.link.Set(state)
				wantCount(t, "requests while "+string(state), request(onA, 1), 1)
			}
			a.recover()
			wantCount(t, "what is left after six", must(onB.Peek(t.Context(), "k", 1)).Remaining, 4)

			request(onB, 1)
			a.link.Set(faulty.Full)
			wantCount(t, "requests on a full store", request(onA, 10), 3)
			a.recover()
			wantCount(t, "requests on the other replica", request(onB, 10), 0)
		})
	}
}

func TestRefundsThroughAnOutage(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(faulty.Up), f.start(faulty.Up)
	onA, onB := a.limiter(slowdoor.FixedWindow), b.limiter(slowdoor.FixedWindow)
	request(onA, 4)
	wantCount(t, "a refund", must(onA.Refund(t.Context(), "k", 1)), 1)
	a.link.Set(faulty.Down)
	wantCount(t, "requests alone", request(onA, 10), 7)
	wantCount(t, "a refund of what was admitted alone", must(onA.Refund(t.Context(), "k", 5)), 5)
	if given, err := onA.Refund(t.Context(), "k", 3); given != 0 || !errors.Is(err, slowdoor.ErrUnavailable) {
		t.Errorf("a refund that needs the store gave %d (%v)", given, err)
	}
	wantCount(t, "requests after the refund", request(onA, 1), 1)
	a.recover()
	wantCount(t, "requests on the other replica", request(onB, 10), 4)
}

func TestRequestsThatTheStoreHasNoRoomForStayOwed(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(faulty.Down), f.start(faulty.Up)
	onA, onB := a.limiter(slowdoor.SlidingLog), b.limiter(slowdoor.SlidingLog)
	request(onB, 10)
	f.clock.advance(59 * time.Minute)
	request(onA, 7)
	a.recover()
	f.clock.advance(time.Minute)
	wantCount(t, "requests once the store's have run out", request(onA, 10), 3)
}

func TestABucketThatWasKeptEmptyStaysEmpty(t *testing.T) {
	f := newFleet(t)
	r := f.start(faulty.Up)
	limiter := r.limiter(slowdoor.TokenBucket)
	request(limiter, 10)
	r.link.Set(faulty.Down)
	for range 20 {
		f.clock.advance(6 * time.Minute)
		wantCount(t, "requests at the rate", request(limiter, 2), 1)
	}
	r.recover()
	wantCount(t, "requests after the outage", request(limiter, 10), 0)
}

func TestSideStateIsHandedOver(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(faulty.Up), f.start(faulty.Up)
	swap := func(r *replica, key byte, value string) (old string) {
		side := store.OpenSide(r.store, store.SideOptions{Name: "notes.test", MaxKeys: 10, LocalInOutage: true})
		if err := side.Update(t.Context(), [16]byte{key}, func(now int64, stored []byte) *store.Record {
			if old = string(stored); value == "" {
				return &store.Record{}
			}
			return &store.Record{Value: []byte(value), Expires: now + 60_000}
		}); err != nil {
			t.Fatal(err)
		}
		return old
	}
	swap(a, 1, "removed later")
	a.link.Set(faulty.Down)
	swap(a, 1, "")
	swap(a, 2, "new")
	swap(a, 3, "a's")
	swap(b, 3, "b's")
	a.recover()
	for key, want := range map[byte]string{1: "", 2: "new", 3: "b's"} {
		if got := swap(b, key, ""); got != want {
			t.Errorf("record %d is %q, want %q", key, got, want)
		}
	}
}

func TestAFullStoresLocksHoldUnderAllow(t *testing.T) {
	f := newFleet(t)
	f.config.Policy = slowdoor.DefaultPolicy()
	f.config.Policy.OnOutage = slowdoor.OutageAllow
	r := f.start(faulty.Up)
	must(r.Begin(t.Context(), f.stranger())) // its lapse makes the refusal below a write
	r.guess(f.atHome, 5)
	f.clock.advance(2 * time.Minute)
	r.link.Set(faulty.Full)
	wantCount(t, "guesses past the lock", r.guess(f.atHome, 5), 0)
	wantCount(t, "other guesses", r.guess(f.stranger, 20), 20)
}
