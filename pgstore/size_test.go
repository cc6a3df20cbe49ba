//go:build unix

package pgstore_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/pgstore"
)

// addRows fills a schema's table with keys that nothing uses, and that expire at a time.
func addRows(server *pgtest.Server, schema string, n int, expires time.Time) {
	server.Do("insert into " + schema + ".slowdoor_state select 'x'::bytea || int4send(n), " + strconv.FormatInt(expires.UnixMilli(), 10) +
		", false, false, 'value' from generate_series(1, " + strconv.Itoa(n) + ") n")
}

func TestPruning(t *testing.T) {
	server := startServer(t)
	r := replicatest.Start(t, with(pgstore.Config{URL: server.URL(), PruneInterval: time.Hour}), slowdoor.Config{})
	r.Guess(mara, 5)
	live := must(r.Store.Len(t.Context()))
	addRows(server, "slowdoor", 20_000, time.UnixMilli(1))
	server.Do("create table removals (transaction xid8)",
		`create function note() returns trigger language plpgsql as 'begin insert into public.removals values (pg_current_xact_id()); return null; end'`,
		"create trigger note after delete on slowdoor.slowdoor_state for each row execute function note()")

	// Pruning passes over a row that is being written.
	writer := server.Connect()
	defer writer.Close(t.Context())
	must(writer.Exec(t.Context(), "begin; select from slowdoor.slowdoor_state where expires = 1 limit 1 for update"))
	if pruned, left := must(r.Store.Prune(t.Context())), must(r.Store.Len(t.Context())); pruned != 19_999 || left != live+1 {
		t.Errorf("%d rows were pruned, and %d are left where %d are live", pruned, left, live)
	}
	if most := pgtest.Value[int](server, "select count(*) from removals group by transaction order by 1 desc limit 1"); most > 4000 {
		t.Errorf("one transaction has removed %d rows", most)
	}
	if r.Guess(mara, 1) != 0 {
		t.Error("the lock is gone")
	}
}

func TestAFullTableIsAnOutageUntilItIsPruned(t *testing.T) {
	server := startServer(t)
	cfg := pgstore.Config{URL: server.URL(), MaxRows: 1000, PruneInterval: 50 * time.Millisecond}
	r := replicatest.Start(t, with(cfg), slowdoor.Config{})
	r.Guess(mara, 3)
	addRows(server, "slowdoor", 2000, time.Now().Add(time.Hour))
	r.Await("takes no writes (its table is full")

	rows := must(r.Store.Len(t.Context()))
	late := replicatest.Start(t, with(cfg), slowdoor.Config{})
	if left, stranger := late.Guess(mara, 5), late.Guess(replicatest.Stranger(1), 1); left != 2 || stranger != 1 || must(r.Store.Len(t.Context())) != rows {
		t.Errorf("it admits %d of the two guesses that were left and %d of a stranger's one, or the table has grown", left, stranger)
	}

	server.Do("update slowdoor.slowdoor_state set expires = 1 where value = 'value'")
	webtest.Eventually(t, "the rows to be pruned", func() bool { return must(r.Store.Len(t.Context())) < 100 })
	server.Do("analyze") // or the server's count of rows could take ten seconds to follow
	late.Await("store_recovered")
	if failures, _ := late.Counted("user"); failures != 6 {
		t.Errorf("the server has %d failures in the end", failures)
	}
}

func TestTheTotalsOfALargeGuardAreEstimated(t *testing.T) {
	server := startServer(t)
	r := startReplica(t, server.URL())
	r.Guess(mara, 5)
	few := must(r.Entries(t.Context(), slowdoor.Query{}))

	// Each of the rows is copied under other addresses.
	const copies = 10_000
	server.Do(`insert into slowdoor.slowdoor_state select overlay(key placing int4send(n) from 30), expires, heavy, pair, value
		from slowdoor.slowdoor_state, generate_series(1, ` + strconv.Itoa(copies) + `) n`)
	many, want := must(r.Entries(t.Context(), slowdoor.Query{})), few.Tracked*(copies+1)
	if few.Estimated || !many.Estimated || many.Tracked < want*9/10 || many.Tracked > want*11/10 || many.Locked != few.Locked*(copies+1) {
		t.Errorf("of %d entries it counts %d, with %d locks", want, many.Tracked, many.Locked)
	}
}
