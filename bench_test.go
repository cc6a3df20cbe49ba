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
	logins := attackers(140_000)
	for b.Loop() {
		before := liveHeap()
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		g := must(slowdoor.New(slowdoor.Config{Store: store}))
		for _, login := range logins {
			beginAndFail(g, login)
		}
		keys := float64(must(store.Len(b.Context())))
		b.ReportMetric((liveHeap()-before)/keys, "B/key")
		b.ReportMetric(keys, "keys")
		b.ReportMetric(0, "ns/op")
		store.Close()
	}
	runtime.KeepAlive(logins)
}

// Every request is admitted. For one key the real clock also skips ahead, so
// that requests come at nine tenths of the rate.
func BenchmarkLimiter(b *testing.B) {
	run := func(b *testing.B, cfg slowdoor.LimitConfig, keyCount int, step time.Duration) {
		start, elapsed := time.Now(), time.Duration(0)
		cfg.Name, cfg.Store = "bench", slowdoor.NewMemoryStore(slowdoor.MemoryConfig{
			Now: func() time.Time { return start.Add(elapsed + time.Since(start)) }, PruneInterval: time.Hour,
		})
		defer cfg.Store.Close()
		keys := make([]string, keyCount)
		for i := range keys {
			keys[i] = bot(i).String()
		}
		l, before := must(slowdoor.NewLimiter(cfg)), liveHeap()
		for _, key := range keys {
			passes(l, key, 1)
		}
		perKey := (liveHeap() - before) / float64(keyCount)

		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if elapsed += step; passes(l, keys[i%keyCount], 1) == 0 {
				b.Fatal("refused")
			}
		}
		if keyCount > 1 {
			b.ReportMetric(perKey, "B/key")
		}
	}
	for _, algorithm := range algorithms {
		cfg := atOnce(algorithm, "1000000/hour")
		b.Run(string(algorithm)+"/one_key", func(b *testing.B) { run(b, cfg, 1, 4*time.Millisecond) })
		b.Run(string(algorithm)+"/million_keys", func(b *testing.B) { run(b, cfg, 1_000_000, 0) })
	}
	// The log above holds up to 900,000 requests, and this one 900.
	b.Run("sliding_log/one_key_short_log", func(b *testing.B) { run(b, atOnce(slowdoor.SlidingLog, "1000/4s"), 1, 4444*time.Microsecond) })
}
