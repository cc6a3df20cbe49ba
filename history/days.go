package history

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// Times are Unix milliseconds on the store's clock, and days begin at midnight UTC.
const (
	second int64 = 1000
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour
)

func floor(t, unit int64) int64 { return t - (t%unit+unit)%unit }

func ceil(t, unit int64) int64 { return floor(t+unit-1, unit) }

// An index says which scopes have records on one day, with a bit for each hour. Every key
// follows from it, so nothing has to walk the store.
type index struct{ hours map[Scope]uint64 }

func hourBit(at int64) uint64 { return 1 << ((at - floor(at, day)) / hour) }

func (x *index) mark(scope Scope, bits uint64) {
	if x.hours == nil {
		x.hours = map[Scope]uint64{}
	}
	if x.hours[scope] != 0 || len(x.hours) < maxScopes {
		x.hours[scope] |= bits
	}
}

func (x *index) Add(other *index) {
	for scope, bits := range other.hours {
		x.mark(scope, bits)
	}
}

// hasAny reports whether any scope has records in an hour.
func (x *index) hasAny(at int64) bool {
	for _, bits := range x.hours {
		if bits&hourBit(at) != 0 {
			return true
		}
	}
	return false
}

func compareScopes(a, b Scope) int {
	return cmp.Or(cmp.Compare(a.Users, b.Users), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Guard, b.Guard))
}

func (x *index) scopes() []Scope { return slices.SortedFunc(maps.Keys(x.hours), compareScopes) }

func (x *index) Append(b []byte) []byte {
	for _, scope := range x.scopes() {
		b = binary.AppendUvarint(scope.appendTo(b), x.hours[scope])
	}
	return b
}

func (x *index) Decode(r *wire.Reader) {
	for r.More() {
		var scope Scope
		scope.read(r)
		x.mark(scope, r.Uint())
	}
}

// An interval includes its start but not its end.
type interval struct{ start, end int64 }

// An uptime is the parts of one day in which any replica was recording, in order.
type uptime struct{ intervals []interval }

// maxIntervals bounds a day of restarts. Beyond it, the shortest pauses are forgotten.
const maxIntervals = 200

func (u *uptime) Add(other *uptime) {
	all := slices.Concat(u.intervals, other.intervals)
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	for pause := int64(0); ; pause = max(2*pause, second) {
		if all = joined(all, pause); len(all) <= maxIntervals {
			u.intervals = all
			return
		}
	}
}

// joined makes one of the sorted intervals that have no more than a pause between them.
func joined(sorted []interval, pause int64) (out []interval) {
	for _, next := range sorted {
		if n := len(out); n > 0 && next.start <= out[n-1].end+pause {
			out[n-1].end = max(out[n-1].end, next.end)
		} else {
			out = append(out, next)
		}
	}
	return out
}

func (u *uptime) Append(b []byte) []byte {
	for _, i := range u.intervals {
		b = appendNumbers(binary.AppendVarint(b, i.start), int(i.end-i.start))
	}
	return b
}

func (u *uptime) Decode(r *wire.Reader) {
	for r.More() {
		start, length := r.Int(), int64(r.Small())
		if start < 0 || start > 1<<50 {
			r.Fail()
		}
		u.intervals = append(u.intervals, interval{start, start + length})
	}
}
