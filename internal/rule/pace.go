package rule

// A pace rule keeps a debt of failures, and forgives one per Drain. From Free
// failures on, each makes the key wait: first Wait, doubling up to Drain.

// maxExcess caps the debt beyond Free. Admitted attempts never get there,
// since the wait reaches Drain first. Failures recorded from elsewhere could
// otherwise run up a debt that takes years to drain.
const maxExcess = 64

func (r *Rule) debt(e *Entry) int {
	if e.ClearAt <= e.Now {
		return 0
	}
	return int((e.ClearAt - e.Now + r.Drain - 1) / r.Drain)
}

func (r *Rule) agePace(e *Entry) {
	if e.Until <= e.Now {
		e.Level, e.Until, e.Cause = 0, 0, 0
	}
	if e.ClearAt <= e.Now {
		e.ClearAt = 0
	}
}

func (r *Rule) judgePace(e *Entry) Verdict {
	places := r.Free - r.debt(e) - len(e.Reservations)
	if len(e.Reservations) == 0 {
		return Verdict{Places: max(1, places)}
	}
	return Verdict{Places: max(0, places)}
}

func (r *Rule) failPace(e *Entry) bool {
	e.ClearAt = min(max(e.ClearAt, e.Now)+r.Drain, e.Now+int64(r.Free+maxExcess)*r.Drain)
	debt := r.debt(e)
	if debt < r.Free {
		return false
	}
	started := e.Until <= e.Now
	e.Cause, e.Level = debt, debt-r.Free+1
	e.Until = max(e.Until, e.Now+doubled(r.Wait, debt-r.Free, r.Drain))
	return started
}
