//go:build unix

package valkeystore_test

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestAGuardInAnOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	replicatest.CheckGuardsInAnOutage(t, at(server.URL()), replicatest.Trouble{Begin: server.Kill, End: server.Restart})
}

func TestLimitsInAnOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	replicatest.CheckLimitsInAnOutage(t, at(server.URL()), replicatest.Trouble{Begin: server.Kill, End: server.Restart})
}

func TestStartingWithoutTheServer(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Redis, "maxmemory 100mb", "appendonly yes")
	server.Kill()
	absent := startReplica(t, server.URL(), slowdoor.Config{})
	listener := must(net.Listen("tcp", server.Address)) // accepts, and never answers
	silent := startReplica(t, server.URL()+"?timeout=1s", slowdoor.Config{})
	for _, r := range []*replica{absent, silent} {
		if admitted := r.Guess(mara, 10); admitted != 1 || !r.Store.Health().Down {
			t.Errorf("%d guesses were admitted, and the health is %+v", admitted, r.Store.Health())
		}
	}

	listener.Close()
	server.Restart()
	for _, r := range []*replica{absent, silent} {
		r.Await("store_recovered")
		if events := r.Events.String(); strings.Count(events, "\n") != 2 || !strings.HasPrefix(events, "store_failed") {
			t.Errorf("the events are\n%s", events)
		}
	}
	if admitted := absent.Guess(mara, 3) + silent.Guess(mara, 3); admitted != 3 {
		t.Errorf("together they admit %d more guesses", admitted)
	}
}

func TestWhatIsNoOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	var reported []slowdoor.Event
	limiter := must(slowdoor.NewLimiter(slowdoor.LimitConfig{
		Name: "a", Rate: must(slowdoor.ParseRate("5/hour")), Store: r.Store, OnEvent: func(e slowdoor.Event) { reported = append(reported, e) },
	}))
	r.Guess(mara, 2)
	must(limiter.Take(t.Context(), "k", 1))

	server.Do("SCRIPT", "FLUSH")
	r.Guess(mara, 1)
	if failures, _ := r.Counted("user"); failures != 3 || must(limiter.Take(t.Context(), "k", 1)).Remaining != 3 {
		t.Errorf("after SCRIPT FLUSH the count is %d", failures)
	}

	for _, key := range server.Keys() {
		server.Do("SET", key, "something else")
	}
	for range 2 {
		if _, err := limiter.Take(t.Context(), "k", 1); err == nil || errors.Is(err, slowdoor.ErrUnavailable) {
			t.Errorf("a damaged key gives %v", err)
		}
	}
	if len(reported) != 1 || reported[0].Kind != slowdoor.EventLimitFailed {
		t.Errorf("the limiter reported %+v", reported)
	}
	if _, err := r.Begin(t.Context(), mara); err == nil || replicatest.Reason(err) != "" {
		t.Errorf("a damaged cell gives %v", err)
	}
	r.WantNoOutage()
}

func TestAServerThatIsAllButFullStaysDown(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "appendonly yes")
	server.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(int(info(server, "used_memory"))+600_000))
	r := startReplica(t, server.URL(), slowdoor.Config{})
	webtest.Eventually(t, "some tries to recover", func() bool { return r.Store.Health().Failures >= 3 })
	server.Do("CONFIG", "SET", "maxmemory", "100mb")
	r.Await("store_recovered")
	if events := r.Events.String(); strings.Count(events, "\n") != 2 || !strings.Contains(events, "OOM") {
		t.Errorf("the events are\n%s", events)
	}
}

func TestAWrongPasswordIsReportedOnceTheServerIsBack(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "requirepass right")
	server.Kill()
	r := startReplica(t, "valkey://:wrong@"+server.Address, slowdoor.Config{})
	server.Restart()
	r.Await("the outage goes on (WRONGPASS")
}
