package rule

// clockSlack is how far an entry's time may be ahead of the clock and be waited for.
// Clocks that disagree by less, or a clock that flaps by less, gain a guesser nothing.
// The package meter has the same number.
const clockSlack = 10 * 60 * 1000

// isFromTheFuture reports an entry that was written before the clock stepped back, and
// that cannot just wait for the clock to catch up: that could take a year.
func (r *Rule) isFromTheFuture(e *Entry, now int64) bool {
	return e.Now > now && (e.Now-now > clockSlack || e.Until-now > max(r.MaxLock, r.Drain))
}

// rewind moves all of e's times back, as if its last change had been made at now. So
// nothing is forgiven, and a lock has as long to run as it had then.
func (e *Entry) rewind(now int64) {
	step := e.Now - now
	e.Now = now
	if e.Until != 0 {
		e.Until -= step
	}
	if e.ClearAt != 0 {
		e.ClearAt -= step
	}
	for i := range e.Failures {
		e.Failures[i] -= step
	}
	for i := range e.Reservations {
		e.Reservations[i].Deadline -= step
	}
	for i := range e.Prints {
		e.Prints[i].Expires -= step
	}
}
