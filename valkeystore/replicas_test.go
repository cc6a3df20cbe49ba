//go:build unix

package valkeystore_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/wiretest"
)

func onOneNodeAndACluster(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("node", func(t *testing.T) { test(t, valkeytest.Start(t, valkeytest.Valkey).URL()) })
	t.Run("cluster", func(t *testing.T) { test(t, valkeytest.StartCluster(t).URL()) })
}

func TestReplicasAreExactTogether(t *testing.T) {
	onOneNodeAndACluster(t, func(t *testing.T, url string) { replicatest.CheckExactness(t, at(url)) })
}

func TestAReplicasClockDoesNotMatter(t *testing.T) {
	replicatest.CheckClocks(t, at(valkeytest.Start(t, valkeytest.Valkey).URL()))
}

func TestRoundTripsAndWrites(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	wire := wiretest.Start(t, server.Address, ":g:", ":l:")
	r := startReplica(t, "valkey://"+wire.Address, slowdoor.Config{})
	hourly, daily := r.Limiter("hourly", "2/hour", ""), r.Limiter("daily", "9/day", "")
	takeBoth := func() {
		must(slowdoor.TakeAll(t.Context(), slowdoor.Charge{Limiter: hourly, Cost: 1}, slowdoor.Charge{Limiter: daily, Cost: 1}))
	}
	wantTrips := func(what string, want int) {
		t.Helper()
		if got := wire.Trips(); got != want {
			t.Errorf("%s took %d round trips, want %d", what, got, want)
		}
	}
	r.Guess(mara, 4)
	takeBoth()                  // both scripts are loaded now
	listed(r, slowdoor.Query{}) // and the index is built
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
		r.Guess(mara, 1)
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
				wires []*wiretest.Wire
				lost  sync.Map
			)
			for _, server := range servers {
				wires = append(wires, wiretest.Start(t, server.Address))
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

			r.Guess(mara, 2)
			must(r.Record(t.Context(), mara))
			if result := must(must(r.Begin(t.Context(), slowdoor.Login{User: "odo", IP: mara.IP})).Succeed(t.Context())); result.Device == "" {
				t.Errorf("the success gave %+v", result)
			}
			for _, rule := range []string{"user", "user_ip", "ip", "subnet"} {
				if failures, inFlight := r.Counted(rule); failures != 3 || inFlight != 0 {
					t.Errorf("%s has %d failures, and %d in flight", rule, failures, inFlight)
				}
			}
			r.WantNoOutage()

			// A limit's charge is never sent again.
			limiter := r.Limiter("a", "5/hour", "")
			must(limiter.Take(t.Context(), "k", 1))
			loseCharges := func(request []byte) bool { return bytes.Contains(request, []byte(":l:")) }
			for _, wire := range wires {
				wire.Lose.Store(&loseCharges)
			}
			must(limiter.Take(t.Context(), "k", 1))
			for _, wire := range wires {
				wire.Lose.Store(nil)
			}
			r.Await("store_recovered")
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
	r.Guess(login, 1)
	login.Device = must(must(r.Begin(t.Context(), login)).Succeed(t.Context())).Device
	id := must(r.Begin(t.Context(), login)).ID()
	must(r.Limiter("a", "5/hour", "").Take(t.Context(), "short-token", 1))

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
	first.Limiter("pdf", "5/hour", "")
	first.Await("warning Valkey's maxmemory-policy is volatile-lru")

	rotating := startReplica(t, server.URL(), slowdoor.Config{Secrets: []string{newer, secret}})
	rotating.Await("maxmemory-policy")
	if strings.Contains(rotating.Events.String(), "replica") {
		t.Errorf("a replica that agrees warns: %s", rotating.Events.String())
	}

	odd := startReplica(t, server.URL(), slowdoor.Config{Secrets: []string{strings.Repeat("o", 32)}, Policy: slowdoor.LayeredPolicy()})
	odd.Limiter("pdf", "6/hour", "")
	odd.Await("has another secret for guard login,")
	odd.Await("has another policy for guard login, limit pdf,")
}
