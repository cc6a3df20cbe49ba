package meter

import (
	"cmp"
	"time"
)

// The windows of a [Calendar] rule. They only say which period is meant.
const (
	Day   = 24 * 60 * minute
	Month = 31 * Day
)

const minute = 60 * 1000

// calendar counts in the days or months of a time zone. Used has the count, and in the
// upper half the minute at which the period ends. So a store can tell what still
// counts without knowing the zone, and a change of zone does not move a period's end.
type calendar struct{ *Rule }

func (calendar) end(s State) int64 { return s.Used >> 32 * minute }

func (c calendar) used(s State, now int64) int64 {
	if now >= c.end(s) {
		return 0
	}
	return s.Used & lowerHalf
}

func (c calendar) add(s State, now, cost int64) State {
	if c.used(s, now) == 0 {
		return State{Used: c.PeriodEnd(now)/minute<<32 | cost}
	}
	return State{Used: s.Used + cost}
}

// PeriodEnd returns when the next day or month of a [Calendar] rule begins, which
// is always on a whole minute.
func (r *Rule) PeriodEnd(now int64) int64 {
	zone := cmp.Or(r.Zone, time.UTC)
	t := time.UnixMilli(now).In(zone)
	year, month, day := t.Date()
	if day++; r.Window == Month {
		month, day = month+1, 1
	}
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() // as a wall clock shows it

	// Some zones change their clocks at midnight, which then comes twice or not at all, and
	// time.Date makes no promise about those. So this walks from one change to the next.
	for {
		_, offset := t.Zone()
		end := max(t.Unix(), midnight-int64(offset))
		_, change := t.ZoneBounds()
		if change.IsZero() || end < change.Unix() || !change.After(t) {
			return divideUp(end*1000, minute) * minute
		}
		t = change
	}
}
