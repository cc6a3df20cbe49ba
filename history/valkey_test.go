package history_test

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/internal/testkit/wiretest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func onValkey(t *testing.T, url string) replica {
	w := &world{t: t, store: must(valkeystore.Open(valkeystore.Config{URL: url})), now: time.Now}
	t.Cleanup(func() { w.store.Close() })
	return w.start(0)
}

func (r replica) flushEventually() {
	webtest.Eventually(r.w.t, "a flush", func() bool { return r.Flush(r.w.t.Context()) == nil })
}

func (r replica) wantFailures(n int) {
	r.w.t.Helper()
	got, attempts := r.report(history.Query{}), r.attempts("mara")
	if got.Failures != n || got.Targets[0].Count != n || len(attempts) != 1 || attempts[0].Count != n {
		r.w.t.Errorf("want %d failures, got %d, the targets %s and the attempts %v", n, got.Failures, leaders(got.Targets), attempts)
	}
}

func TestReplicasThatRaceLoseNothing(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"one node": func(t *testing.T) string { return valkeytest.Start(t, valkeytest.Valkey).URL() },
		"cluster":  func(t *testing.T) string { return valkeytest.StartCluster(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			replicas := []replica{onValkey(t, url), onValkey(t, url), onValkey(t, url)}
			var racing sync.WaitGroup
			for _, r := range replicas {
				racing.Go(func() {
					for range 30 {
						r.fail("mara", home, 1)
						r.flushEventually()
					}
				})
			}
			racing.Wait()
			for _, r := range replicas {
				r.wantFailures(90)
			}
		})
	}
}

func TestAWriteWhoseReplyIsLostCountsOnce(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	wire := wiretest.Start(t, server.Address)
	r, other := onValkey(t, "valkey://"+wire.Address), onValkey(t, server.URL())
	r.flush()
	// The lists are the first record with the name in it, and the attempts the only one with an outcome.
	for i, inRecord := range []string{"mara", "\x06failed"} {
		var lost atomic.Int64
		wire.Lose.Store(new(func(request []byte) bool { return bytes.Contains(request, []byte(inRecord)) && lost.Add(1) > 0 }))
		r.fail("mara", home, 10)
		if err := r.Flush(t.Context()); !errors.Is(err, slowdoor.ErrUnavailable) || lost.Load() == 0 {
			t.Fatalf("with %d replies lost, the flush gets %v", lost.Load(), err)
		}
		wire.Lose.Store(nil)
		other.fail("mara", home, 1)
		other.flush()

		webtest.Eventually(t, "the store to be back", func() bool { return !r.w.store.Health().Down })
		r.wantFailures(11 * (i + 1))
		r.flushEventually()
		other.wantFailures(11 * (i + 1))
	}
}

func TestAnOutageIsWrittenAfterwards(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := onValkey(t, server.URL())
	server.Kill()
	for range 3 {
		r.fail("mara", home, 2)
		if err := r.Flush(t.Context()); !errors.Is(err, slowdoor.ErrUnavailable) {
			t.Fatalf("a flush gets %v", err)
		}
	}
	attempts, err := r.Attempts(t.Context(), "", "", slowdoor.Login{User: "mara"})
	if got := r.report(history.Query{}); !got.Partial || got.Failures != 6 || got.Gaps != nil || len(attempts) != 1 || !errors.Is(err, slowdoor.ErrUnavailable) {
		t.Errorf("meanwhile the report is %+v, and the attempts %v with %v", got, attempts, err)
	}
	server.Restart()
	r.flushEventually()
	onValkey(t, server.URL()).wantFailures(6)

	// Keys that something else has overwritten do not stop it for good.
	for _, key := range server.Keys() {
		if strings.Contains(key, "history.") {
			server.Do("SET", key, "x")
		}
	}
	r.fail("mara", home, 1)
	if r.flush(); r.report(history.Query{}).Unreadable == 0 {
		t.Error("the report does not say that records are unreadable")
	}
}
