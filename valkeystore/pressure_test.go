//go:build unix

package valkeystore_test

import (
	"errors"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

// botnet makes n guesses at mara, each from a subnet of its own, and returns how many were admitted.
func (r *replica) botnet(n int) (admitted int) {
	for range n {
		i := bots.Add(1)
		admitted += r.guess(slowdoor.Login{User: "mara", IP: netip.AddrFrom4([4]byte{20, byte(i >> 8), byte(i), 1})}, 1)
	}
	return admitted
}

var bots atomic.Int64

func (r *replica) awaitRecoveries(n int) {
	r.t.Helper()
	webtest.Eventually(r.t, "a recovery", func() bool { return strings.Count(r.events.String(), "store_recovered") >= n })
}

func take(l *slowdoor.Limiter, t *testing.T, n int) (admitted int) {
	for range n {
		if must(l.Take(t.Context(), "k", 1)).Allowed {
			admitted++
		}
	}
	return admitted
}

// Each further outage in a row takes twice as long to end, so there are only three here.
// The root package's tests have thousands.
func TestFreezingTheServerRefillsNothing(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL()+"?timeout=1s", slowdoor.Config{})
	limiter := r.limiter("api", "10/day", "")
	var guesses, requests int
	for n := 1; n <= 3; n++ {
		server.Signal(syscall.SIGSTOP)
		guesses, requests = guesses+r.botnet(12), requests+take(limiter, t, 12)
		server.Signal(syscall.SIGCONT)
		r.awaitRecoveries(n)
		guesses, requests = guesses+r.botnet(1), requests+take(limiter, t, 1)
	}
	other := startReplica(t, server.URL(), slowdoor.Config{})
	guesses, requests = guesses+other.botnet(12), requests+take(other.limiter("api", "10/day", ""), t, 12)
	if guesses != 10 || requests != 10 {
		t.Errorf("%d guesses and %d requests were admitted", guesses, requests)
	}
}

func TestAFullServerIsObeyed(t *testing.T) {
	for name, start := range map[string]func() []*valkeytest.Server{
		"node":    func() []*valkeytest.Server { return []*valkeytest.Server{valkeytest.Start(t, valkeytest.Redis)} },
		"cluster": func() []*valkeytest.Server { return valkeytest.StartCluster(t) },
	} {
		servers := start()
		t.Run(name, func(t *testing.T) {
			ctx, url := t.Context(), servers[0].URL()
			setMemory := func(bytes string) {
				for _, server := range servers {
					server.Do("CONFIG", "SET", "maxmemory", bytes)
				}
			}
			first, early := startReplica(t, url, slowdoor.Config{}), startReplica(t, url, slowdoor.Config{})
			revoked := must(first.Trust(ctx, slowdoor.Login{User: "mara"})).Device
			if err := first.Forget(ctx, mara); err != nil {
				t.Fatal(err)
			}
			must(first.Trust(ctx, mara))
			first.botnet(10)
			odo := slowdoor.Login{User: "odo", IP: netip.MustParseAddr("198.51.100.1")}
			first.guess(odo, 3)
			take(first.limiter("api", "10/day", ""), t, 8)

			setMemory("1")
			late := startReplica(t, url, slowdoor.Config{})
			for name, r := range map[string]*replica{"early": early, "late": late} {
				owner, err := r.Begin(ctx, mara)
				if err != nil || owner.Lane() != slowdoor.LaneKnown || !must(owner.Succeed(ctx)).Settled {
					t.Fatalf("%s: the known address gets %v", name, err)
				}
				if _, err := r.Begin(ctx, slowdoor.Login{User: "mara", IP: odo.IP, Device: revoked}); reason(err) != slowdoor.ReasonLocked {
					t.Errorf("%s: a revoked token gets %v", name, err)
				}
				if locked, left, requests := r.botnet(5), r.guess(odo, 5), take(r.limiter("api", "10/day", ""), t, 5); locked != 0 || left != 2 || requests != 2 {
					t.Errorf("%s: %d guesses pass the lock, and of two that were left it admits %d guesses and %d requests", name, locked, left, requests)
				}
				if err := r.Forget(ctx, mara); !errors.Is(err, slowdoor.ErrUnavailable) || must(r.Entries(ctx, slowdoor.Query{})).Locked != 1 {
					t.Errorf("%s: Forget gives %v, or the list lacks the lock", name, err)
				}
				r.await("takes no writes (OOM")
			}

			setMemory("100mb")
			early.await("store_recovered")
			late.await("store_recovered")
			if failures, _ := first.counted("user"); failures != 10+3+2+2 {
				t.Errorf("the server has %d failures in the end", failures)
			}
		})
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
	r := &replica{t: t, Guard: must(slowdoor.New(slowdoor.Config{Store: store}))}
	opened <- store
	server.Kill()
	r.guess(mara, 3)
	server.Restart()
	if err := <-closed; err != nil {
		t.Error(err)
	}
	if admitted := startReplica(t, server.URL(), slowdoor.Config{}).guess(mara, 5); admitted != 2 {
		t.Errorf("%d more guesses were admitted", admitted)
	}
}

// Sixty goroutines that never block keep each of the others waiting for over half a
// second a turn, which is more than the timeout.
func TestBeingShortOfProcessorTimeIsNoOutage(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL()+"?timeout=500ms", slowdoor.Config{})
	r.guess(mara, 5)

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
	admitted := r.guess(mara, 1)
	done.Store(true)
	hogs.Wait()
	if r.wantNoOutage(); admitted != 0 {
		t.Error("a guess has passed the lock")
	}
}

func TestWarningsAboutTheServersSettings(t *testing.T) {
	careless := startReplica(t, valkeytest.Start(t, valkeytest.Valkey).URL(), slowdoor.Config{})
	careless.await("warning Valkey has no maxmemory")
	careless.await("warning Valkey's appendonly is off")

	// Another replica's odd secret is reported after the settings would be.
	url := valkeytest.Start(t, valkeytest.Valkey, "maxmemory 100mb", "appendonly yes").URL()
	startReplica(t, url, slowdoor.Config{Secrets: []string{strings.Repeat("o", 32)}})
	careful := startReplica(t, url, slowdoor.Config{})
	careful.await("has another secret")
	if careful.store.Close(); strings.Contains(careful.events.String(), "Valkey") {
		t.Errorf("the events are\n%s", careful.events.String())
	}
}
