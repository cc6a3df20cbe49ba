package logs_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/logs"
)

func TestNamesStayText(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		var out strings.Builder
		logs.Event(logs.New(&out, asJSON, slog.LevelInfo), slog.LevelInfo, slowdoor.Event{Kind: slowdoor.EventLoginFailed, User: "a\nlevel=ERROR\x1b[2J\x00"})
		if line := strings.TrimSuffix(out.String(), "\n"); strings.ContainsAny(line, "\n\x1b\x00") || !strings.Contains(line, `"a\nlevel`) {
			t.Errorf("the line is %q", line)
		}
	}
}

func TestAFloodIsBoundedAndHidesNoOtherEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := logs.New(&out, false, slog.LevelInfo)
		for range 5000 {
			log.Info("login_refused")
		}
		log.Warn("locked")
		time.Sleep(time.Second)
		log.Info("login_refused")
		if got := out.String(); strings.Count(got, "\n") != 2002 || !strings.Contains(got, "msg=locked") || !strings.HasSuffix(got, "dropped_lines=3000\n") {
			t.Errorf("got %d lines, ending %q", strings.Count(got, "\n"), got[len(got)-200:])
		}
	})
}

func TestLocksOnNamesHideNoLockOnAnAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := logs.New(&out, false, slog.LevelInfo)
		lock := func(guard, rule string) {
			logs.Event(log, slog.LevelInfo, slowdoor.Event{Kind: slowdoor.EventLocked, Guard: guard, Rule: rule})
		}
		for range 3000 {
			lock("login", "user")
		}
		if n := testing.AllocsPerRun(9, func() { lock("login", "user") }); n > 0 {
			t.Errorf("a dropped line makes %v allocations", n)
		}
		out.Reset()
		lock("login", "ip")
		lock("otp", "user")
		time.Sleep(time.Second)
		lock("login", "user")
		if got := out.String(); strings.Count(got, "\n") != 3 || !strings.HasSuffix(got, "guard=login rule=user dropped_lines=1010\n") {
			t.Errorf("got %q", got)
		}
	})
}
