package rule

import "slices"

// A window rule counts a failure while it is younger than Window. The failure
// that reaches MaxFailures starts a lock, twice as long as the one before.

func (r *Rule) ageWindow(e *Entry) {
	old := 0
	for old < len(e.Failures) && e.Now-e.Failures[old] >= r.Window {
		old++
	}
	if old > 0 {
		e.Failures = slices.Delete(e.Failures, 0, old)
	}
	if r.windowEnd(e) <= e.Now {
		e.Level, e.Until, e.Cause = 0, 0, 0
	}
}

// windowEnd is when a whole window will have passed since both the last
// failure and the end of the last lock. The level is kept until then.
func (r *Rule) windowEnd(e *Entry) int64 {
	end := e.Until
	if e.Level > 0 {
		end += r.Window
	}
	if n := len(e.Failures); n > 0 {
		end = max(end, e.Failures[n-1]+r.Window)
	}
	return end
}

func (r *Rule) judgeWindow(e *Entry) Verdict {
	return Verdict{Places: max(0, r.MaxFailures-len(e.Failures)-len(e.Reservations))}
}

func (r *Rule) failWindow(e *Entry) bool {
	e.Failures = append(e.Failures, e.Now)
	if len(e.Failures) < r.MaxFailures {
		return false
	}
	e.Cause = len(e.Failures)
	e.Failures = e.Failures[:0]
	e.Until = e.Now + doubled(r.Lock, e.Level, r.MaxLock)
	e.Level++
	return true
}

// mostInWindows assumes the best strategy. A guesser can sit through some locks,
// stop one failure short of the next, and wait a window for the doubling to start
// over. The first loop finds the best rate of such rounds. The second adds a last
// round, which needs no such wait and so goes through as many locks as still fit.
func (r *Rule) mostInWindows(span int64) (most int64) {
	each := int64(r.MaxFailures)
	rate := float64(each) / float64(r.MaxLock) // from the longest locks alone
	for locks, locked := 0, int64(0); locks <= 64 && locked+r.Window <= span; locks++ {
		rate = max(rate, float64(int64(locks+1)*each-1)/float64(locked+r.Window))
		locked += doubled(r.Lock, locks, r.MaxLock)
	}
	for locks, locked := 0, int64(0); locks <= 64 && locked <= span; locks++ {
		n := int64(locks+1) * each
		if left := span - locked; left >= min(r.Window, r.MaxLock) {
			n += int64(rate * float64(left))
		}
		most = max(most, n)
		locked += doubled(r.Lock, locks, r.MaxLock)
	}
	return most
}
