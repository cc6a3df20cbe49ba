package replicatest

import (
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

	t.Run("refunds", func(t *testing.T) {
		replicas := startSeveral(t, 4, open, slowdoor.Config{})
		must(replicas[0].Limiter("refunded", "100/hour", "").Take(t.Context(), "k", 50))
		var given atomic.Int64
		Together(64, replicas, func(_ int, r *Replica) {
			given.Add(int64(must(r.Limiter("refunded", "100/hour", "").Refund(t.Context(), "k", 1))))
		})
		if given.Load() != 50 {
			t.Errorf("%d of 50 were given back", given.Load())
		}
	})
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
