package slowdoor_test

import (
	"log"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestWithNoOnEventWarningsAreLogged(t *testing.T) {
	var logged webtest.Log
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // which is where slog's default logger writes

	proxied := newGuard(t, slowdoor.Config{Name: "proxied", Signals: &slowdoor.Signals{Manual: true}})
	full := newGuard(t, slowdoor.Config{Name: "full", Policy: slowdoor.CodePolicy(), MaxKeys: 4})
	extended := newGuard(t, slowdoor.Config{Name: "extended"})
	extended.Extend(slowdoor.Extension{OnEvent: func(slowdoor.Event) {}})
	limiter := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "api", Rate: slowdoor.Rate{Count: 1, Per: time.Hour}, MaxKeys: 4, RefuseWhenFull: true}))
	defer limiter.Close()
	for i := range 200 {
		must(limiter.Take(t.Context(), name(i), 1))
		for _, guard := range []*slowdoor.Guard{proxied, full, extended} {
			if attempt, err := guard.Begin(t.Context(), slowdoor.Login{User: name(i), IP: netip.MustParseAddr("10.0.0.1")}); err == nil {
				must(attempt.Fail(t.Context()))
			}
		}
	}
	if err := proxied.Detect(t.Context()); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]int{
		"WARN slowdoor: warning guard=proxied":        1,
		"WARN slowdoor: spray_detected guard=proxied": 1,
		"WARN slowdoor: store_full guard=full":        1,
		"WARN slowdoor: warning guard=extended":       1,
		"WARN slowdoor: store_full limit=api":         1,
		"request_":                                    0,
		"login_":                                      0,
	} {
		if got := strings.Count(logged.String(), line); got != want {
			t.Errorf("%q is logged %d times in:\n%s", line, got, &logged)
		}
	}
}
