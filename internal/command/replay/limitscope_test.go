package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAMonthIsTheLogsOwnInTheLimitsZone(t *testing.T) {
	var log strings.Builder
	for _, at := range []string{"01/Jan/2021:12:00", "31/Jan/2021:22:30", "31/Jan/2021:23:30", "28/Feb/2021:22:30", "28/Feb/2021:22:40"} {
		fmt.Fprintf(&log, "192.0.2.7 - - [%s:00 +0000] \"GET / HTTP/1.1\" 200 5\n", at)
	}
	for zone, refused := range map[string]int{"UTC": 1, "Europe/Berlin": 1, "Asia/Tokyo": 0} {
		got := run(t, log.String(), settings("limits: [{match: GET /, rate: 2/month, zone: "+zone+"}]")).Policies[0].Limits[0]
		if got.Requests != 5 || got.Refused != refused {
			t.Errorf("%s: got %+v", zone, got)
		}
	}
}

func TestALimitsWhenAndExceptInALog(t *testing.T) {
	var log strings.Builder
	for _, request := range []string{
		"GET /health", "GET //health", "GET /search", "GET /search?q=a", "POST /search", "GET /search?pad=" + strings.Repeat("x", 2000) + "&q=a",
	} {
		for _, ip := range []string{"192.0.2.7", "198.51.100.1"} {
			fmt.Fprintf(&log, "%s - - [10/Dec/2025:06:55:48 +0000] \"%s HTTP/1.1\" 200 5\n", ip, request)
		}
	}
	got := run(t, log.String(), settings(`limits:
- {name: all, match: "* /", rate: 99/hour, except: [GET /health, 192.0.2.7]}
- {name: search, match: "* /search", rate: 99/hour, when: {"query:q": .}}
- {name: pdf, match: GET /health, rate: 99/hour, when: {"header:Accept": pdf}}`)).Policies[0]

	var counted []int
	for _, l := range got.Limits {
		counted = append(counted, l.Requests)
	}
	if want := []int{5, 6, 4}; !slices.Equal(counted, want) {
		t.Errorf("the limits counted %v, want %v", counted, want)
	}
	if len(got.Notes) != 1 || !strings.Contains(got.Notes[0], "does not show whether header:Accept matches pdf, so the limit pdf counts") {
		t.Errorf("the notes are %q", got.Notes)
	}
}
