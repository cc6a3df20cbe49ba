package authlog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// layouts has every combination of a date, a time of day and a zone. Go's parser also
// accepts a fraction after the seconds.
var layouts = func() (all []string) {
	for _, date := range []string{"2006-01-02T", "2006-1-2 ", "2006/1/2 ", "2.1.2006 ", "2.1.06 ", "2 Jan 2006 ", "2-Jan-2006 ", "2 January 2006 ", "Jan 2 2006 ", "January 2 2006 ", "Mon 2 Jan 2006 "} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}()

var spellings = strings.NewReplacer(", ", " ", " am", " AM", " pm", " PM")

var slashed = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d) `)

// parseTime reads a date with a time of day, which is in UTC unless it says otherwise. It
// also reads a number: Unix time in seconds or a smaller unit, or a spreadsheet's count of
// days since 1900.
func parseTime(text, dateOrder string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil // most are, and the rest of this is slow
	}
	text = strings.Join(strings.Fields(spellings.Replace(text)), " ")
	if n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && n > 0 && n < 1e19 {
		return fromNumber(n), nil
	}
	if m := slashed.FindStringSubmatch(text); m != nil {
		day, month, year := m[1], m[2], "20"[:4-len(m[3])]+m[3]
		switch dateOrder {
		case "":
			return time.Time{}, fatalError{fmt.Errorf("the date %s may have the day or the month first; say which with --date-order dmy or mdy", strings.TrimSpace(m[0]))}
		case "mdy":
			day, month = month, day
		}
		text = year + "-" + month + "-" + day + " " + text[len(m[0]):]
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, badValue("a date with a time of day, such as 2030-01-31 14:05:00", text)
}

func fromNumber(n float64) time.Time {
	const daysFrom1900, day = 25569, 24 * 60 * 60
	if n < 100_000 {
		n = (n - daysFrom1900) * day
	}
	for n > 1e11 {
		n /= 1000
	}
	return time.UnixMilli(int64(n*1000 + 0.5)).UTC()
}
