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
	switch most := r.capacity + r.Count; {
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
