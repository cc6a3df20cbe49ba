package slowdoor

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// A Rate is a number of requests per span of time.
type Rate struct {
	Count int
	Per   time.Duration // or [Month]
}

// Month is a rate's Per for a calendar month in the limiter's [LimitConfig.Zone]. The
// count starts over at midnight on the first. Month is only a mark for that: its extra
// nanosecond sets it apart from a span of 31 days.
const Month = 31*day + time.Nanosecond

const (
	maxRateCount = 1_000_000_000
	maxRateSpan  = 366 * day
	rateHint     = "write a count and a unit, such as 5/minute, 10 per hour or 100/5m; the units are second, minute, hour, day and month"
)

var (
	rateSyntax = regexp.MustCompile(`^(-?\d[\d_]*)\s*(?:r|reqs?|requests?)?\s*(?:/|\sper\s)\s*(\S.*)$`)
	spanSyntax = regexp.MustCompile(`^(\d*)\s*([a-z]+)$`)

	// The first name of each is the one to print.
	rateUnits = []struct {
		span  time.Duration
		names []string
	}{
		{day, []string{"day", "d"}},
		{time.Hour, []string{"hour", "hr", "h"}},
		{time.Minute, []string{"minute", "min", "m"}},
		{time.Second, []string{"second", "sec", "s"}},
	}
)

// ParseRate reads a rate as people write it, in any letter case: "10/minute",
// "10 per minute", "10/min", "10r/m", "5/5m", "5 per 5 minutes" or "1000/month".
// Its error is a *[ConfigError].
func ParseRate(s string) (Rate, error) {
	m := rateSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if m == nil {
		m = make([]string, 3)
	}
	per, ok := parseSpan(m[2])
	if !ok {
		return Rate{}, &ConfigError{"rate", fmt.Sprintf("%q is not a rate", s), rateHint}
	}
	count, _ := strconv.Atoi(strings.ReplaceAll(m[1], "_", "")) // on overflow, the largest int
	r := Rate{Count: count, Per: per}
	if err := r.validate(); err != nil {
		err.Problem = fmt.Sprintf("%q %s", s, err.Problem)
		return Rate{}, err
	}
	return r, nil
}

func parseSpan(s string) (time.Duration, bool) {
	if m := spanSyntax.FindStringSubmatch(s); m != nil {
		n, name := uint64(1), m[2]
		if m[1] != "" {
			n, _ = strconv.ParseUint(m[1], 10, 32) // on overflow, the largest
			if len(name) > len("ms") {
				name = strings.TrimSuffix(name, "s")
			}
		}
		if n == 1 && (name == "month" || name == "mo") {
			return Month, true
		}
		for _, unit := range rateUnits {
			if slices.Contains(unit.names, name) {
				return min(time.Duration(n), maxRateSpan/unit.span+1) * unit.span, true
			}
		}
	}
	d, err := time.ParseDuration(s)
	return d, err == nil && d != Month
}

func (r Rate) validate() *ConfigError {
	switch {
	case r.Count <= 0:
		return &ConfigError{"rate", "would refuse every request", "use a count of 1 or more, as in 5/minute"}
	case r.Per < time.Millisecond || r.Per > maxRateSpan || r.Per%time.Millisecond != 0 && r.Per != Month:
		return &ConfigError{"rate", "has a span that is out of range", "use whole milliseconds, from 1ms to 366 days, or a month"}
	case r.Count > r.mostCount():
		return &ConfigError{"rate", "has too large a count", fmt.Sprintf("the most for that span is %d", r.mostCount())}
	}
	return nil
}

// mostCount is the largest count or burst whose sums stay exact over r.Per.
func (r Rate) mostCount() int {
	if r.Per == Month {
		return maxRateCount
	}
	return int(min(maxRateCount, meter.MaxProduct/r.Per.Milliseconds()-1))
}

// String returns the rate in a form that [ParseRate] reads.
func (r Rate) String() string {
	if r.Per == Month {
		return fmt.Sprintf("%d/month", r.Count)
	}
	for _, unit := range rateUnits {
		switch {
		case r.Per == unit.span:
			return fmt.Sprintf("%d/%s", r.Count, unit.names[0])
		case r.Per > 0 && r.Per%unit.span == 0:
			return fmt.Sprintf("%d/%d%s", r.Count, r.Per/unit.span, unit.names[0][:1])
		}
	}
	return fmt.Sprintf("%d/%v", r.Count, r.Per)
}
