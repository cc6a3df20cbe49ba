package meter

// clockSlack is how far a state's time may be ahead of the clock and be waited for.
// A clock that flaps by less lets nothing more through.
const clockSlack = 10 * 60 * 1000

// IsFromTheFuture reports a state that was written before the clock jumped back. It
// needs [Rule.Convert], or its key would have to wait until the clock has caught up.
func (s State) IsFromTheFuture(now int64) bool { return s.At-now > clockSlack }

// Convert returns a state for r at now, from one that was written under another rule
// or before the clock jumped back. It leaves the log that s points to as it is.
func (r *Rule) Convert(written *Packed, s State, now int64) State {
	var old Rule
	old.Unpack(written)
	if old.Zone = r.Zone; s.IsFromTheFuture(now) {
		s = old.rewind(s, now)
	}
	if *written == r.packed {
		return s
	}
	return r.Adopt(&old, s, now)
}

// Defers reports whether a state should stay under the rule that it was written under, although
// a request has come under r. That is so for a bucket that [Rule.Adopt] would cut down, and
// that its own rule empties within the window. The request is refused either way.
//
// Otherwise a key that has spent 600 of 600 a minute could ask once at 60 a minute, have its
// level cut to 120, and get 480 more at the first rate, as often as it liked.
func (r *Rule) Defers(written *Packed, s State, now int64) bool {
	if r.bucket == (bucket{}) || s.IsFromTheFuture(now) {
		return false
	}
	var old Rule
	old.Unpack(written)
	return old.bucket != bucket{} && old.Window == r.Window && old.Used(s, now) > r.fullest() && old.FallsTo(s, now, 0)-max(now, s.At) <= r.Window
}

// fullest is the most that a bucket takes over from another rule: a window's worth beyond full.
func (r *Rule) fullest() int64 { return r.capacity + r.Count }

// rewind counts what counted at the state's own time as if it had all come now.
func (r *Rule) rewind(s State, now int64) State {
	used := r.Used(s, s.At)
	if used == 0 {
		return State{}
	}
	return r.Add(State{}, now, min(used, r.most()))
}

// Adopt converts a state that was written under another rule into one for r.
// Where it cannot be kept as it is, what still counts under the old rule is
// counted under the new one as if it had all come now.
func (r *Rule) Adopt(old *Rule, s State, now int64) State {
	now = max(now, s.At)
	used, isBucket := old.Used(s, now), r.bucket != bucket{}
	switch most := r.fullest(); {
	case used == 0:
		return State{}
	case isBucket && used > most:
		// What was within a higher limit could take days to drain at a lower rate.
		return r.Add(State{}, now, min(most, r.most()))
	case isBucket && r.bucket == old.bucket, !isBucket && r.Algorithm == old.Algorithm && r.Window == old.Window:
		return s
	case r.Algorithm == SlidingLog && old.Algorithm == SlidingLog:
		if s.Log != nil {
			s.Log = new(*s.Log)
		}
		return old.Add(s, now, 0) // drops the requests that have left the old window
	case isBucket && r.bucket.unit == old.bucket.unit:
		return old.Add(s, now, 0) // drains it at the old rate until now
	default:
		return r.Add(State{}, now, min(used, r.most()))
	}
}
