package authlog

import "time"

// A clock follows the stamps of one file, to learn which way they run, and to notice the
// hour that comes twice when summer time ends.
type clock struct {
	last          time.Time
	forward, back int // steps from one stamp to the next
	leaps         int // long steps against the file's direction

	// The latest hour that has come twice, and the pass of the lines that the file has second.
	repeated       time.Time
	passOfRepeated int
}

func (c *clock) runsBackwards() bool { return c.back > c.forward }
func (c *clock) hasChanged() bool    { return c.passOfRepeated != 0 }

// see takes the next stamp, and returns its [Order.Pass]. A leap such as from 02:59 to 02:00
// is taken for a clock change only in a file with no zones that is otherwise in order.
func (c *clock) see(t time.Time, hasZone bool) (pass int) {
	previous, step := c.last, t.Sub(c.last)
	c.last = t
	direction := min(max(c.forward-c.back, -1), 1)
	if step*time.Duration(direction) < -reorderSpan {
		hour := t.Truncate(time.Hour)
		isOrderly := c.leaps*100 <= c.forward+c.back
		if !hasZone && isOrderly && hour.Equal(previous.Truncate(time.Hour)) && clocksMayGoBack(hour) && !hour.Equal(c.repeated) {
			c.repeated, c.passOfRepeated = hour, direction
			return direction
		}
		c.leaps++
	}
	if step > 0 && !previous.IsZero() {
		c.forward++
	} else if step < 0 {
		c.back++
	}
	if c.hasChanged() && t.Truncate(time.Hour).Equal(c.repeated) {
		return c.passOfRepeated
	}
	return 0
}

// clocksMayGoBack reports whether an hour is at night, in the autumn of either hemisphere.
func clocksMayGoBack(hour time.Time) bool {
	switch hour.Month() {
	case time.March, time.April, time.October, time.November:
		return hour.Hour() == 23 || hour.Hour() <= 3
	}
	return false
}
