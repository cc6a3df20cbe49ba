//go:build unix

package pgstore_test

import (
	"errors"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/pgstore"
)

func stopped(s *pgtest.Server) replicatest.Trouble {
	return replicatest.Trouble{Begin: s.Stop, End: func() { s.Restart() }}
}

func TestAStoppedServer(t *testing.T) {
	server := startServer(t)
	t.Run("guards", func(t *testing.T) { replicatest.CheckGuardsInAnOutage(t, at(server.URL()), stopped(server)) })
	t.Run("limits", func(t *testing.T) { replicatest.CheckLimitsInAnOutage(t, at(server.URL()), stopped(server)) })
}

func TestAFrozenServer(t *testing.T) {
	server := startServer(t)
	replicatest.CheckOutagesRefillNothing(t, at(server.URL()+"&timeout=1s"), replicatest.Trouble{Begin: server.Freeze, End: server.Thaw})
}

func TestAServerThatStopsBehindPgBouncer(t *testing.T) {
	server := startServer(t)
	replicatest.CheckGuardsInAnOutage(t, at(server.StartBouncer(t)+"&timeout=2s"), stopped(server))
}

func TestAReadOnlyServerIsObeyed(t *testing.T) {
	server := startServer(t)
	replicatest.CheckAFullServerIsObeyed(t, at(server.URL()), replicatest.Trouble{
		Begin: func() { server.Set("default_transaction_read_only", "on") },
		End:   func() { server.Set("default_transaction_read_only", "off") },
	}, "ERROR: cannot execute")
}

func TestStartingWithoutTheServer(t *testing.T) {
	server := startServer(t)
	server.Stop()
	r, wrong := startReplica(t, server.URL()), startReplica(t, strings.Replace(server.URL(), pgtest.Password, "hunter2", 1))
	if admitted := r.Guess(mara, 10); admitted != 1 || !r.Store.Health().Down {
		t.Errorf("%d guesses were admitted, and the health is %+v", admitted, r.Store.Health())
	}

	server.Restart("autovacuum=off")
	r.Await("store_recovered")
	if admitted := startReplica(t, server.URL()).Guess(mara, 10); admitted != 4 {
		t.Errorf("another replica admits %d more guesses", admitted)
	}
	r.Await("warning Postgres's autovacuum is off")
	wrong.Await("the outage goes on")
	if events := r.Events.String() + wrong.Events.String(); strings.Contains(events, pgtest.Password) || strings.Contains(events, "hunter2") {
		t.Errorf("a password is in the events:\n%s", events)
	}
}

func TestAStoreWithNoOnEventLogsAnOutage(t *testing.T) {
	var logged webtest.Log
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // which is where slog's default logger writes

	store := must(pgstore.Open(pgstore.Config{URL: "postgres://me:hunter2@/app?host=" + t.TempDir()})) // which has no socket
	defer store.Close()
	for deadline := time.Now().Add(10 * time.Second); logged.String() == "" && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if text := logged.String(); !strings.Contains(text, "WARN slowdoor: store_failed") || strings.Contains(text, "hunter2") {
		t.Errorf("it has logged %q", text)
	}
}

// With these settings the server keeps a commit in its memory for ten seconds.
func TestARevocationOutlivesACrashWithoutSynchronousCommit(t *testing.T) {
	server := startServer(t)
	server.Set("wal_writer_delay", "10000")
	r := startReplica(t, server.URL()+"&synchronous_commit=off")
	stolen := slowdoor.Login{User: "mara", IP: mara.IP, Device: must(r.Trust(t.Context(), mara)).Device}
	server.Do("checkpoint")
	if err := r.Forget(t.Context(), mara); err != nil {
		t.Fatal(err)
	}
	server.Crash()
	server.Restart()
	if lane := must(startReplica(t, server.URL()).Begin(t.Context(), stolen)).Lane(); lane != slowdoor.LaneStranger {
		t.Errorf("the stolen token is in the %s lane", lane)
	}
}

func TestWhatIsNoOutage(t *testing.T) {
	server, ctx := startServer(t), t.Context()
	r := startReplica(t, server.URL())
	limiter := r.Limiter("a", "5/hour", "")
	r.Guess(mara, 2)
	must(limiter.Take(ctx, "k", 1))

	server.Do("update slowdoor.slowdoor_state set value = 'something else'")
	if _, err := limiter.Take(ctx, "k", 1); err == nil || errors.Is(err, slowdoor.ErrUnavailable) {
		t.Errorf("a damaged key gives %v", err)
	}
	if _, err := r.Begin(ctx, mara); err == nil || replicatest.Reason(err) != "" {
		t.Errorf("a damaged cell gives %v", err)
	}
	if err := limiter.Reset(ctx, "k"); err != nil || replicatest.Take(limiter, t, 6) != 5 {
		t.Errorf("Reset gives %v, or does not mend the key", err)
	}

	server.Do("select pg_terminate_backend(pid, 20000) from pg_stat_activity where application_name = 'slowdoor'")
	if admitted := r.Guess(replicatest.Stranger(1), 1); admitted != 1 {
		t.Error("a guess is refused after the server has closed the connections")
	}
	r.WantNoOutage()
}

func TestANewerVersionsMigrationStopsARunningReplica(t *testing.T) {
	server := startServer(t)
	r := startReplica(t, server.URL())
	server.Do("update slowdoor.slowdoor_format set version = version + 1")
	r.Await("run the newer version here too")
	if admitted := r.Guess(mara, 7); admitted != 5 || pgtest.Value[int](server, "select count(*) from slowdoor.slowdoor_state") != 0 {
		t.Errorf("it admits %d guesses, or writes to a table that it does not know", admitted)
	}
}
