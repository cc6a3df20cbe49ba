package history_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// BenchmarkObserve runs the recorder's flushes too. With -cpu 1, their time is in the result.
func BenchmarkObserve(b *testing.B) {
	for _, c := range []struct {
		name, format string
		clients      int // a power of two
		known        bool
	}{
		{"one client", "user%d", 1, false},
		{"new names", "User%d@example.com", 1 << 18, false},
		{"new names not in ASCII", "usér%d@example.com", 1 << 18, false},
		{"1024 accounts", "user%d", 1 << 10, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			names := make([]string, c.clients)
			for i := range names {
				names[i] = fmt.Sprintf(c.format, i)
			}
			store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
			defer store.Close()
			r, e := must(history.Open(history.Config{Store: store})), failure("", netip.Addr{})
			defer r.Close()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%1024 == 0 { // a guard has read the clock already
					e.Time = time.Now()
				}
				e.User, e.IP, e.KnownUser = names[i&(c.clients-1)], bot(i&(c.clients-1)<<6), c.known
				r.Observe(e)
			}
		})
	}
}

// BenchmarkReport reads a month in which every hour had a flood.
func BenchmarkReport(b *testing.B) {
	w := newWorld(b)
	r := w.start(0)
	for hour := range 30 * 24 {
		for i := range 300 {
			w.advance(12 * time.Second)
			user, ip := fmt.Sprint("user", hour, ".", i), bot((hour*300+i)<<4)
			for _, kind := range []slowdoor.EventKind{slowdoor.EventLoginFailed, slowdoor.EventLoginRefused, slowdoor.EventLocked} {
				r.Observe(event(kind, user, ip))
			}
		}
		r.flush()
	}
	for _, span := range []time.Duration{time.Hour, day, 30 * day} {
		b.Run(span.String(), func(b *testing.B) {
			for b.Loop() {
				r.report(history.Query{Since: w.now().Add(-span)})
			}
			b.ReportMetric(float64(size(w.records())), "stored-bytes")
		})
	}
}

// BenchmarkFlood has two guards with full stores take turns at wrong guesses with new names and
// addresses. One has history on. Short turns and their medians leave out the machine's other
// work. A flush comes every two seconds whatever the rate, so its time is given apart.
func BenchmarkFlood(b *testing.B) {
	const maxKeys, turn = 100_000, 8
	type contender struct {
		recorder *history.Recorder
		guard    *slowdoor.Guard
		turns    []time.Duration
	}
	play := func(c *contender, first int) {
		start := time.Now()
		for n := first; n < first+turn; n++ {
			name := strconv.Itoa(n)
			login := slowdoor.Login{User: "user" + name, Secret: "password" + name, IP: netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})}
			must(must(c.guard.Begin(b.Context(), login)).Fail(b.Context()))
		}
		c.turns = append(c.turns, time.Since(start))
	}
	var on, off contender
	for c, keep := range map[*contender]time.Duration{&on: history.DefaultKeep, &off: history.Off} {
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		defer store.Close()
		c.recorder = must(history.Open(history.Config{Store: store, Keep: keep}))
		c.recorder.Unattended()
		c.guard = must(slowdoor.New(slowdoor.Config{Store: store, MaxKeys: maxKeys, OnEvent: c.recorder.Observe}))
		defer c.guard.Close()
	}
	n := 0
	for ; n < maxKeys; n += turn {
		play(&on, n)
		play(&off, n)
	}
	on.turns, off.turns = nil, nil

	var flushes []time.Duration
	first, second := &on, &off
	for flushed := time.Now(); b.Loop(); n += turn {
		play(first, n)
		play(second, n)
		first, second = second, first
		if start := time.Now(); start.Sub(flushed) >= 2*time.Second {
			check(on.recorder.Flush(b.Context()))
			flushed = time.Now()
			flushes = append(flushes, flushed.Sub(start))
		}
	}
	median := func(c *contender) float64 {
		return float64(slices.Sorted(slices.Values(c.turns))[len(c.turns)/2]) / turn
	}
	with, without := median(&on), median(&off)
	b.ReportMetric(without, "ns/guess-off")
	b.ReportMetric(with, "ns/guess-on")
	b.ReportMetric(100*(with/without-1), "%-more")
	if flushes != nil {
		b.ReportMetric(slices.Min(flushes).Seconds()*1000, "ms/flush")
	}
}
