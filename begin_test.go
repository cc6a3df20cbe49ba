package slowdoor_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/waitlist"
)

// inParallel makes n attempts at once, whose checks take 200 ms, and returns
// how many were checked.
func inParallel(t *testing.T, n int, right bool, begin func(i int) (*slowdoor.Attempt, error)) int {
	var checked atomic.Int64
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			a, err := begin(i)
			if err != nil {
				return
			}
			checked.Add(1)
			time.Sleep(200 * time.Millisecond)
			if right {
				must(a.Succeed(t.Context()))
			}
			must(a.Fail(t.Context()))
		})
	}
	wg.Wait()
	return int(checked.Load())
}

func TestParallelAttempts(t *testing.T) {
	tests := map[string]struct {
		policy  *slowdoor.Policy
		n, want int
		right   bool
		login   func(i int) slowdoor.Login
	}{
		"wrong passwords": {n: 200, want: 5, login: func(i int) slowdoor.Login {
			return slowdoor.Login{User: "mara", IP: home, Secret: strconv.Itoa(i)}
		}},
		"a botnet": {n: 200, want: 10, login: func(i int) slowdoor.Login {
			return slowdoor.Login{User: "mara", IP: bot(i)}
		}},
		"a spray": {n: 200, want: 20, login: func(i int) slowdoor.Login {
			return slowdoor.Login{User: strconv.Itoa(i), IP: home}
		}},
		"right passwords": {n: 50, want: 50, right: true, login: func(int) slowdoor.Login { return mara }},
		"right passwords, layered": {policy: slowdoor.LayeredPolicy(), n: 50, want: 50, right: true,
			login: func(int) slowdoor.Login { return mara }},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGuard(t, slowdoor.Config{Policy: tt.policy})
				got := inParallel(t, tt.n, tt.right, func(i int) (*slowdoor.Attempt, error) { return g.Begin(t.Context(), tt.login(i)) })
				if got != tt.want {
					t.Errorf("%d of %d were checked, want %d", got, tt.n, tt.want)
				}
			})
		})
	}
}

func TestWaitersSeeAnotherProcessSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := slowdoor.Config{Store: slowdoor.NewMemoryStore(slowdoor.MemoryConfig{}), Secrets: []string{strings.Repeat("s", 32)}}
		defer cfg.Store.Close()
		one, other := newGuard(t, cfg), newGuard(t, cfg)
		id := fill(t, one, mara, 5).ID()

		time.AfterFunc(time.Second, func() { must(must(other.Resume(id)).Cancel(t.Context())) })
		start := time.Now()
		if _, err := one.Begin(t.Context(), mara); err != nil || time.Since(start) > 1100*time.Millisecond {
			t.Errorf("Begin returned %v after %v, want an attempt after about 1s", err, time.Since(start))
		}
	})
}

// fill leaves n attempts in flight, and returns the last.
func fill(t *testing.T, g *slowdoor.Guard, login slowdoor.Login, n int) (last *slowdoor.Attempt) {
	for range n {
		last = must(g.Begin(t.Context(), login))
	}
	return last
}

func TestWaitingEnds(t *testing.T) {
	tests := map[string]struct {
		guardWait, loginWait, timeout, want time.Duration
	}{
		"at the default":       {want: 5 * time.Second},
		"at the guard's limit": {guardWait: time.Second, want: time.Second},
		"at the login's limit": {guardWait: time.Second, loginWait: 2 * time.Second, want: 2 * time.Second},
		"at once":              {guardWait: -1},
		"with the context":     {timeout: time.Second, want: time.Second},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGuard(t, slowdoor.Config{MaxWait: tt.guardWait})
				fill(t, g, mara, 5)
				ctx := t.Context()
				if tt.timeout > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, tt.timeout)
					defer cancel()
				}
				start := time.Now()
				_, err := g.Begin(ctx, slowdoor.Login{User: "mara", IP: home, MaxWait: tt.loginWait})
				asExpected := refusal(err).Reason == slowdoor.ReasonBusy
				if tt.timeout > 0 {
					asExpected = errors.Is(err, context.DeadlineExceeded)
				}
				if !asExpected || time.Since(start) != tt.want {
					t.Errorf("Begin returned %v after %v, want %v", err, time.Since(start), tt.want)
				}
			})
		})
	}
}

func TestStrangersCannotCrowdOutTrustedWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard(t, slowdoor.Config{Policy: func() *slowdoor.Policy {
			p := slowdoor.DefaultPolicy()
			p.Rule("device").MaxFailures = 1
			return p
		}()})
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		var turnedAway atomic.Int64
		const keys, perKey = 5, waitlist.MaxPerKey + 1
		for key := range keys {
			stranger := slowdoor.Login{User: strconv.Itoa(key), IP: bot(key)}
			fill(t, g, stranger, 5)
			for range perKey {
				wg.Go(func() {
					if _, err := g.Begin(ctx, stranger); refusal(err).Reason == slowdoor.ReasonBusy {
						turnedAway.Add(1)
					}
				})
			}
		}
		synctest.Wait()
		if got, want := turnedAway.Load(), int64(keys*perKey-waitlist.MaxTotal); got != want {
			t.Errorf("%d strangers were turned away at once, want %d", got, want)
		}

		owner := slowdoor.Login{User: "mara", Device: must(g.Trust(ctx, mara)).Device}
		ahead := fill(t, g, owner, 1)
		time.AfterFunc(time.Second, func() { must(ahead.Succeed(ctx)) })
		if _, err := g.Begin(ctx, owner); err != nil {
			t.Errorf("the owner could not wait: %v", err)
		}
		cancel()
		wg.Wait()
	})
}

func TestSettlingOutlivesTheContext(t *testing.T) {
	g := newGuard(t, slowdoor.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	a := must(g.Begin(ctx, mara))
	cancel()
	if result := must(a.Fail(ctx)); !result.Settled {
		t.Error("the failure was not settled")
	}
	if result := must(a.Succeed(ctx)); result != (slowdoor.Result{}) {
		t.Errorf("a second settlement gave %+v", result)
	}
	if got := must(g.Check(t.Context(), mara)).Remaining; got != 4 {
		t.Errorf("%d failures remain, want 4", got)
	}
}

// This one runs on real threads, for the race detector.
func TestFloodWhileListingAndPruning(t *testing.T) {
	ctx := t.Context()
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{PruneInterval: time.Millisecond})
	defer store.Close()
	g := newGuard(t, slowdoor.Config{Store: store, MaxKeys: 500, OnEvent: func(slowdoor.Event) {}})

	var atMara atomic.Int64
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for i := worker * 1000; i < (worker+1)*1000; i++ {
				login := slowdoor.Login{User: strconv.Itoa(i), IP: bot(i), Secret: "x"}
				if i%10 == 0 {
					login.User = "mara"
				}
				if a, err := g.Begin(ctx, login); err == nil && must(a.Fail(ctx)).Settled && login.User == "mara" {
					atMara.Add(1)
				}
				if n := must(store.Len(ctx)); n > 500 {
					t.Errorf("the store holds %d keys", n)
				}
				if i%100 == 0 {
					must(g.Entries(ctx, slowdoor.Query{All: true}))
				}
			}
		})
	}
	wg.Wait()
	// A decoy may share mara's floor, and so cost her a guess.
	if n := atMara.Load(); n < 9 || n > 10 {
		t.Errorf("mara got %d guesses, want 10", n)
	}
}
