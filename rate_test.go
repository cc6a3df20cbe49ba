package slowdoor_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
)

func TestParseRate(t *testing.T) {
	for want, spellings := range map[string][]string{
		"10/minute":        {"10/minute", "10 per minute", "10/Min", "10r/m", " 10 / MINUTE ", "10 requests per minute", "10/60s", "10 req/min", "10/1 minute"},
		"5/5m":             {"5/5m", "5 per 5 minutes", "5/300s", "5/5mins"},
		"3/second":         {"3r/s", "3/sec", "3/1000ms"},
		"1000000/hour":     {"1000000/hour", "1_000_000/h", "1000000 per hr"},
		"2/7d":             {"2/7d", "2 per 7 days"},
		"2/90m":            {"2/1h30m", "2/1.5h"},
		"1000000000/month": {"1_000_000_000 per Month", "1000000000/mo", "1000000000/1 month"},
		"1/250ms":          {"1/250ms"},
	} {
		for _, s := range append(spellings, want) {
			if got, err := slowdoor.ParseRate(s); err != nil || got.String() != want {
				t.Errorf("%q gives %v, %v; want %s", s, got, err, want)
			}
		}
	}
}

func TestBadRates(t *testing.T) {
	for problem, rates := range map[string][]string{
		"is not a rate": {"", "10", "/minute", "10/", "5/mins", "ten/minute", "1.5/s", "1,000/hour", "10/2 months", "10/744h0m0.000000001s", "10/60", "10/ms", "5/minute;9/hour"},
		"every request": {"0/minute", "-5/minute"},
		"span":          {"5/0s", "5/-1m", "5/10us", "5/400d", "5/99999999999999999999d"},
		"too large":     {"99999999999999999999/second", "1000000001/second", "200000000/day", "1000000001/month"},
	} {
		for _, s := range rates {
			_, err := slowdoor.ParseRate(s)
			if bad, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || !strings.Contains(bad.Problem, problem) || bad.Hint == "" {
				t.Errorf("%q gives %v, want %q", s, err, problem)
			}
		}
	}
}
