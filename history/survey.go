package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A survey is the making of one report.
type survey struct {
	reading
	db     *database
	report Report

	scope              Scope
	since, until, step int64
	now                int64
	limit              int

	indexes map[int64]*index // by day, with only the scopes that were asked for
	total   tally
}

func (r *Recorder) newSurvey(ctx context.Context, q Query) (*survey, error) {
	s := &survey{
		reading: reading{ctx: ctx}, db: r.db, now: r.drainedAt.Load(), step: q.Step.Milliseconds(),
		scope: *cmp.Or(q.Scope, &Everything), limit: min(cmp.Or(max(q.Limit, 0), 10), MaxLimit),
	}
	unit, oldest := minute, s.now-r.Keep().Milliseconds()
	if s.step%minute != 0 {
		unit, oldest = tickLength, s.now-tickLife
	}
	// The present millisecond has events too.
	s.since, s.until = oldest, s.now+1
	if q.Since.After(time.UnixMilli(oldest)) {
		s.since = q.Since.UnixMilli()
	}
	if !q.Until.IsZero() && !q.Until.After(time.UnixMilli(s.now)) {
		s.until = q.Until.UnixMilli()
	}
	switch {
	case s.until <= oldest:
		return nil, fmt.Errorf("%w: the span ends before the oldest time that is kept", ErrQuery)
	case s.since > s.now+minute:
		return nil, fmt.Errorf("%w: the span begins in the future", ErrQuery)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return nil, fmt.Errorf("%w: the span ends before it begins", ErrQuery)
	case q.Step < 0 || q.Step%(5*time.Second) != 0:
		return nil, fmt.Errorf("%w: a step is a multiple of five seconds", ErrQuery)
	}
	s.since = floor(s.since, unit)
	s.until = max(ceil(s.until, unit), s.since+unit)
	if s.step != 0 {
		steps := ceil(s.until-s.since, s.step) / s.step
		if steps > MaxSteps {
			return nil, fmt.Errorf("%w: the span has more than %d steps", ErrQuery, MaxSteps)
		}
		s.report.Series = make([]Counts, steps)
	}
	s.report.Since, s.report.Until = time.UnixMilli(s.since), s.shown(s.until)
	return s, nil
}

// shown keeps the end of a span out of the future.
func (s *survey) shown(end int64) time.Time { return time.UnixMilli(max(min(end, s.now), s.since)) }

// dayKeys returns a key for each day of the span.
func (s *survey) dayKeys(kind recordKind) (keys []key) {
	for start := floor(s.since, day); start < s.until; start += day {
		keys = append(keys, key{kind: kind, number: start})
	}
	return keys
}

func (s *survey) readIndexes() {
	s.indexes = map[int64]*index{}
	s.db.indexes.read(&s.reading, s.dayKeys(dayIndex), func(k key, x *index) {
		maps.DeleteFunc(x.hours, func(scope Scope, _ uint64) bool { return !scope.overlaps(s.scope) })
		s.indexes[k.number] = x
	})
}

// keysAt returns a key for each scope that has records in the period with a start and a length.
func (s *survey) keysAt(kind recordKind, start, length int64) (keys []key) {
	x := s.indexes[floor(start, day)]
	for _, scope := range x.scopes() {
		if length == day || x.hours[scope]&hourBit(start) != 0 {
			keys = append(keys, key{kind, start, scope})
		}
	}
	return keys
}

// isWhole reports whether an hour lies within the span and within one step, so that its minutes
// need not be read. The part of it that is still to come does not matter.
func (s *survey) isWhole(start int64) bool {
	last := min(start+hour-1, s.now)
	return start >= s.since && last < s.until && (s.step == 0 || (start-s.since)/s.step == (last-s.since)/s.step)
}

func (s *survey) countKeys() (keys []key) {
	if s.step%minute != 0 {
		for start := floor(s.since, byTick.period); start < s.until; start += byTick.period {
			keys = append(keys, s.keysAt(tickCounts, start, byTick.period)...)
		}
		return keys
	}
	lastDay := int64(-1)
	for start := floor(s.since, hour); start < s.until; start += hour {
		if !s.isWhole(start) {
			keys = append(keys, s.keysAt(minuteCounts, start, hour)...)
		} else if floor(start, day) != lastDay {
			lastDay = floor(start, day)
			keys = append(keys, s.keysAt(hourCounts, lastDay, day)...)
		}
	}
	return keys
}

func (s *survey) readCounts() {
	slotLengths := map[recordKind]int64{tickCounts: byTick.slot, minuteCounts: byMinute.slot, hourCounts: byHour.slot}
	steps, byScope := make([]tally, len(s.report.Series)), map[Scope]tally{}
	s.db.counts.read(&s.reading, s.countKeys(), func(k key, record *series) {
		sum := byScope[k.scope]
		for slot, counts := range record.slots {
			at := k.number + int64(slot)*slotLengths[k.kind]
			if at < s.since || at >= s.until || k.kind == hourCounts && !s.isWhole(at) {
				continue
			}
			if sum.add(counts); s.step != 0 {
				steps[(at-s.since)/s.step].add(counts)
			}
		}
		byScope[k.scope] = sum
	})

	report := &s.report
	for i := range steps {
		report.Series[i] = steps[i].counts()
	}
	for scope, sum := range byScope {
		if s.total.add(&sum); sum.counts() != (Counts{}) {
			report.Scopes = append(report.Scopes, ScopeCounts{scope, sum.counts()})
		}
	}
	slices.SortFunc(report.Scopes, func(a, b ScopeCounts) int {
		return cmp.Or(cmp.Compare(b.Failures+b.Refusals, a.Failures+a.Refusals), compareScopes(a.Scope, b.Scope))
	})
	report.Counts = s.total.counts()
	for t, section := range s.sections() {
		section.Total = s.total[topic(t).column()]
	}
}

// shortestGap is longer than a restart takes.
const shortestGap = 5 * second

func (s *survey) readGaps() {
	var running []interval
	s.db.uptimes.read(&s.reading, s.dayKeys(dayUptime), func(_ key, u *uptime) { running = append(running, u.intervals...) })
	if s.err != nil {
		return
	}
	from, end := s.since, min(s.until, s.now)
	for _, next := range append(running, interval{end, end}) {
		if to := min(next.start, end); to-from >= shortestGap {
			s.report.Gaps = append(s.report.Gaps, Gap{time.UnixMilli(from), time.UnixMilli(to)})
		}
		from = max(from, next.end)
	}
}

// mostHourLists bounds how many hours' lists a report reads. Beyond it, whole days are read from
// their own lists, which can miss a key that never had a large hour.
const mostHourLists = 1500

func (s *survey) listKeys(since, until int64, byDay bool) (keys []key) {
	for start := since; start < until; {
		kind, length := listsOfHour, hour
		if byDay && start%day == 0 && start+day <= until {
			kind, length = listsOfDay, day
		}
		if keys, start = append(keys, s.keysAt(kind, start, length)...), start+length; !byDay && len(keys) > mostHourLists {
			return s.listKeys(since, until, true)
		}
	}
	return keys
}

func (s *survey) readLists() {
	since, until := floor(s.since, hour), ceil(s.until, hour)
	keys := s.listKeys(since, until, false)
	var rankings [listCount]ranking
	s.db.lists.read(&s.reading, keys, func(k key, record *lists) {
		for l, rows := range record {
			into := list(l)
			if into == refusedAccounts {
				into = refusedNames
			}
			for _, w := range rows {
				rankings[into].add(list(l), k.scope, w)
			}
		}
	})

	r := &s.report
	r.ListsSince, r.ListsUntil = time.UnixMilli(since), s.shown(until)
	r.Sources, r.Subnets, r.Targets = rankings[sources].top(s.limit), rankings[subnets].top(s.limit), rankings[targets].top(s.limit)
	r.RefusedUsers, r.HeldUsers = rankings[refusedNames].top(s.limit), rankings[heldUsers].top(s.limit)
}

func (s *survey) sections() [topicCount]*Section {
	r := &s.report
	return [...]*Section{lockTopic: &r.Locks, signalTopic: &r.Signals, holdTopic: &r.Holds, changeTopic: &r.Changes, serviceTopic: &r.Services}
}

func (s *survey) readJournal(skip Parts) {
	var hours []int64 // newest first
	for start := floor(s.until-1, hour); start+hour > s.since; start -= hour {
		if s.indexes[floor(start, day)].hasAny(start) {
			hours = append(hours, start)
		}
	}
	for t, section := range s.sections() {
		part := OtherEntries
		if topic(t) == signalTopic {
			part = SignalEntries
		}
		if section.Total == 0 || skip&part != 0 {
			continue
		}
		keys := make([]key, len(hours))
		for i, start := range hours {
			keys[i] = key{kind: topic(t).kind(), number: start}
		}
		found := 0
		s.db.journals.read(&s.reading, keys, func(_ key, j *journal) {
			for _, e := range slices.Backward(j.entries) {
				if at := e.Time.UnixMilli(); at >= s.since && at < s.until && e.overlaps(s.scope) {
					section.Entries, found = append(section.Entries, e), found+1
				}
			}
			if len(section.Entries) > 4*s.limit {
				section.Entries = trimFairly(section.Entries, s.limit, (*Entry).group)
			}
		})
		section.Entries = trimFairly(section.Entries, s.limit, (*Entry).group)
		// Another replica may have written entries since the counts were read.
		section.Total = max(section.Total, found)
		section.LeftOut = section.Total - found
	}
}
