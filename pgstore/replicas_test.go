//go:build unix

package pgstore_test

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/wiretest"
	"github.com/slowdoor/slowdoor/pgstore"
)

func TestReplicasAreExactTogether(t *testing.T) {
	server := startServer(t)
	t.Run("where transactions are repeatable read by default", func(t *testing.T) {
		replicatest.CheckExactness(t, at(server.URL()+"&default_transaction_isolation=repeatable%20read"))
	})
	// A pool prepares its statements by default, which this PgBouncer cannot carry.
	t.Run("on the program's pool, through PgBouncer", func(t *testing.T) {
		replicatest.CheckExactness(t, with(pgstore.Config{Pool: newPool(t, server.StartBouncer(t)+"&pool_max_conns=16"), Schema: "bounced"}))
	})
}

func TestReplicas(t *testing.T) {
	server := startServer(t)
	for name, test := range map[string]func(t *testing.T, server *pgtest.Server, options string){
		"starting_together": testStartingTogether,
		"round_trips":       testRoundTrips,
		"lost_replies":      testLostReplies,
		"stalled_replica":   testAStalledReplica,
		"secrets":           testNothingStoredIsSecret,
		"differences":       testDifferences,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, "&schema="+name) })
	}
}

func testStartingTogether(t *testing.T, server *pgtest.Server, options string) {
	var (
		starting sync.WaitGroup
		admitted atomic.Int64
	)
	for range 8 {
		starting.Go(func() {
			r := startReplica(t, server.URL()+options)
			admitted.Add(int64(r.Guess(mara, 1)))
			r.WantNoOutage()
		})
	}
	if starting.Wait(); admitted.Load() != 5 {
		t.Errorf("%d guesses were admitted", admitted.Load())
	}
}

// These are in the statements that read and write a batch's rows.
const reads, writes = "where key = any($1)", "from fresh"

func testRoundTrips(t *testing.T, server *pgtest.Server, options string) {
	wire := wiretest.Start(t, server.Address, reads, writes)
	r := startReplica(t, pgtest.URL(wire.Address)+options)
	hourly, daily := r.Limiter("hourly", "1/hour", ""), r.Limiter("daily", "9/day", "")
	takeBoth := func() {
		must(slowdoor.TakeAll(t.Context(), slowdoor.Charge{Limiter: hourly, Cost: 1}, slowdoor.Charge{Limiter: daily, Cost: 1}))
	}
	for _, step := range []struct {
		what string
		do   func()
		want int
	}{
		{"five admissions and settlements", func() { r.Guess(mara, 5) }, 20},
		{"two limits", takeBoth, 2},
		{"a guard's refusal", func() { r.Guess(mara, 1) }, 1},
		{"a limit's refusal", takeBoth, 1},
	} {
		step.do()
		if got := wire.Trips(); got != step.want {
			t.Errorf("%s took %d round trips, want %d", step.what, got, step.want)
		}
	}
}

func testLostReplies(t *testing.T, server *pgtest.Server, options string) {
	wire := wiretest.Start(t, server.Address)
	loseOne := func(statement string) {
		var lost atomic.Bool
		wire.Lose.Store(new(func(request []byte) bool { return bytes.Contains(request, []byte(statement)) && !lost.Swap(true) }))
	}

	r := startReplica(t, pgtest.URL(wire.Address)+options)
	loseOne(reads)
	r.Guess(mara, 1)
	r.WantNoOutage() // a read is sent again

	loseOne(writes)
	must(r.Record(t.Context(), mara))
	r.Await("store_recovered")
	if failures, inFlight := r.Counted("user"); failures != 2 || inFlight != 0 {
		t.Errorf("after two guesses there are %d failures, and %d in flight", failures, inFlight)
	}

	r = startReplica(t, pgtest.URL(wire.Address)+options)
	limiter := r.Limiter("a", "5/hour", "")
	must(limiter.Take(t.Context(), "k", 1))
	loseOne(writes)
	must(limiter.Take(t.Context(), "k", 1))
	r.Await("store_recovered")
	if got := must(limiter.Peek(t.Context(), "k", 1)); got.Remaining != 3 {
		t.Errorf("after two requests %d of 5 remain", got.Remaining)
	}
}

// A replica locks a key before reading it only after it has lost a race. Here one is made
// to lose, and its next write is then held up for as long as another replica needs the key.
func testAStalledReplica(t *testing.T, server *pgtest.Server, options string) {
	wire := wiretest.Start(t, server.Address)
	stalled, other := startReplica(t, pgtest.URL(wire.Address)+options), startReplica(t, server.URL()+options)
	limiter := other.Limiter("a", "9/hour", "")
	var admitted, sent atomic.Int64
	wire.Lose.Store(new(func(request []byte) bool {
		if bytes.Contains(request, []byte(writes)) && sent.Add(1) <= 2 {
			admitted.Add(int64(replicatest.Take(limiter, t, 1)))
		}
		return false
	}))
	admitted.Add(int64(replicatest.Take(stalled.Limiter("a", "9/hour", ""), t, 1)))
	wire.Lose.Store(nil)

	other.WantNoOutage()
	if stalled.Store.Health().Down {
		stalled.Await("store_recovered")
	}
	if left := must(limiter.Peek(t.Context(), "k", 1)).Remaining; admitted.Load() != 3 || left != 6 {
		t.Errorf("%d requests were admitted, and %d of 9 remain", admitted.Load(), left)
	}
}

func testNothingStoredIsSecret(t *testing.T, server *pgtest.Server, options string) {
	r, login := startReplica(t, server.URL()+options), mara
	login.Secret = "hunter2"
	r.Guess(login, 1)
	login.Device = must(must(r.Begin(t.Context(), login)).Succeed(t.Context())).Device
	id := must(r.Begin(t.Context(), login)).ID()
	must(r.Limiter("a", "5/hour", "").Take(t.Context(), "short-token", 1))

	stored := string(pgtest.Value[[]byte](server, "select string_agg(key || value, '') from secrets.slowdoor_state"))
	for _, hidden := range []string{login.Secret, login.Device[:20], id[:20], replicatest.Secret, "short-token"} {
		if strings.Contains(stored, hidden) || !strings.Contains(stored, "mara") {
			t.Errorf("the table has %s, or lacks the name", hidden)
		}
	}
}

func testDifferences(t *testing.T, server *pgtest.Server, options string) {
	first := startReplica(t, server.URL()+options)
	odd := replicatest.Start(t, at(server.URL()+options), slowdoor.Config{Secrets: []string{strings.Repeat("o", 32)}, Policy: slowdoor.LayeredPolicy()})
	odd.Await("has another secret for guard login,")
	odd.Await("has another policy for guard login,")
	first.Store.Close()
	if n := pgtest.Value[int](server, "select count(*) from differences.slowdoor_replicas"); n != 1 {
		t.Errorf("%d replicas are announced after one of two has left", n)
	}
}

// The check's other clock is a synctest bubble, in which a pool from outside cannot open a
// connection. So this pool opens all of its own first.
func TestAReplicasClockDoesNotMatter(t *testing.T) {
	pool := newPool(t, startServer(t).URL()+"&pool_max_conns=12")
	var releases []func()
	for range pool.Config().MaxConns {
		conn, err := pool.Acquire(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		releases = append(releases, conn.Release)
	}
	for _, release := range releases {
		release()
	}
	replicatest.CheckClocks(t, with(pgstore.Config{Pool: pool}))
}
