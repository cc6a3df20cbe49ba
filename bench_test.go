package slowdoor_test

import (
	"context"
	"net/netip"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/slowdoor/slowdoor"
)

// attackers returns n logins that share no name, address or subnet.
func attackers(n int) []slowdoor.Login {
	logins := make([]slowdoor.Login, n)
	for i := range logins {
		logins[i] = slowdoor.Login{User: "user" + strconv.Itoa(i), IP: bot(i), Secret: "password" + strconv.Itoa(i)}
	}
	return logins
}

func beginAndFail(g *slowdoor.Guard, login slowdoor.Login) {
	ctx := context.Background()
	must(must(g.Begin(ctx, login)).Fail(ctx))
}

// BenchmarkPeer is the yardstick: one decision of x/time/rate in a locked map.
func BenchmarkPeer(b *testing.B) {
	var mu sync.Mutex
	limiters := map[netip.Addr]*rate.Limiter{home: rate.NewLimiter(rate.Every(time.Minute), 5)}
	for b.Loop() {
		mu.Lock()
		limiter := limiters[home]
		mu.Unlock()
		limiter.Allow()
	}
}

func BenchmarkRefusal(b *testing.B) {
	g := newGuard(b, slowdoor.Config{})
	for range 5 {
		beginAndFail(g, mara)
	}
	ctx, login := b.Context(), slowdoor.Login{User: "mara", IP: home, Secret: "guess"}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := g.Begin(ctx, login); err == nil {
			b.Fatal("admitted")
		}
	}
}

// Every attempt is admitted and counted in full. With existing keys, 1,000
// clients take turns and the clock skips two days per round.
func BenchmarkBeginFail(b *testing.B) {
	b.Run("existing_keys", func(b *testing.B) {
		var skipped time.Duration
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{
			Now: func() time.Time { return time.Now().Add(skipped) }, PruneInterval: time.Hour,
		})
		defer store.Close()
		g, logins := newGuard(b, slowdoor.Config{Store: store}), attackers(1000)
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if i%len(logins) == 0 {
				skipped += 48 * time.Hour
			}
			beginAndFail(g, logins[i%len(logins)])
		}
	})
	b.Run("new_keys_in_a_full_store", func(b *testing.B) {
		const filling = 150_000 // at seven keys each
		g, logins := newGuard(b, slowdoor.Config{}), attackers(1_000_000)
		for _, login := range logins[:filling] {
			beginAndFail(g, login)
		}
		b.ReportAllocs()
		for i := filling; b.Loop(); i++ {
			beginAndFail(g, logins[i%len(logins)])
		}
	})
}

func BenchmarkBytesPerKey(b *testing.B) {
	heap := func() float64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	logins := attackers(140_000)
	for b.Loop() {
		before := heap()
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		g := must(slowdoor.New(slowdoor.Config{Store: store}))
		for _, login := range logins {
			beginAndFail(g, login)
		}
		keys := float64(must(store.Len(b.Context())))
		b.ReportMetric((heap()-before)/keys, "B/key")
		b.ReportMetric(keys, "keys")
		b.ReportMetric(0, "ns/op")
		store.Close()
	}
	runtime.KeepAlive(logins)
}
