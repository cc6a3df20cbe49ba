package rule

import (
	"cmp"
	"slices"
)

// Merge adds to e, a shared store's entry, what one replica has counted without the store.
// Base is the store's entry as that replica last saw it, and own is what the replica has
// made of it since. None of the three may have been advanced, and all are changed.
//
// Only the difference is added, so what the store has forgiven or released stays so.
func (r *Rule) Merge(e, base, own *Entry, now int64) {
	lastChange := min(own.Now, now)
	r.Advance(own, now)

	// An attempt that the store still has in flight, and the replica does not, has been
	// settled or has lapsed there. Own counts that, so it must not lapse here as well.
	for _, res := range slices.Clone(base.Reservations) {
		if !own.IsReserved(res.ID) && e.Unreserve(res.ID) {
			base.Unreserve(res.ID)
		}
	}
	r.Advance(base, own.Now)
	r.Advance(e, now)
	for _, res := range own.Reservations {
		if !base.IsReserved(res.ID) && !e.IsReserved(res.ID) {
			res.Deadline -= max(0, own.Now-e.Now) // the replica's clock was ahead
			e.Reservations = append(e.Reservations, res)
		}
	}

	spelling := own.Spelling
	if e.counting() && e.Spelling != spelling {
		spelling = mixedSpellings
	}
	if r.IsWindow() && r.mergeWindow(e, base, own) || !r.IsWindow() && r.mergePace(e, base, own, lastChange) {
		e.Spelling = spelling
	}

	room := max(len(e.Prints), len(own.Prints))
	e.Prints = append(without(e.Prints, without(base.Prints, own.Prints)), without(own.Prints, base.Prints)...)
	slices.SortStableFunc(e.Prints, func(a, b Print) int { return cmp.Compare(a.Expires, b.Expires) })
	e.Prints = e.Prints[max(0, len(e.Prints)-room):]
	if len(e.Label) == 0 {
		e.Label = own.Label
	}
	r.age(e, now)
}

// mergeWindow reports whether it has added a failure or a lock.
func (r *Rule) mergeWindow(e, base, own *Entry) bool {
	locked := own.Until > base.Until
	if locked {
		e.Until = max(e.Until, min(own.Until, e.Now+r.MaxLock))
		e.Level, e.Cause = max(e.Level, own.Level), max(e.Cause, own.Cause)
	}

	// The failures that own has lost went into that lock, or were cleared by a success.
	added := without(own.Failures, base.Failures)
	e.Failures = without(e.Failures, without(base.Failures, own.Failures))
	for _, at := range added {
		e.Failures = append(e.Failures, min(at, e.Now))
	}
	slices.Sort(e.Failures)
	for len(added) > 0 && len(e.Failures) >= r.MaxFailures {
		e.Until = max(e.Until, e.Failures[r.MaxFailures-1]+doubled(r.Lock, e.Level, r.MaxLock))
		e.Level, e.Cause, e.Failures = e.Level+1, r.MaxFailures, e.Failures[r.MaxFailures:]
	}
	return locked || len(added) > 0
}

// mergePace reports whether it has added a debt.
func (r *Rule) mergePace(e, base, own *Entry, lastChange int64) bool {
	added := max(own.ClearAt, own.Now) - max(base.ClearAt, own.Now)
	if added <= 0 {
		return false
	}
	e.ClearAt = min(max(e.ClearAt, e.Now)+added, e.Now+int64(r.Free+maxExcess)*r.Drain)

	// The wait is the one that the replica's last failure would have caused with the whole debt.
	// Only a running wait tells when that failure was. It was no later than the last change.
	failedAt := lastChange
	if own.Until > own.Now {
		failedAt = min(e.Now, own.Until-doubled(r.Wait, max(0, own.Level-1), r.Drain))
	} else if e.ClearAt <= own.ClearAt {
		return true // any wait that this debt calls for has been sat out
	}
	if debt := r.debt(&Entry{Now: failedAt, ClearAt: e.ClearAt}); debt >= r.Free {
		if until := failedAt + doubled(r.Wait, debt-r.Free, r.Drain); until > e.Until {
			e.Until, e.Cause, e.Level = until, debt, debt-r.Free+1
		}
	}
	return true
}

// without returns a copy of list that lacks one match for each of the others.
func without[T comparable](list, others []T) (rest []T) {
	unmatched := map[T]int{}
	for _, item := range others {
		unmatched[item]++
	}
	for _, item := range list {
		if unmatched[item]--; unmatched[item] < 0 {
			rest = append(rest, item)
		}
	}
	return rest
}

// JudgeAsSpent is Judge for a key whose history is unknown, and may have used up all that
// the rule allows at once. That leaves the rule's steady rate: one attempt at a time, and
// after a failure none until one would have been forgiven.
func (r *Rule) JudgeAsSpent(e *Entry) Verdict {
	v := r.Judge(e)
	until := min(e.ClearAt, e.Now+r.Drain)
	if n := len(e.Failures); n > 0 {
		until = e.Failures[n-1] + r.Window/int64(r.MaxFailures)
	}
	if until = max(until, v.Until); until > e.Now {
		return Verdict{Until: until}
	}
	return Verdict{Places: min(v.Places, max(0, 1-len(e.Reservations)))}
}
