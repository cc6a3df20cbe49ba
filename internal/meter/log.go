package meter

import "sort"

// slidingLog remembers when each request came. Used is the running total of
// all costs, so no question has to walk the log.
//
// A key whose requests all came at At needs no Log. That spares every key of
// a flood an allocation.
type slidingLog struct{ window int64 }

// A Log has one stamp for each millisecond in which requests were admitted.
type Log struct {
	stamps  []Stamp // oldest first
	trimmed int     // stamps cut off the front since the memory was last renewed
}

// A Stamp stands for the requests of one millisecond.
type Stamp struct {
	At    int64
	Total int64 // State.Used before them
}

// log returns a sliding log's Log, which it makes if there is none.
func (s State) log() *Log {
	switch {
	case s.Log != nil:
		return s.Log
	case s.Used == 0:
		return &Log{}
	}
	return &Log{stamps: append(make([]Stamp, 0, 2), Stamp{At: s.At})}
}

// Since returns a sliding log's stamps from a time on. They share its memory.
func (s State) Since(from int64) []Stamp { return s.log().since(from) }

func (l *Log) since(from int64) []Stamp {
	return l.stamps[l.search(func(st Stamp) bool { return st.At >= from }):]
}

// Splice rebuilds a saved sliding log. It returns s with the earlier state's stamps
// from before a time, followed by the given ones.
func (s State) Splice(earlier State, from int64, stamps []Stamp) State {
	if from == 0 && len(stamps) == 1 && stamps[0] == (Stamp{At: s.At}) {
		return s
	}
	l := earlier.log()
	l.stamps = append(l.stamps[:len(l.stamps)-len(l.since(from))], stamps...)
	s.Log = l
	return s
}

// search returns the index of the first Stamp that is wanted, or the length.
// It doubles its range from the front, where the answer nearly always is.
func (l *Log) search(wanted func(Stamp) bool) int {
	end := 1
	for end < len(l.stamps) && !wanted(l.stamps[end-1]) {
		end *= 2
	}
	return sort.Search(min(end, len(l.stamps)), func(i int) bool { return wanted(l.stamps[i]) })
}

func (g slidingLog) firstLive(l *Log, now int64) int {
	if len(l.stamps) == 0 || now-l.stamps[0].At < g.window {
		return 0
	}
	return l.search(func(st Stamp) bool { return now-st.At < g.window })
}

func (g slidingLog) used(s State, now int64) int64 {
	if now-s.At >= g.window {
		return 0
	}
	if s.Log == nil {
		return s.Used
	}
	if i := g.firstLive(s.Log, now); i < len(s.Log.stamps) {
		return s.Used - s.Log.stamps[i].Total
	}
	return 0
}

func (g slidingLog) fallsTo(s State, n int64) int64 {
	if s.Log == nil {
		return s.At + g.window
	} else if n == 0 {
		return s.Newest() + g.window
	}
	firstToStay := s.Log.search(func(st Stamp) bool { return s.Used-st.Total <= n })
	return s.Log.stamps[firstToStay-1].At + g.window
}

func (g slidingLog) add(s State, now, cost int64) State {
	if s.Log == nil && (s.At == now || g.used(s, now) == 0) {
		return State{Used: g.used(s, now) + cost}
	}
	s.Log = s.log()
	l := s.Log
	old := g.firstLive(l, now)
	l.stamps, l.trimmed = l.stamps[old:], l.trimmed+old
	if l.trimmed > 2*len(l.stamps)+16 {
		l.stamps, l.trimmed = append([]Stamp(nil), l.stamps...), 0
	}
	if n := len(l.stamps); cost > 0 && (n == 0 || l.stamps[n-1].At < now) {
		l.stamps = append(l.stamps, Stamp{At: now, Total: s.Used})
	}
	s.Used += cost
	return s
}
