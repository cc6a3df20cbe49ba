package replay

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

// An Entry counts the failed logins and the rate-limited requests of one address or one
// user.
type Entry struct {
	Name    string `json:"name"`
	Count   int    `json:"count"`
	Stopped int    `json:"stopped"`
}

const (
	topShown   = 10
	maxEntries = 100_000
)

// topCounter finds the most frequent names in bounded memory. Beyond maxEntries it
// forgets the rarer half, so a count can be a little low.
type topCounter[K comparable] map[K]*Entry

// add counts a key, unless it is empty. Only for a new one does it call keep, for what to store.
func (t topCounter[K]) add(key K, stopped bool, keep func(K) (kept K, name string)) {
	if key == *new(K) {
		return
	}
	e := t[key]
	if e == nil {
		if len(t) >= maxEntries {
			last := t.sorted()[maxEntries/2]
			maps.DeleteFunc(t, func(_ K, e *Entry) bool { return byCount(e, last) >= 0 })
		}
		e = &Entry{}
		key, e.Name = keep(key)
		t[key] = e
	}
	e.Count++
	if stopped {
		e.Stopped++
	}
}

func keepAddress(ip netip.Addr) (netip.Addr, string) { return ip, ip.String() }

// keepName makes a copy, since a substring would keep the record's strings in memory.
func keepName(name string) (string, string) {
	name = strings.Clone(name)
	return name, name
}

func byCount(a, b *Entry) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Name, b.Name)) }

func (t topCounter[K]) sorted() []*Entry { return slices.SortedFunc(maps.Values(t), byCount) }

func (t topCounter[K]) first() []Entry {
	first := []Entry{}
	for _, e := range t.sorted()[:min(topShown, len(t))] {
		first = append(first, *e)
	}
	return first
}

// A timeline has the first policy's outcomes in bins, which widen as it grows.
type timeline struct {
	start time.Time
	width time.Duration
	bins  []bin
}

// A bin has a count for each series, over one interval of the timeline.
type bin [4]int

// The series.
const (
	admittedFailure = iota
	stoppedFailure
	admittedLogin
	refusedLogin
)

const maxBins = 160

func (t *timeline) add(at time.Time, outcome authlog.Outcome, stopped bool) {
	if t.width == 0 {
		t.start, t.width = at.Truncate(time.Minute), time.Minute
	}
	for ; at.Sub(t.start)/t.width >= maxBins; t.width *= 2 {
		wider := make([]bin, (len(t.bins)+1)/2)
		for i, b := range t.bins {
			for series, n := range b {
				wider[i/2][series] += n
			}
		}
		t.bins = wider
	}
	i := int(at.Sub(t.start) / t.width)
	t.bins = append(t.bins, make([]bin, max(0, i+1-len(t.bins)))...)
	switch {
	case outcome == authlog.Success && stopped:
		t.bins[i][refusedLogin]++
	case outcome == authlog.Success:
		t.bins[i][admittedLogin]++
	case stopped:
		t.bins[i][stoppedFailure]++
	case outcome != authlog.Request:
		t.bins[i][admittedFailure]++
	}
}
