package meter

// Refund takes up to cost off what still counts at now, and returns how much that was.
// It may change the log that s points to.
func (r *Rule) Refund(s State, now, cost int64) (State, int64) {
	now = max(now, s.At)
	used := r.Used(s, now)
	if cost >= used {
		return State{}, used
	}
	switch r.Algorithm {
	case SlidingLog:
		s = s.withoutNewest(cost)
	case SlidingCounter:
		s = slidingCounter{r.Window}.refund(s, now, cost)
	case FixedWindow, Calendar:
		s.Used -= cost
	default:
		s.Used -= cost * r.bucket.unit
	}
	return s, cost
}

// withoutNewest takes some requests, but not all, off the end of a sliding log.
func (s State) withoutNewest(n int64) State {
	if s.Used -= n; s.Log != nil {
		s.Log.stamps = s.Log.stamps[:s.Log.search(func(st Stamp) bool { return st.Total >= s.Used })]
	}
	return s
}

// Newest returns the time of a sliding log's last stamp, or zero if it has no [Log].
func (s State) Newest() int64 {
	if s.Log == nil || len(s.Log.stamps) == 0 {
		return 0
	}
	return s.Log.stamps[len(s.Log.stamps)-1].At
}

// refund takes the cost off this window's count first. A request of the window before
// counts for less than one, so refunding it gives back less.
func (c slidingCounter) refund(s State, now, cost int64) State {
	previous, current := c.counts(s, windowStart(now, c.window))
	fromCurrent := min(cost, current)
	return State{At: now, Used: (previous-(cost-fromCurrent))<<32 | (current - fromCurrent)}
}
