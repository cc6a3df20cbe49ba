package authlog

import (
	"errors"
	"slices"
	"time"
)

// years supplies the year for syslog timestamps such as "Jan  2 15:04:05", which have
// none.
type years struct {
	last time.Time // the latest stamp, or the first before any is read; zero if the file has none

	// The latest stamp's day: its text, such as "Jan  2 ", and its start with the year added.
	day      string
	midnight time.Time
}

func isYearless(stamp string) bool {
	return len(stamp) >= len("Jan 2 15:04:05") && stamp[3] == ' ' && (stamp[5] == ' ' || stamp[6] == ' ')
}

// parseYearless reads a stamp as one in the year 0, which is a leap year.
func parseYearless(stamp string) (time.Time, error) { return time.Parse(time.Stamp, stamp) }

func (y *years) findFirst(sample []string) {
	for _, line := range sample {
		e, _ := splitSyslog(line)
		if t, err := parseYearless(e.stamp); err == nil {
			y.last = t
			return
		}
	}
}

// read returns a stamp's time. Most are on the same day as the one before, and skip the
// slow parser.
func (y *years) read(stamp string, backwards bool) (time.Time, error) {
	day, clock := stamp[:len("Jan _2 ")], stamp[len("Jan _2 "):]
	if since, ok := sinceMidnight(clock); ok && day == y.day {
		y.last = y.midnight.Add(since)
		return y.last, nil
	}
	t, err := parseYearless(stamp)
	if err != nil {
		return t, badValue("a date with a time of day", stamp)
	}
	dated := y.complete(t, backwards)
	if dated.Day() != t.Day() {
		return t, errors.New("the stamps have no year, and the one that they are taken for has no February 29")
	}
	y.day, y.midnight = day, dated.Truncate(24*time.Hour)
	return dated, nil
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

// complete gives a stamp the earliest year that puts it less than four months before the
// previous stamp, or eight in a file that runs backwards. So January after December starts a
// new year, and rotations that have been joined newest first stay in theirs.
func (y *years) complete(t time.Time, backwards bool) time.Time {
	leeway := 122 * 24 * time.Hour
	if backwards {
		leeway *= 2
	}
	for year := y.last.Year() - 1; ; year++ {
		if dated := t.AddDate(year, 0, 0); dated.After(y.last.Add(-leeway)) {
			y.last = dated
			return dated
		}
	}
}

// assumeYears chooses a year for the first stamp of each file that lacks years, and
// reports whether there was such a file. If those stamps all lie within about three
// months, the files are taken for rotations of one log and kept in sequence, even across
// New Year. Otherwise each file is taken to start within the past year.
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
