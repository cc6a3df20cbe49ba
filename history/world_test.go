package history_test

import (
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/store"
)

var (
	evening = time.Date(2030, 1, 1, 22, 0, 0, 0, time.UTC)
	secrets = []string{strings.Repeat("s", 32)}
	home    = netip.MustParseAddr("198.51.100.1")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bot(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) }

// A world is a store on a clock that stands still unless moved.
type world struct {
	t       testing.TB
	store   *slowdoor.Store
	now     func() time.Time
	elapsed atomic.Int64
}

func newWorld(t testing.TB) *world {
	w := &world{t: t}
	w.now = func() time.Time { return evening.Add(time.Duration(w.elapsed.Load())) }
	w.store = slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: w.now})
	t.Cleanup(func() { w.store.Close() })
	return w
}

func (w *world) advance(d time.Duration) { w.elapsed.Add(int64(d)) }

// A replica is a recorder that writes only when it is told to.
type replica struct {
	*history.Recorder
	w *world
}

func (w *world) start(keep time.Duration) replica {
	r := must(history.Open(history.Config{Store: w.store, Secrets: secrets, Keep: keep, Now: w.now, Replica: "here"}))
	r.Unattended()
	return replica{r, w}
}

func (r replica) flush() {
	r.w.t.Helper()
	if err := r.Flush(r.w.t.Context()); err != nil {
		r.w.t.Fatal(err)
	}
}

func (r replica) report(q history.Query) *history.Report {
	return must(r.Report(r.w.t.Context(), q))
}

func (r replica) attempts(user string) []history.Attempt {
	return must(r.Attempts(r.w.t.Context(), "", "", slowdoor.Login{User: user}))
}

// guard returns a guard that tells the replica its events.
func (r replica) guard() *slowdoor.Guard {
	g := must(slowdoor.New(slowdoor.Config{Store: r.w.store, Secrets: secrets, OnEvent: r.Observe, Signals: &slowdoor.Signals{Manual: true}}))
	r.w.t.Cleanup(func() { g.Close() })
	return g
}

func event(kind slowdoor.EventKind, user string, ip netip.Addr) slowdoor.Event {
	return slowdoor.Event{Kind: kind, Guard: "login", User: user, IP: ip, Lane: slowdoor.LaneStranger}
}

func failure(user string, ip netip.Addr) slowdoor.Event {
	return event(slowdoor.EventLoginFailed, user, ip)
}

func (r replica) fail(user string, ip netip.Addr, times int) {
	for range times {
		r.Observe(failure(user, ip))
	}
}

func (w *world) space() store.Space {
	return store.Of(w.store).Space("history.", store.Bounds{MaxKeys: 2_000_000})
}

// records returns all that history has stored.
func (w *world) records() map[store.Key]string {
	all := map[store.Key]string{}
	if err := w.space().Scan(w.t.Context(), func(_ int64, key store.Key, value []byte) { all[key] = string(value) }); err != nil {
		w.t.Fatal(err)
	}
	return all
}

func (w *world) put(key store.Key, value string) {
	cells := []store.Cell{{Key: key}}
	err := w.space().Update(w.t.Context(), cells, func(now int64) {
		cells[0] = store.Cell{Key: key, Value: []byte(value), Changed: true, Expires: now + history.DefaultKeep.Milliseconds()}
	})
	if err != nil {
		w.t.Fatal(err)
	}
}

func size(records map[store.Key]string) (bytes int) {
	for _, value := range records {
		bytes += len(value)
	}
	return bytes
}

func check(err error) { must(0, err) }
