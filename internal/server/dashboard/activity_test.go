package dashboard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
)

var (
	noon       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	plainGuard = &app.Guard{Addresses: ident.Mask{V4: 32, V6: 64}}
)

func bot(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) }

func failure(user string, n int) slowdoor.Event {
	return slowdoor.Event{Kind: slowdoor.EventLoginFailed, Time: noon, User: user, IP: bot(n), Lane: slowdoor.LaneStranger}
}

func TestAFloodOfNamesHidesNoTargetAndTakesNoMemory(t *testing.T) {
	var a activity
	decoys := make([]slowdoor.Event, 100_000)
	for i := range decoys {
		decoys[i] = failure(fmt.Sprint("Decoy", i), i)
		if a.observe(plainGuard, &decoys[i]); i%50 == 0 {
			a.observe(plainGuard, new(failure([]string{"mara", "Mara", "MÁ RA"}[i/50%3], 1<<23)))
		}
	}
	targets, sources := a.targets.leaders(noon.Unix()), a.sources.leaders(noon.Unix())
	if len(targets) != topShown || targets[0].count < 1900 || targets[0].count > 2000 || strings.HasPrefix(targets[0].key.user.String(), "Decoy") {
		t.Errorf("the top target is %s, with %d of 2000", &targets[0].key.user, targets[0].count)
	}
	if got := plainGuard.Addresses.Format(sources[0].key); got != "10.128.0.0" {
		t.Errorf("the top source is %s", got)
	}
	if allocs := testing.AllocsPerRun(1, func() {
		for i := range 10_000 {
			a.observe(plainGuard, &decoys[i])
		}
	}); allocs > 0 {
		t.Errorf("10,000 events make %v allocations", allocs)
	}
	if size := unsafe.Sizeof(a) + historyRings*historyDepth*unsafe.Sizeof(attempt{}); size > 6<<20 {
		t.Errorf("a guard's activity can take %d bytes", size)
	}
}

func TestTopsForgetAfterTwoPeriods(t *testing.T) {
	var a activity
	for _, ip := range []string{"2001:db8::1", "2001:db8::2"} {
		e := failure("", 0)
		e.IP = netip.MustParseAddr(ip)
		a.observe(plainGuard, &e)
	}
	if got := a.sources.leaders(noon.Unix() + 2*topPeriod - 1); len(got) != 1 || got[0].count != 2 {
		t.Errorf("in the next period, one /64 is %v", got)
	}
	if got := a.sources.leaders(noon.Unix() + 2*topPeriod); len(got) != 0 {
		t.Errorf("after it, the sources are %v", got)
	}
}

func TestAFloodOnOneNameLeavesOthersHistory(t *testing.T) {
	var h history
	h.add(1, succeeded, new(failure("mara", 7)))
	for i := range 1000 {
		h.add(2, failed, new(failure(strings.Repeat("é", 128), i/10)))
	}
	if got := h.of(1); len(got) != 1 || got[0].outcome != succeeded || len(h.of(1+historyRings)) != 0 {
		t.Errorf("the bystander has %+v", got)
	}
	got := h.of(2)
	if len(got) != historyDepth || got[0].ip != bot(99) || got[0].times != 10 || got[0].spelling.String() != strings.Repeat("é", 32) {
		t.Errorf("the target has %d attempts, and the newest is %+v", len(got), got[0])
	}
}

func TestTheChartMovesOn(t *testing.T) {
	var a activity
	for _, e := range []slowdoor.Event{
		{Kind: slowdoor.EventLoginSucceeded, Time: noon.Add(-5 * time.Minute)}, // its bar is used again
		{Kind: slowdoor.EventLoginFailed, Time: noon.Add(-295 * time.Second)},
		{Kind: slowdoor.EventLoginFailed, Time: noon},
		{Kind: slowdoor.EventLoginFailed, Time: noon.Add(-24 * time.Hour)}, // too late for that bar
		{Kind: slowdoor.EventLocked, Time: noon},
		{Kind: slowdoor.EventLoginRefused, Time: noon},
		{Kind: slowdoor.EventLoginRefused, Time: noon, DryRun: true},
	} {
		a.observe(plainGuard, &e)
	}
	for _, c := range []struct {
		span  int
		later int64
		want  []int
	}{{0, 0, []int{0, 2, 1, 1}}, {0, 5, []int{0, 1, 1, 1}}, {0, 300, []int{0, 0, 0}}, {1, 300, []int{1, 2, 1, 1}}} {
		var got []int
		for _, l := range a.series[c.span].chart(spans[c.span], noon.Unix()+c.later).Layers {
			got = append(got, l.Total)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d s later, %s have %v, want %v", c.later, spans[c.span].Words, got, c.want)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	for _, c := range []struct {
		name, format string
		clients      int // a power of two
	}{
		{"one client", "user%d", 1},
		{"flood", "User%d@example.com", 1 << 14},
		{"flood not in ASCII", "usér%d@example.com", 1 << 14},
	} {
		b.Run(c.name, func(b *testing.B) {
			names := make([]string, c.clients)
			for i := range names {
				names[i] = fmt.Sprintf(c.format, i)
			}
			a, e := new(activity), failure("", 0)
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) & (c.clients - 1) {
				e.User, e.IP = names[i], bot(i)
				a.observe(plainGuard, &e)
			}
		})
	}
}
