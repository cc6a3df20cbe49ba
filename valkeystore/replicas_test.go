//go:build unix

package valkeystore_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
)

func onOneNodeAndACluster(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("node", func(t *testing.T) { test(t, valkeytest.Start(t, valkeytest.Valkey).URL()) })
	t.Run("cluster", func(t *testing.T) { test(t, valkeytest.StartCluster(t).URL()) })
}

// together runs callers at once, spread over replicas.
func together(callers int, replicas []*replica, call func(caller int, r *replica)) {
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() { call(i, replicas[i%len(replicas)]) })
	}
	wg.Wait()
}

func startReplicas(t *testing.T, n int, url string, cfg slowdoor.Config) (replicas []*replica) {
	for range n {
		replicas = append(replicas, startReplica(t, url, cfg))
	}
	return replicas
}

func TestReplicasAreExactTogether(t *testing.T) {
	onOneNodeAndACluster(t, func(t *testing.T, url string) {
		t.Run("a crowded subnet", func(t *testing.T) {
			policy := slowdoor.DefaultPolicy()
			policy.Rule("subnet").MaxFailures = 1000
			replicas := startReplicas(t, 4, url, slowdoor.Config{Name: "office", Policy: policy})
			together(64, replicas, func(i int, r *replica) {
				login := slowdoor.Login{User: "user" + strconv.Itoa(i), IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})}
				if admitted := r.guess(login, 4); admitted != 4 {
					t.Errorf("%s had %d of 4 tries", login.User, admitted)
				}
			})
			for _, rule := range []string{"subnet", "ip", "user"} {
				if failures, inFlight := replicas[0].counted(rule); failures != 256 || inFlight != 0 {
					t.Errorf("%s has %d failures, and %d in flight", rule, failures, inFlight)
				}
			}
			for _, r := range replicas {
				r.wantNoOutage()
			}
		})

		// Here a Cluster reserves in a subnet, and then finds the user's places gone.
		t.Run("a botnet", func(t *testing.T) {
			replicas := startReplicas(t, 8, url, slowdoor.Config{Name: "botnet"})
			var admitted atomic.Int64
			together(200, replicas, func(i int, r *replica) {
				admitted.Add(int64(r.guess(slowdoor.Login{User: "mara", IP: netip.AddrFrom4([4]byte{20, 0, byte(i), 1})}, 1)))
			})
			if failures, inFlight := replicas[0].counted("ip"); admitted.Load() != 10 || failures != 10 || inFlight != 0 {
				t.Errorf("%d were admitted; their addresses have %d failures, and %d in flight", admitted.Load(), failures, inFlight)
			}
		})

		t.Run("a settlement sent twice", func(t *testing.T) {
			replicas := startReplicas(t, 2, url, slowdoor.Config{Name: "twice"})
			var settled atomic.Int64
			for i := range int64(150) {
				id := must(replicas[0].Begin(t.Context(), stranger(i))).ID()
				together(2, replicas, func(_ int, r *replica) {
					if must(must(r.Resume(id)).Fail(t.Context())).Settled {
						settled.Add(1)
					}
				})
			}
			if failures, inFlight := replicas[0].counted("subnet"); settled.Load() != 150 || failures != 150 || inFlight != 0 {
				t.Errorf("%d were settled; their subnets have %d failures, and %d in flight", settled.Load(), failures, inFlight)
			}
		})

		t.Run("two limits", func(t *testing.T) {
			var admitted atomic.Int64
			together(4, startReplicas(t, 4, url, slowdoor.Config{}), func(_ int, r *replica) {
				hourly, daily := r.limiter("hourly", "50/hour", ""), r.limiter("daily", "70/day", "")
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
	})
}

func TestAReplicasClockDoesNotMatter(t *testing.T) {
	replicas := startReplicas(t, 2, valkeytest.Start(t, valkeytest.Valkey).URL(), slowdoor.Config{})
	present, past := replicas[0], replicas[1]
	present.guess(mara, 3)
	must(present.limiter("a", "1/hour", "").Take(t.Context(), "k", 1))
	limiter := past.limiter("a", "1/hour", "")

	// In here it is the year 2000.
	synctest.Test(t, func(t *testing.T) {
		if admitted := past.guess(mara, 5); admitted != 2 {
			t.Errorf("%d more guesses were admitted", admitted)
		}
		if wait := must(limiter.Take(t.Context(), "k", 1)).RetryAfter; wait < 55*time.Minute || wait > time.Hour {
			t.Errorf("the limit's wait is %v", wait)
		}
	})
	if wait := must(present.Check(t.Context(), mara)).RetryAfter; wait < 4*time.Minute || wait > 5*time.Minute {
		t.Errorf("the lock's wait is %v", wait)
	}
}

func TestRoundTripsAndWrites(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	wire := valkeytest.StartWire(t, server.Address)
	r := startReplica(t, "valkey://"+wire.Address, slowdoor.Config{})
	hourly, daily := r.limiter("hourly", "2/hour", ""), r.limiter("daily", "9/day", "")
	takeBoth := func() {
		must(slowdoor.TakeAll(t.Context(), slowdoor.Charge{Limiter: hourly, Cost: 1}, slowdoor.Charge{Limiter: daily, Cost: 1}))
	}
	wantTrips := func(what string, want int) {
		t.Helper()
		if got := wire.Trips(); got != want {
			t.Errorf("%s took %d round trips, want %d", what, got, want)
		}
	}
	r.guess(mara, 4)
	takeBoth()                 // both scripts are loaded now
	r.listed(slowdoor.Query{}) // and the index is built
	wire.Trips()

	attempt := must(r.Begin(t.Context(), mara))
	wantTrips("an admission", 2)
	must(attempt.Fail(t.Context()))
	wantTrips("a settlement", 2)
	takeBoth()
	wantTrips("two limits", 1)

	writes := func() []string {
		return regexp.MustCompile(`cmdstat_(?:set|setrange|del):calls=\d+`).FindAllString(server.Text("INFO", "commandstats"), -1)
	}
	before := writes()
	for range 100 {
		r.guess(mara, 1)
		takeBoth()
	}
	wantTrips("200 refusals", 200)
	if after := writes(); len(before) == 0 || fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("refusals took the writes from %v to %v", before, after)
	}
}

func TestALostReplyCountsNothingTwice(t *testing.T) {
	cluster := valkeytest.StartCluster(t)
	for name, servers := range map[string][]*valkeytest.Server{"node": {valkeytest.Start(t, valkeytest.Valkey)}, "cluster": cluster} {
		t.Run(name, func(t *testing.T) {
			var (
				wires []*valkeytest.Wire
				lost  sync.Map
			)
			for _, server := range servers {
				wires = append(wires, valkeytest.StartWire(t, server.Address))
			}
			if len(servers) > 1 {
				cluster.Announce(wires)
			}
			r := startReplica(t, "valkey://"+wires[0].Address, slowdoor.Config{})
			receipt := regexp.MustCompile(`:r:\S+`)
			loseEverySwapOnce := func(request []byte) bool {
				_, again := lost.LoadOrStore(string(receipt.Find(request)), true)
				return !again
			}
			for _, wire := range wires {
				wire.Lose.Store(&loseEverySwapOnce)
			}

			r.guess(mara, 2)
			must(r.Record(t.Context(), mara))
			if result := must(must(r.Begin(t.Context(), slowdoor.Login{User: "odo", IP: mara.IP})).Succeed(t.Context())); result.Device == "" {
				t.Errorf("the success gave %+v", result)
			}
			for _, rule := range []string{"user", "user_ip", "ip", "subnet"} {
				if failures, inFlight := r.counted(rule); failures != 3 || inFlight != 0 {
					t.Errorf("%s has %d failures, and %d in flight", rule, failures, inFlight)
				}
			}
			r.wantNoOutage()

			// A limit's charge is never sent again.
			limiter := r.limiter("a", "5/hour", "")
			must(limiter.Take(t.Context(), "k", 1))
			loseCharges := func(request []byte) bool { return bytes.Contains(request, []byte(":l:")) }
			for _, wire := range wires {
				wire.Lose.Store(&loseCharges)
			}
			must(limiter.Take(t.Context(), "k", 1))
			for _, wire := range wires {
				wire.Lose.Store(nil)
			}
			r.await("store_recovered")
			if got := must(limiter.Peek(t.Context(), "k", 1)); got.Remaining != 3 {
				t.Errorf("after two requests %d of 5 remain", got.Remaining)
			}
		})
	}
}

func TestNothingStoredIsSecret(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL()+"?prefix=shop", slowdoor.Config{})
	login := mara
	login.Secret = "hunter2"
	r.guess(login, 1)
	login.Device = must(must(r.Begin(t.Context(), login)).Succeed(t.Context())).Device
	id := must(r.Begin(t.Context(), login)).ID()
	must(r.limiter("a", "5/hour", "").Take(t.Context(), "short-token", 1))

	server.Do("CONFIG", "SET", "rdbcompression", "no")
	for _, key := range server.Keys() {
		value, ttl := server.Do("DUMP", key), server.Do("PTTL", key)
		stored, _ := value.ToString() // a receipt may have expired
		for _, hidden := range []string{login.Secret, login.Device[:20], id[:20], secret, "short-token"} {
			if strings.Contains(key+stored, hidden) {
				t.Errorf("the key %s holds %s", key, hidden)
			}
		}
		if !strings.HasPrefix(key, "shop:1:") || must(ttl.AsInt64()) == -1 {
			t.Errorf("the key %s lacks the prefix or a TTL", key)
		}
	}
}

func TestReplicasWarnOfDifferences(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "maxmemory 100mb", "maxmemory-policy volatile-lru")
	newer := strings.Repeat("n", 32)
	first := startReplica(t, server.URL(), slowdoor.Config{Secrets: []string{secret, newer}})
	first.limiter("pdf", "5/hour", "")
	first.await("warning Valkey's maxmemory-policy is volatile-lru")

	rotating := startReplica(t, server.URL(), slowdoor.Config{Secrets: []string{newer, secret}})
	rotating.await("maxmemory-policy")
	if strings.Contains(rotating.events.String(), "replica") {
		t.Errorf("a replica that agrees warns: %s", rotating.events.String())
	}

	odd := startReplica(t, server.URL(), slowdoor.Config{Secrets: []string{strings.Repeat("o", 32)}, Policy: slowdoor.LayeredPolicy()})
	odd.limiter("pdf", "6/hour", "")
	odd.await("has another secret for guard login,")
	odd.await("has another policy for guard login, limit pdf,")
}
