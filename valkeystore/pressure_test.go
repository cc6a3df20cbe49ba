//go:build unix

package valkeystore_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func TestFreezingTheServerRefillsNothing(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, valkeytest.Valkey)
	replicatest.CheckOutagesRefillNothing(t, at(server.URL()+"?timeout=1s"), replicatest.Trouble{
		Begin: func() { server.Signal(syscall.SIGSTOP) }, End: func() { server.Signal(syscall.SIGCONT) },
	})
}

func TestAFullServerIsObeyed(t *testing.T) {
	for name, start := range map[string]func() []*valkeytest.Server{
		"node":    func() []*valkeytest.Server { return []*valkeytest.Server{valkeytest.Start(t, valkeytest.Redis)} },
		"cluster": func() []*valkeytest.Server { return valkeytest.StartCluster(t) },
	} {
		servers := start()
		setMemory := func(bytes string) {
			for _, server := range servers {
				server.Do("CONFIG", "SET", "maxmemory", bytes)
			}
		}
		full := replicatest.Trouble{Begin: func() { setMemory("1") }, End: func() { setMemory("100mb") }}
		t.Run(name, func(t *testing.T) { replicatest.CheckAFullServerIsObeyed(t, at(servers[0].URL()), full, "OOM") })
	}
}

func TestTheStoreMayBeClosedFromItsOwnEvent(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	opened, closed := make(chan *slowdoor.Store, 1), make(chan error)
	store := must(valkeystore.Open(valkeystore.Config{URL: server.URL() + "?timeout=20s", OnEvent: func(e slowdoor.Event) {
		if e.Kind == slowdoor.EventStoreRecovered {
			closed <- (<-opened).Close()
		}
	}}))
	r := &replica{T: t, Guard: must(slowdoor.New(slowdoor.Config{Store: store}))}
	opened <- store
	server.Kill()
	r.Guess(mara, 3)
	server.Restart()
	if err := <-closed; err != nil {
		t.Error(err)
	}
	if admitted := startReplica(t, server.URL(), slowdoor.Config{}).Guess(mara, 5); admitted != 2 {
		t.Errorf("%d more guesses were admitted", admitted)
	}
}

// Sixty goroutines that never block keep each of the others waiting for over half a
// second a turn, which is more than the timeout.
func TestBeingShortOfProcessorTimeIsNoOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL()+"?timeout=500ms", slowdoor.Config{})
	r.Guess(mara, 5)

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var (
		done atomic.Bool
		hogs sync.WaitGroup
	)
	for range 60 {
		hogs.Go(func() {
			for !done.Load() {
				continue
			}
		})
	}
	admitted := r.Guess(mara, 1)
	done.Store(true)
	hogs.Wait()
	if r.WantNoOutage(); admitted != 0 {
		t.Error("a guess has passed the lock")
	}
}

func TestWarningsAboutTheServersSettings(t *testing.T) {
	careless := startReplica(t, valkeytest.Start(t, valkeytest.Valkey).URL(), slowdoor.Config{})
	careless.Await("warning Valkey has no maxmemory")
	careless.Await("warning Valkey's appendonly is off")

	// Another replica's odd secret is reported after the settings would be.
	url := valkeytest.Start(t, valkeytest.Valkey, "maxmemory 100mb", "appendonly yes").URL()
	startReplica(t, url, slowdoor.Config{Secrets: []string{strings.Repeat("o", 32)}})
	careful := startReplica(t, url, slowdoor.Config{})
	careful.Await("has another secret")
	if careful.Store.Close(); strings.Contains(careful.Events.String(), "Valkey") {
		t.Errorf("the events are\n%s", careful.Events.String())
	}
}
