package history_test

import (
	"fmt"
	"net/netip"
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
