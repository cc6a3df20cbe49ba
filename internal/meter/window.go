package meter

// Windows are aligned to the Unix epoch.
func windowStart(at, window int64) int64 { return at - at%window }

// fixedWindow keeps in Used the count of the window that At is in.
type fixedWindow struct{ window int64 }

func (f fixedWindow) used(s State, now int64) int64 {
	if s.At < windowStart(now, f.window) {
		return 0
	}
	return s.Used
}

func (f fixedWindow) add(s State, now, cost int64) State {
	return State{Used: f.used(s, now) + cost}
}

// slidingCounter keeps two counts in Used: that of the window that At is in,
// and in the upper half that of the window before. The earlier one counts by
// the share of it that a window ending now still overlaps.
type slidingCounter struct{ window int64 }

func (c slidingCounter) counts(s State, start int64) (previous, current int64) {
	previous, current = s.Used>>32, s.Used&lowerHalf
	switch {
	case s.At >= start:
		return previous, current
	case s.At >= start-c.window:
		return current, 0
	default:
		return 0, 0
	}
}

func (c slidingCounter) used(s State, now int64) int64 {
	start := windowStart(now, c.window)
	previous, current := c.counts(s, start)
	return divideUp(previous*(start+c.window-now), c.window) + current
}

func (c slidingCounter) fallsTo(s State, now, n int64) int64 {
	start := windowStart(now, c.window)
	previous, current := c.counts(s, start)
	if current > n {
		start, previous, current = start+c.window, current, 0
	}
	return start + c.window - (n-current)*c.window/previous
}

func (c slidingCounter) add(s State, now, cost int64) State {
	previous, current := c.counts(s, windowStart(now, c.window))
	return State{Used: previous<<32 | (current + cost)}
}
