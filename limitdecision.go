package slowdoor

import (
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Decision is a limiter's answer to a request.
type Decision struct {
	Allowed bool

	// Limiter is the one that the other fields describe: the one with the
	// longest wait, or else the least remaining. It is nil if all are dry runs.
	Limiter *Limiter

	Limit     int // the count of the rate that applied
	Remaining int // how much more cost it would admit now

	// ResetAfter is how long until the key has its whole budget again, if it asks for
	// nothing more. Under a fixed window or a month, that is the window's end.
	ResetAfter time.Duration

	// If the request is refused: why, and how long until it would fit.
	Reason     Reason
	RetryAfter time.Duration

	// Delay is how long a leaky bucket wants an allowed request held back.
	Delay time.Duration

	resetAt int64
	held    *heldRequest // nil unless there is a Delay
}

// ResetAt returns the time at which ResetAfter ends, by the store's clock. It is
// the zero time if Limiter is nil.
func (d Decision) ResetAt() time.Time {
	if d.Limiter == nil {
		return time.Time{}
	}
	return time.UnixMilli(d.resetAt)
}

// add merges one limit's outcome into a decision.
func (d *Decision) add(l *Limiter, lim *limit, rule *meter.Rule, o *store.Outcome) {
	if lim.cfg.DryRun {
		return
	}
	if o.Delay != 0 && duration(o.Delay) > d.Delay {
		d.Delay, d.held = duration(o.Delay), &heldRequest{by: l}
	}
	reason, wait := refusalOf(o)
	if d.Limiter == nil || wait > d.RetryAfter || d.Allowed && int(o.Remaining) < d.Remaining {
		d.Allowed, d.Reason, d.RetryAfter = wait == 0, reason, wait
		d.Limiter, d.Limit, d.Remaining = l, int(rule.Count), int(o.Remaining)
		reset := min(o.Reset, longestMilliseconds)
		if o.Cause != store.Spent {
			reset = wait.Milliseconds()
		}
		d.ResetAfter, d.resetAt = duration(reset), o.Now+reset
	}
}

const longestMilliseconds = int64(maxSpan / time.Millisecond)

// duration converts a store's milliseconds, which can be more than a Duration holds.
func duration(ms int64) time.Duration {
	return time.Duration(min(ms, longestMilliseconds)) * time.Millisecond
}

func refusalOf(o *store.Outcome) (Reason, time.Duration) {
	switch {
	case o.Wait == 0:
		return "", 0
	case o.Cause == store.Outage:
		return ReasonUnavailable, duration(o.Wait)
	case o.Cause == store.NoRoom:
		return ReasonFull, duration(min(o.Wait, longestFullWait))
	default:
		return ReasonLimited, duration(o.Wait)
	}
}
