package slowdoor_test

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestMain(m *testing.M) {
	scenario.Seed()
	m.Run()
}

var (
	home = netip.MustParseAddr("192.0.2.7")
	mara = slowdoor.Login{User: "mara", IP: home}
)

// bot returns the nth of a botnet's addresses, each in a subnet of its own.
func bot(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})
}

type fakeClock struct{ elapsed atomic.Int64 }

func (c *fakeClock) now() time.Time          { return time.Unix(1_900_000_000, c.elapsed.Load()) }
func (c *fakeClock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// tester is what the helpers need of *testing.T, *testing.B and *rapid.T.
type tester interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
}

func newGuard(t tester, cfg slowdoor.Config) *slowdoor.Guard {
	t.Helper()
	g, err := slowdoor.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g
}

func newGuardOnFakeClock(t tester, cfg slowdoor.Config) (*slowdoor.Guard, *fakeClock) {
	t.Helper()
	clock := &fakeClock{}
	cfg.Store = slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock.now})
	t.Cleanup(func() { cfg.Store.Close() })
	return newGuard(t, cfg), clock
}

// must returns a value whose error no test expects.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func refusal(err error) slowdoor.RefusedError {
	if r, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return *r
	}
	return slowdoor.RefusedError{}
}
