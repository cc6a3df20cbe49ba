// Package rule is the arithmetic of the two kinds of guard rule: pure
// functions of a rule, an entry and the time. Times are Unix milliseconds and
// spans are milliseconds.
//
// A decision first calls [Rule.Advance]. Every other method works at the time
// that this left in the entry.
package rule

import "slices"

// A Rule is a window rule if MaxFailures is set, and otherwise a pace rule.
type Rule struct {
	MaxFailures           int
	Window, Lock, MaxLock int64

	Free        int
	Wait, Drain int64

	// LapseFails makes a reservation that nobody settled count as a failure.
	LapseFails bool
}

// IsWindow reports which kind of rule r is.
func (r *Rule) IsWindow() bool { return r.MaxFailures > 0 }

// Lapses is what [Rule.Advance] found.
type Lapses struct {
	Any      bool // some reservation lapsed, so the entry has changed
	ToReport int  // how many lapses this entry has to report; see [Reservation.Lead]
	Locked   bool // one of them started a lock or a wait

	// Rewound says that the clock has jumped back, and the entry with it. Unless that
	// is stored, the entry's lock starts over each time it is read.
	Rewound bool
}

// Advance brings e to now, or leaves it at its own time if that is a little later.
// Reservations lapse on the way, each at its own deadline.
func (r *Rule) Advance(e *Entry, now int64) Lapses {
	var found Lapses
	if found.Rewound = r.isFromTheFuture(e, now); found.Rewound {
		e.rewind(now)
	}
	now = max(now, e.Now)
	kept := e.Reservations[:0]
	for _, res := range e.Reservations {
		if res.Deadline > now {
			kept = append(kept, res)
			continue
		}
		found.Any = true
		if res.Lead {
			found.ToReport++
		}
		if r.LapseFails {
			r.age(e, res.Deadline)
			found.Locked = r.Fail(e, res.Spelling) || found.Locked
		}
	}
	e.Reservations = kept
	r.age(e, now)
	return found
}

// age forgets what no longer counts at now.
func (r *Rule) age(e *Entry, now int64) {
	e.Now = max(e.Now, now)
	if r.IsWindow() {
		r.ageWindow(e)
	} else {
		r.agePace(e)
	}
	if !e.counting() {
		e.Spelling = 0
	}
	for len(e.Prints) > 0 && e.Prints[0].Expires <= e.Now {
		e.Prints = slices.Delete(e.Prints, 0, 1)
	}
}

// A Verdict is one rule's answer to a new attempt. With neither field set,
// only attempts in flight stand in the way.
type Verdict struct {
	Places int   // how many attempts could begin now
	Until  int64 // when the lock or wait ends, if there is one
}

// Judge says whether e has room for an attempt.
func (r *Rule) Judge(e *Entry) Verdict {
	switch until := r.lockedUntil(e); {
	case until != 0:
		return Verdict{Until: until}
	case r.IsWindow():
		return r.judgeWindow(e)
	default:
		return r.judgePace(e)
	}
}

// lockedUntil returns the end of e's lock or wait, or zero if it has none.
func (r *Rule) lockedUntil(e *Entry) int64 {
	if e.Until > e.Now {
		return e.Until
	}
	// A full list with no lock means that the limit has been lowered.
	if over := len(e.Failures) - r.MaxFailures; over >= 0 && r.IsWindow() {
		return e.Failures[over] + r.Window
	}
	return 0
}

// Fail counts a failure made under the given spelling of the user's name, and
// reports whether it started a lock or a wait.
func (r *Rule) Fail(e *Entry, spelling uint64) bool {
	if r.IsWindow() && e.Until > e.Now {
		return false
	}
	if e.counting() && e.Spelling != spelling {
		spelling = mixedSpellings
	}
	e.Spelling = spelling
	if r.IsWindow() {
		return r.failWindow(e)
	}
	return r.failPace(e)
}

// Count returns the failures that count now or, during a lock or a wait, the
// count that caused it.
func (r *Rule) Count(e *Entry) int {
	switch {
	case e.Until > e.Now:
		return e.Cause
	case r.IsWindow():
		return len(e.Failures)
	default:
		return r.debt(e)
	}
}

// MostFailures returns the most attempts that the rule admits on one key within
// less than a span, if they all fail, however they are timed.
func (r *Rule) MostFailures(span int64) int64 {
	if r.IsWindow() {
		return r.mostInWindows(span - 1)
	}
	// The debt grows until the wait is a whole drain. From then on it takes one
	// forgiven failure to make another.
	debt := int64(r.Free)
	for n := 0; doubled(r.Wait, n, r.Drain) < r.Drain; n++ {
		debt++
	}
	return debt + (span-1)/r.Drain
}

// Keep tells a store how to treat an entry.
type Keep struct {
	Expires     int64 // from then on the entry is as good as empty
	PinnedUntil int64 // until then it has a lock, a wait or a reservation, and must not be dropped
	Weight      int   // the failures that dropping it would forgive
	Locks       bool  // it has a lock or a wait, or the lapse of a reservation would start one
}

// reportGrace is how long an otherwise empty entry is kept after a lapse that it
// has to report. There are no timers, so only a later decision can do that.
const reportGrace = 5 * 60 * 1000

// Keep works out how long e matters if nobody touches it again, in which case
// all its reservations lapse. It overwrites scratch.
func (r *Rule) Keep(e, scratch *Entry) Keep {
	k := Keep{PinnedUntil: r.lockedUntil(e)}
	k.Locks = k.PinnedUntil != 0
	var lastDeadline int64
	for _, res := range e.Reservations {
		lastDeadline = max(lastDeadline, res.Deadline)
		if res.Lead && !r.LapseFails {
			k.Expires = max(k.Expires, res.Deadline+reportGrace)
		}
	}
	for _, p := range e.Prints {
		k.Expires = max(k.Expires, p.Expires)
	}
	if r.LapseFails && len(e.Reservations) > 0 {
		scratch.copyFrom(e)
		e = scratch
		k.Locks = r.Advance(e, lastDeadline).Locked || k.Locks
	}
	k.PinnedUntil = max(k.PinnedUntil, lastDeadline, r.lockedUntil(e))
	if r.IsWindow() {
		k.Expires = max(k.Expires, k.PinnedUntil, r.windowEnd(e))
		k.Weight = e.Level*r.MaxFailures + len(e.Failures) + len(e.Prints)
	} else {
		k.Expires = max(k.Expires, k.PinnedUntil, e.ClearAt)
		k.Weight = r.debt(e)
	}
	return k
}

// doubled returns base doubled n times, or limit if that is less.
func doubled(base int64, n int, limit int64) int64 {
	// Compare before shifting: a level can be far more than 63.
	if base > limit>>n {
		return limit
	}
	return base << n
}
