package authlog

import (
	"slices"
	"time"
)

// years gives classic syslog stamps the year that they lack.
type years struct {
	last time.Time // the latest stamp, or the first before any is read; zero if the file has none

	// The latest stamp's day, as written and as dated.
	day      string
	midnight time.Time
}

// parseClassic reads a stamp as one in the year 0, which is a leap year.
func parseClassic(stamp string) (time.Time, error) { return time.Parse(time.Stamp, stamp) }

func (y *years) findFirst(sample []string) {
	for _, line := range sample {
		stamp, _, _ := splitSyslog(line)
		if t, err := parseClassic(stamp); err == nil {
			y.last = t
			return
		}
	}
}

// read dates a stamp. Most are on the same day as the one before.
func (y *years) read(stamp string) (time.Time, error) {
	day, clock := stamp[:len("Jan _2 ")], stamp[len("Jan _2 "):]
	if since, ok := sinceMidnight(clock); ok && day == y.day {
		y.last = y.midnight.Add(since)
		return y.last, nil
	}
	t, err := parseClassic(stamp)
	if err != nil {
		return t, err
	}
	t = y.complete(t)
	y.day, y.midnight = day, t.Truncate(24*time.Hour)
	return t, nil
}

// sinceMidnight reads a time of day such as 15:04:05, and no other spelling.
func sinceMidnight(clock string) (_ time.Duration, ok bool) {
	if len(clock) != len(time.TimeOnly) || clock[2] != ':' || clock[5] != ':' {
		return 0, false
	}
	seconds := 0
	for i, limit := range [...]int{24, 60, 60} {
		digits := clock[3*i:][:2]
		n := int(digits[0]-'0')*10 + int(digits[1]-'0')
		if !isNumber(digits) || n >= limit {
			return 0, false
		}
		seconds = seconds*60 + n
	}
	return time.Duration(seconds) * time.Second, true
}

// complete puts a stamp in the year that brings it soon after the last one, or
// a little before.
func (y *years) complete(t time.Time) time.Time {
	const leeway = 30 * 24 * time.Hour
	for year := y.last.Year() - 1; ; year++ {
		if dated := t.AddDate(year, 0, 0); dated.After(y.last.Add(-leeway)) {
			y.last = dated
			return dated
		}
	}
}

// assumeYears dates the files' first stamps. If they all lie within a few months
// they are one series, of any age. Otherwise each is within the past year. It
// reports whether any file needed that.
func assumeYears(files []*file, now time.Time) bool {
	var undated []*years
	for _, f := range files {
		if f.years.last != (time.Time{}) {
			undated = append(undated, &f.years)
		}
	}
	if len(undated) == 0 {
		return false
	}
	slices.SortFunc(undated, func(a, b *years) int { return a.last.Compare(b.last) })
	first, longest := 0, undated[0].last.AddDate(1, 0, 0).Sub(undated[len(undated)-1].last)
	for i := 1; i < len(undated); i++ {
		if gap := undated[i].last.Sub(undated[i-1].last); gap > longest {
			first, longest = i, gap
		}
	}
	const clearGap = 270 * 24 * time.Hour
	year := now.Year()
	if undated[first].last.AddDate(year, 0, -1).After(now) {
		year--
	}
	for i, y := range undated {
		switch {
		case longest < clearGap && y.last.AddDate(now.Year(), 0, -1).After(now):
			y.last = y.last.AddDate(now.Year()-1, 0, 0)
		case longest < clearGap:
			y.last = y.last.AddDate(now.Year(), 0, 0)
		case i < first:
			y.last = y.last.AddDate(year+1, 0, 0)
		default:
			y.last = y.last.AddDate(year, 0, 0)
		}
	}
	return true
}
