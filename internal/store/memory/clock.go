package memory

import (
	"sync/atomic"
	"time"
)

// A clock returns the time in Unix milliseconds.
type clock func() int64

// newClock returns the clock for a function, or for nil the system's.
func newClock(now func() time.Time) clock {
	if now != nil {
		return func() int64 {
			ms := now().UnixMilli()
			if ms < 0 { // zero stands for "never" in every entry, so nothing would be counted
				panic("slowdoor: the store's clock is before 1970; start it at a real date")
			}
			return ms
		}
	}
	c := &systemClock{start: time.Now()}
	c.origin.Store(c.start.UnixNano())
	return c.now
}

// A systemClock tells the wall clock's time at half the cost of time.Now, which
// reads both that and the monotonic clock. It reads the monotonic one alone, and
// compares the two once a millisecond. So it follows a step of the wall clock,
// or a suspend, that much later at most.
type systemClock struct {
	start   time.Time
	origin  atomic.Int64 // the wall clock's nanoseconds, less the monotonic ones since start
	checkAt atomic.Int64 // in nanoseconds since start
}

func (c *systemClock) now() int64 {
	elapsed := int64(time.Since(c.start))
	if elapsed >= c.checkAt.Load() {
		t := time.Now()
		c.check(elapsed, t.UnixNano(), int64(t.Sub(c.start)))
	}
	return (c.origin.Load() + elapsed) / int64(time.Millisecond)
}

// check takes a reading of the wall clock that was made between two of the monotonic
// one. It moves the origin only if the readings cannot agree with it. Otherwise every
// pause between the readings would make the time jump.
func (c *systemClock) check(before, wall, after int64) {
	const ms = int64(time.Millisecond)
	if elapsed := wall - c.origin.Load(); elapsed < before-ms || elapsed > after+ms {
		c.origin.Store(wall - after)
	}
	c.checkAt.Store(after + ms)
}
