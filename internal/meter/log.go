package meter

import (
	"sort"
)

// slidingLog remembers when each request came. Used is the running total of
// all costs, so no question has to walk the log.
type slidingLog struct{ window int64 }

// A Log has one stamp for each millisecond in which requests were admitted.
type Log struct {
	stamps  []stamp // oldest first
	trimmed int     // stamps cut off the front since the memory was last renewed
}

type stamp struct {
	at    int64
	total int64 // State.Used before this stamp's requests
}

// search returns the index of the first stamp that is wanted, or the length.
// It gallops from the front, where the answer nearly always is.
func (l *Log) search(wanted func(stamp) bool) int {
	end := 1
	for end < len(l.stamps) && !wanted(l.stamps[end-1]) {
		end *= 2
	}
	return sort.Search(min(end, len(l.stamps)), func(i int) bool { return wanted(l.stamps[i]) })
}

func (g slidingLog) firstLive(l *Log, now int64) int {
	return l.search(func(st stamp) bool { return now-st.at < g.window })
}

func (g slidingLog) used(s State, now int64) int64 {
	if s.Log == nil {
		return 0
	}
	if i := g.firstLive(s.Log, now); i < len(s.Log.stamps) {
		return s.Used - s.Log.stamps[i].total
	}
	return 0
}

func (g slidingLog) fallsTo(s State, _, n int64) int64 {
	firstToStay := s.Log.search(func(st stamp) bool { return s.Used-st.total <= n })
	return s.Log.stamps[firstToStay-1].at + g.window
}

func (g slidingLog) add(s State, now, cost int64) State {
	if s.Log == nil {
		s.Log = &Log{}
	}
	l := s.Log
	old := g.firstLive(l, now)
	l.stamps, l.trimmed = l.stamps[old:], l.trimmed+old
	if l.trimmed > 2*len(l.stamps)+16 {
		l.stamps, l.trimmed = append([]stamp(nil), l.stamps...), 0
	}
	if n := len(l.stamps); cost > 0 && (n == 0 || l.stamps[n-1].at < now) {
		l.stamps = append(l.stamps, stamp{at: now, total: s.Used})
	}
	s.Used += cost
	return s
}
