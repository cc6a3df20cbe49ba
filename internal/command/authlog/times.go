package authlog

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// The groups are the date, the time of day, AM or PM, the zone, and a year at the end.
	dateAndTime = regexp.MustCompile(`^(.+?)[T ,:@-]+(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)?(?: ?(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?(?: [A-Z]{3,5})?))?( \d{4})?$`)
	weekday     = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
	slashed     = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)$`)
	number      = regexp.MustCompile(`^(?:/DATE\()?(\d+(?:[.,]\d+)?|\d\.\d{9,}E\+?\d+)(?:\)/)?$`) // PowerShell writes /Date(N)/

	// Spreadsheets write these in Canadian English, Spanish, Chinese and Japanese.
	localWords = strings.NewReplacer("A.M.", "AM", "P.M.", "PM", "A. M.", "AM", "P. M.", "PM", "年", "-", "月", "-", "日", " ")

	// A date's parts are tried in these orders, with spaces between them.
	dateLayouts = []string{"2006 1 2", "2 1 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
)

// parseTime reads a date with a time of day, which is in UTC unless it says otherwise. It
// also reads a number: Unix time in seconds or a smaller unit, or a spreadsheet's count of
// days since 1900.
func (f *file) parseTime(text string) (_ time.Time, hasZone bool, _ error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true, nil // most are, and the rest of this is slow
	}
	plain := localWords.Replace(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	if m := number.FindStringSubmatch(plain); m != nil {
		if n, err := strconv.ParseFloat(strings.Replace(m[1], ",", ".", 1), 64); err == nil && n < 1e19 {
			return fromNumber(n), n >= maxDays, nil
		}
	}
	if m := dateAndTime.FindStringSubmatch(weekday.ReplaceAllString(plain, "")); m != nil {
		date, err := f.dateParts(m[1] + m[5])
		if err != nil {
			return time.Time{}, false, err
		}
		clock, clockLayout := m[2], "15:04:05"
		if strings.Count(clock, ":") == 1 {
			clock += ":00"
		}
		if m[3] != "" {
			clockLayout = "3:04:05PM"
		}
		offset, _, _ := strings.Cut(strings.TrimLeft(m[4], "ZUTCGM"), " ")
		offset = (strings.Replace(cmp.Or(offset, "+"), ":", "", 1) + "0000")[:len("+0100")]
		for _, layout := range dateLayouts {
			if t, err := time.Parse(layout+" "+clockLayout+" -0700", date+" "+clock+m[3]+" "+offset); err == nil {
				return t, m[4] != "", nil
			}
		}
	}
	return time.Time{}, false, badValue("a date with a time of day, such as 2030-01-31 14:05:00 or 2030-01-31T14:05:00+01:00", text)
}

// dateParts puts spaces between a date's parts, and the day before the month if the year is last.
func (f *file) dateParts(date string) (string, error) {
	parts := strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune(" ,./-", r) })
	if slashed.MatchString(date) {
		first, _ := strconv.Atoi(parts[0]) // both are digits
		second, _ := strconv.Atoi(parts[1])
		switch {
		case f.opts.DateOrder != "":
		case first > 12 && second <= 12 && len(parts[2]) == 4:
			f.opts.DateOrder = "dmy"
		case second > 12 && first <= 12 && len(parts[2]) == 4:
			f.opts.DateOrder = "mdy"
		default:
			return "", fatalError{fmt.Errorf("the date %s may have the day or the month first; say which with --date-order dmy or mdy", date)}
		}
		if f.opts.DateOrder == "mdy" {
			parts[0], parts[1] = parts[1], parts[0]
		}
	}
	if len(parts) == 3 && len(parts[0]) <= 2 && len(parts[2]) == 2 {
		parts[2] = "20" + parts[2]
	}
	return strings.Join(parts, " "), nil
}

// maxDays is more days than a spreadsheet counts, and fewer seconds than Unix does.
const maxDays = 100_000

func fromNumber(n float64) time.Time {
	const daysFrom1900, day = 25569, 24 * 60 * 60
	if n < maxDays {
		n = (n - daysFrom1900) * day
	}
	for n > 1e11 {
		n /= 1000
	}
	return time.UnixMilli(int64(n*1000 + 0.5)).UTC()
}
