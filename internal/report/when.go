package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// TimeHint says what [ParseTime] takes.
const TimeHint = "write such as 12h, 7d, 22:00, yesterday 18:00, 2030-01-31 or 2030-01-31 22:00"

var (
	agoPart = regexp.MustCompile(`^(\d{1,6}) ?([a-z]+),? ?`)
	units   = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
)

// longestAgo is more than history is ever kept, and keeps a sum from overflowing.
const longestAgo = 20 * 365 * 24 * time.Hour

// ParseTime reads a time in the past as people write it: how long ago, a time of day, a day,
// or both. A time of day alone is the latest such time. Without a zone, it is in now's.
func ParseTime(text string, now time.Time) (time.Time, error) {
	words := strings.Join(strings.Fields(strings.ToLower(text)), " ")
	if words == "now" {
		return now, nil
	}
	if ago, ok := parseAgo(words); ok {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(words), now.Location()); err == nil {
			return t, nil
		}
	}
	if clock, ok := parseClock(words); ok {
		if t := onDay(now, clock); !t.After(now) {
			return t, nil
		}
		return onDay(now.AddDate(0, 0, -1), clock), nil
	}
	dayWord, clockWords, hasClock := strings.Cut(words, " ")
	day, isDay := parseDay(dayWord, now)
	if clock, isClock := parseClock(strings.TrimPrefix(clockWords, "at ")); isDay && (isClock || !hasClock) {
		return onDay(day, clock), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time", text)
}

func parseAgo(words string) (ago time.Duration, ok bool) {
	rest := strings.TrimSuffix(strings.TrimPrefix(words, "-"), " ago")
	for rest != "" {
		part := agoPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, false
		}
		unit, isUnit := units[part[2]]
		if singular := strings.TrimSuffix(part[2], "s"); !isUnit && len(singular) > 1 {
			unit, isUnit = units[singular]
		}
		if !isUnit {
			return 0, false
		}
		n, _ := strconv.Atoi(part[1]) // it has at most six digits
		ago, rest, ok = min(ago+min(time.Duration(n), longestAgo/unit)*unit, longestAgo), rest[len(part[0]):], true
	}
	return ago, ok
}

// parseClock returns midnight for what is not a time of day.
func parseClock(words string) (time.Time, bool) {
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm", "3 pm", "3:04 pm"} {
		if t, err := time.Parse(layout, words); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func parseDay(word string, now time.Time) (time.Time, bool) {
	switch word {
	case "today":
		return now, true
	case "yesterday":
		return now.AddDate(0, 0, -1), true
	}
	for back := range 7 {
		if day := now.AddDate(0, 0, -back); strings.EqualFold(word, day.Format("Monday")) || strings.EqualFold(word, day.Format("Mon")) {
			return day, true
		}
	}
	day, err := time.ParseInLocation(time.DateOnly, word, now.Location())
	return day, err == nil
}

func onDay(day, clock time.Time) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, day.Location())
}
