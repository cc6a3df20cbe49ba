//go:build unix

package pgstore_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/pgstore"
)

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool := must(pgxpool.New(t.Context(), url))
	t.Cleanup(pool.Close)
	return pool
}

// The example needs a server, so it has no output for go test to check.
func TestTheExampleRuns(t *testing.T) {
	server := pgtest.Start(t)
	t.Setenv("DATABASE_URL", server.URL())
	t.Setenv("SLOWDOOR_SECRET", replicatest.Secret)
	Example()
	if failures, _ := startReplica(t, server.URL()).Counted("user"); failures != 1 {
		t.Errorf("another replica counts %d failures", failures)
	}
}

func TestOnTheProgramsPool(t *testing.T) {
	server := startServer(t)

	t.Run("its connection is left as it was", func(t *testing.T) {
		pool := newPool(t, server.URL()+"&pool_max_conns=1&statement_timeout=7s")
		session := func() (state string) {
			const query = `select concat_ws(' ', pg_backend_pid(), (select count(*) from pg_locks where locktype = 'advisory'),
				(select string_agg(name || '=' || setting, ' ' order by name) from pg_settings))`
			if err := pool.QueryRow(t.Context(), query).Scan(&state); err != nil {
				t.Fatal(err)
			}
			return state
		}
		before := session()
		r := replicatest.Start(t, with(pgstore.Config{Pool: pool, Schema: "borrowed"}), slowdoor.Config{})
		if admitted := r.Guess(mara, 7); admitted != 5 || must(r.Entries(t.Context(), slowdoor.Query{})).Locked != 1 {
			t.Errorf("%d guesses were admitted, or the lock is not listed", admitted)
		}
		r.WantNoOutage()
		r.Store.Close()
		if after := session(); after != before {
			t.Errorf("the session was\n%s\nand is\n%s", before, after)
		}
	})

	t.Run("a pool with no connection to spare is an outage", func(t *testing.T) {
		pool := newPool(t, server.URL()+"&pool_max_conns=1")
		r := replicatest.Start(t, func(onEvent func(slowdoor.Event)) (*slowdoor.Store, error) {
			return pgstore.Open(pgstore.Config{Pool: pool, Schema: "starved", OnEvent: onEvent})
		}, slowdoor.Config{})
		held := must(pool.Acquire(t.Context()))
		admitted := r.Guess(mara, 7)
		r.Await("store_failed")
		held.Release()
		r.Await("store_recovered")
		if failures, _ := r.Counted("user"); admitted != 5 || failures != 5 {
			t.Errorf("%d guesses were admitted, and the server has %d", admitted, failures)
		}
	})

	t.Run("a restart", func(t *testing.T) {
		replicatest.CheckGuardsInAnOutage(t, with(pgstore.Config{Pool: newPool(t, server.URL())}), stopped(server))
	})
}
