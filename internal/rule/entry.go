package rule

import (
	"math"
	"slices"
)

// An Entry is what one rule knows about one key.
type Entry struct {
	Now   int64 // the latest time the entry has seen; it moves back only with a jump of the clock
	Until int64 // the end of the last lock or wait
	Cause int   // the count that caused it
	Level int   // 1 for the shortest lock or wait, and one more per doubling

	Failures []int64 // window rules: oldest first
	ClearAt  int64   // pace rules: when the debt will have drained

	// Spelling is a hash of the exact name that the counted failures were made
	// under, or mixedSpellings if there were several, such as mara and MARA. It is
	// zero in rules that a success does not clear.
	Spelling uint64

	Reservations []Reservation // attempts in flight, oldest first
	Prints       []Print       // recent wrong secrets, oldest first
	Label        []byte        // the user's name, for the admin list
}

const mixedSpellings = math.MaxUint64

// A Reservation is the place that one attempt holds in one entry.
type Reservation struct {
	ID       uint64
	Deadline int64
	Spelling uint64
	// Lead is set in the one reservation of an attempt that reports its lapse, so
	// that the lapse is one event and not one for every rule.
	Lead bool
}

// A Print is the keyed fingerprint of a wrong secret.
type Print struct {
	Sum     uint32
	Expires int64
}

const fingerprintLifetime = 24 * 60 * 60 * 1000

// Reset empties e and keeps its memory.
func (e *Entry) Reset() {
	e.Now, e.Until, e.Cause, e.Level, e.ClearAt, e.Spelling = 0, 0, 0, 0, 0, 0
	e.Failures, e.Reservations, e.Prints, e.Label = e.Failures[:0], e.Reservations[:0], e.Prints[:0], e.Label[:0]
}

// Start makes e the entry of a key with no record, already advanced to now. A
// pace rule's key may still have a debt until clearAt.
func (e *Entry) Start(now, clearAt int64) {
	e.Reset()
	if e.Now = now; clearAt > now {
		e.ClearAt = clearAt
	}
}

// copyFrom copies all but the label into e's own memory.
func (e *Entry) copyFrom(src *Entry) {
	e.Reset()
	e.Now, e.Until, e.Cause, e.Level, e.ClearAt, e.Spelling = src.Now, src.Until, src.Cause, src.Level, src.ClearAt, src.Spelling
	e.Failures = append(e.Failures, src.Failures...)
	e.Reservations = append(e.Reservations, src.Reservations...)
	e.Prints = append(e.Prints, src.Prints...)
}

// counting reports whether any past failure still has an effect.
func (e *Entry) counting() bool {
	return len(e.Failures) > 0 || e.Level > 0 || e.ClearAt > e.Now || e.Until > e.Now
}

// Idle reports whether e holds no failure, lock, level or reservation.
func (e *Entry) Idle() bool { return !e.counting() && len(e.Reservations) == 0 }

// IsReserved reports whether an attempt has a place in e.
func (e *Entry) IsReserved(id uint64) bool { return e.reservation(id) >= 0 }

func (e *Entry) reservation(id uint64) int {
	return slices.IndexFunc(e.Reservations, func(r Reservation) bool { return r.ID == id })
}

// Unreserve removes an attempt's reservation and reports whether it was there.
func (e *Entry) Unreserve(id uint64) bool {
	i := e.reservation(id)
	if i >= 0 {
		e.Reservations = append(e.Reservations[:i], e.Reservations[i+1:]...)
	}
	return i >= 0
}

// Clear forgets the failures and the level after a success, provided that the
// failures all spelled the name as the success did. A running lock stays.
func (e *Entry) Clear(spelling uint64) {
	if e.Spelling == spelling {
		e.Failures, e.ClearAt, e.Level = e.Failures[:0], 0, 0
	}
}

// HasFingerprint reports whether sum is among the recent wrong secrets.
func (e *Entry) HasFingerprint(sum uint32) bool {
	return slices.ContainsFunc(e.Prints, func(p Print) bool { return p.Sum == sum })
}

// AddFingerprint remembers a wrong secret for a day. If the entry already has the
// most that it may, the oldest makes room.
func (e *Entry) AddFingerprint(sum uint32, most int) {
	if len(e.Prints) >= most {
		e.Prints = slices.Delete(e.Prints, 0, 1)
	}
	e.Prints = append(e.Prints, Print{Sum: sum, Expires: e.Now + fingerprintLifetime})
}

// DeleteFingerprint forgets a secret that turned out to be right.
func (e *Entry) DeleteFingerprint(sum uint32) {
	e.Prints = slices.DeleteFunc(e.Prints, func(p Print) bool { return p.Sum == sum })
}
