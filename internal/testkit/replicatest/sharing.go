package replicatest

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
)

func startSeveral(t *testing.T, n int, open Open, cfg slowdoor.Config) (replicas []*Replica) {
	for range n {
		replicas = append(replicas, Start(t, open, cfg))
	}
	return replicas
}

// CheckExactness has replicas race for the same keys.
func CheckExactness(t *testing.T, open Open) {
	t.Run("a crowded subnet", func(t *testing.T) {
		policy := slowdoor.DefaultPolicy()
		policy.Rule("subnet").MaxFailures = 1000
		replicas := startSeveral(t, 4, open, slowdoor.Config{Name: "office", Policy: policy})
		Together(64, replicas, func(i int, r *Replica) {
			login := slowdoor.Login{User: "user" + strconv.Itoa(i), IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})}
			if admitted := r.Guess(login, 4); admitted != 4 {
				t.Errorf("%s had %d of 4 tries", login.User, admitted)
			}
		})
		for _, rule := range []string{"subnet", "ip", "user"} {
			if failures, inFlight := replicas[0].Counted(rule); failures != 256 || inFlight != 0 {
				t.Errorf("%s has %d failures, and %d in flight", rule, failures, inFlight)
			}
		}
		for _, r := range replicas {
			r.WantNoOutage()
		}
	})

	// Here a Cluster reserves in a subnet, and then finds the user's places gone.
	t.Run("a botnet", func(t *testing.T) {
		replicas := startSeveral(t, 8, open, slowdoor.Config{Name: "botnet"})
		var admitted atomic.Int64
		Together(200, replicas, func(i int, r *Replica) {
			admitted.Add(int64(r.Guess(slowdoor.Login{User: "mara", IP: netip.AddrFrom4([4]byte{20, 0, byte(i), 1})}, 1)))
		})
		if failures, inFlight := replicas[0].Counted("ip"); admitted.Load() != 10 || failures != 10 || inFlight != 0 {
			t.Errorf("%d were admitted; their addresses have %d failures, and %d in flight", admitted.Load(), failures, inFlight)
		}
	})

	t.Run("a settlement sent twice", func(t *testing.T) {
		replicas := startSeveral(t, 2, open, slowdoor.Config{Name: "twice"})
		var settled atomic.Int64
		for i := range int64(150) {
			id := must(replicas[0].Begin(t.Context(), Stranger(i))).ID()
			Together(2, replicas, func(_ int, r *Replica) {
				if must(must(r.Resume(id)).Fail(t.Context())).Settled {
					settled.Add(1)
				}
			})
		}
		if failures, inFlight := replicas[0].Counted("subnet"); settled.Load() != 150 || failures != 150 || inFlight != 0 {
			t.Errorf("%d were settled; their subnets have %d failures, and %d in flight", settled.Load(), failures, inFlight)
		}
	})

	t.Run("two limits", func(t *testing.T) {
		var admitted atomic.Int64
		Together(4, startSeveral(t, 4, open, slowdoor.Config{}), func(_ int, r *Replica) {
			hourly, daily := r.Limiter("hourly", "50/hour", ""), r.Limiter("daily", "70/day", "")
			for range 40 {
				if must(slowdoor.TakeAll(t.Context(), slowdoor.Charge{Limiter: daily, Cost: 1}, slowdoor.Charge{Limiter: hourly, Cost: 1})).Allowed {
					admitted.Add(1)
				}
			}
		})
		if admitted.Load() != 50 {
			t.Errorf("%d were admitted", admitted.Load())
		}
	})

	t.Run("callers who hang up", func(t *testing.T) { checkHangUps(t, startSeveral(t, 2, open, slowdoor.Config{})) })

	t.Run("new keys", func(t *testing.T) {
		replicas := startSeveral(t, 8, open, slowdoor.Config{})
		Together(8, replicas, func(_ int, r *Replica) {
			limiter := r.Limiter("new", "100/hour", "")
			for key := range 200 {
				must(limiter.Take(t.Context(), strconv.Itoa(key), 1))
			}
			r.WantNoOutage()
		})
		limiter, kept := replicas[0].Limiter("new", "100/hour", ""), 0
		for key := range 200 {
			kept += 100 - must(limiter.Peek(t.Context(), strconv.Itoa(key), 1)).Remaining
		}
		if kept != 1600 {
			t.Errorf("%d of 1,600 charges were kept", kept)
		}
	})

	// Most of the refunds come when the key has been emptied, some at the same moment.
	t.Run("refunds", func(t *testing.T) {
		replicas := startSeveral(t, 2, open, slowdoor.Config{})
		limiters := []*slowdoor.Limiter{replicas[0].Limiter("refunded", "100/hour", ""), replicas[1].Limiter("refunded", "100/hour", "")}
		for range 10 {
			must(limiters[0].Take(t.Context(), "k", 10))
			var given atomic.Int64
			Together(64, replicas, func(i int, _ *Replica) {
				n, err := limiters[i%2].Refund(t.Context(), "k", 1)
				if given.Add(int64(n)); err != nil {
					t.Error(err)
				}
			})
			if d, err := limiters[0].Peek(t.Context(), "k", 1); err != nil || given.Load() != 10 || d.Remaining != 100 {
				t.Fatalf("%d of 10 were given back, and %d remain: %v", given.Load(), d.Remaining, err)
			}
		}
	})

	t.Run("every kind of call on one key", func(t *testing.T) { checkMixedCalls(t, startSeveral(t, 2, open, slowdoor.Config{})) })
}

// checkHangUps checks that a request whose context has ended counts in both of its limits or
// in neither. A store may serve it or return the context's error, but not stop halfway.
func checkHangUps(t *testing.T, replicas []*Replica) {
	ended, hangUp := context.WithCancel(t.Context())
	hangUp()
	charges := func(r *Replica) []slowdoor.Charge {
		return []slowdoor.Charge{{Limiter: r.Limiter("first", "1000/hour", ""), Cost: 1}, {Limiter: r.Limiter("second", "1000/hour", ""), Cost: 1}}
	}
	var admitted atomic.Int64
	Together(4, replicas, func(_ int, r *Replica) {
		both := charges(r)
		for range 100 {
			if d, err := slowdoor.TakeAll(ended, both...); d.Allowed {
				admitted.Add(1)
			} else if !errors.Is(err, context.Canceled) {
				t.Errorf("a request was refused, with the error %v", err)
			}
		}
	})
	for i, c := range charges(replicas[0]) {
		if spent := 1000 - must(slowdoor.PeekAll(t.Context(), c)).Remaining; int64(spent) != admitted.Load() {
			t.Errorf("%d requests were admitted, and limit %d has counted %d", admitted.Load(), i+1, spent)
		}
	}
}

// checkMixedCalls checks that a key ends up with what was taken, less what was given back.
// Resets make that unknowable, so they go to another key, on which no call may fail.
func checkMixedCalls(t *testing.T, replicas []*Replica) {
	var spent atomic.Int64
	Together(32, replicas, func(caller int, r *Replica) {
		ctx, limiter, random := t.Context(), r.Limiter("mixed", "8/hour", ""), rand.New(rand.NewPCG(1, uint64(caller)))
		for range 30 {
			key, change := []string{"counted", "reset"}[random.IntN(2)], 0
			var err error
			switch random.IntN(4) {
			case 0:
				var d slowdoor.Decision
				if d, err = limiter.Take(ctx, key, 2); d.Allowed {
					change = 2
				}
			case 1:
				change, err = limiter.Refund(ctx, key, 2)
				change = -change
			case 2:
				_, err = slowdoor.PeekAll(ctx, slowdoor.Charge{Limiter: limiter, Key: key, Cost: 1, Rate: slowdoor.Rate{Count: 3, Per: time.Millisecond}})
			default:
				err = limiter.Reset(ctx, "reset")
			}
			if err != nil {
				t.Error(err)
			} else if key == "counted" {
				spent.Add(int64(change))
			}
		}
	})
	if d, err := replicas[0].Limiter("mixed", "8/hour", "").Peek(t.Context(), "counted", 1); err != nil || int64(d.Remaining) != 8-spent.Load() {
		t.Errorf("%d of 8 are spent, and %d remain: %v", spent.Load(), d.Remaining, err)
	}
}

// CheckClocks checks that a replica's own clock does not matter.
func CheckClocks(t *testing.T, open Open) {
	replicas := startSeveral(t, 2, open, slowdoor.Config{})
	present, past := replicas[0], replicas[1]
	present.Guess(Mara, 3)
	must(present.Limiter("a", "1/hour", "").Take(t.Context(), "k", 1))
	limiter := past.Limiter("a", "1/hour", "")

	// In here it is the year 2000.
	synctest.Test(t, func(t *testing.T) {
		if admitted := past.Guess(Mara, 5); admitted != 2 {
			t.Errorf("%d more guesses were admitted", admitted)
		}
		if wait := must(limiter.Take(t.Context(), "k", 1)).RetryAfter; wait < 55*time.Minute || wait > time.Hour {
			t.Errorf("the limit's wait is %v", wait)
		}
	})
	if wait := must(present.Check(t.Context(), Mara)).RetryAfter; wait < 4*time.Minute || wait > 5*time.Minute {
		t.Errorf("the lock's wait is %v", wait)
	}
}
