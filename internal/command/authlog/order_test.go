package authlog_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

// numberedLog has a failure for each time, by a user whose name is its index.
func numberedLog(layout string, times []time.Time) (lines []string) {
	for i, at := range times {
		lines = append(lines, fmt.Sprintf("%s host sshd[%d]: Failed password for %[2]d from 192.0.2.7 port 4 ssh2\n", at.Format(layout), i))
	}
	return lines
}

func steps(first time.Time, step time.Duration, n int) (times []time.Time) {
	for i := range n {
		times = append(times, first.Add(time.Duration(i)*step))
	}
	return times
}

// checkSteps sees that a numberedLog's records come in their order, one step apart.
func checkSteps(t *testing.T, log io.Reader, step time.Duration, n int) {
	t.Helper()
	var seen int
	var first time.Time
	var misplaced *authlog.Record
	_, err := authlog.Read(t.Context(), []authlog.Source{{Name: "log", Reader: log}}, authlog.Options{Now: now}, func(r *authlog.Record) error {
		if seen == 0 {
			first = r.Steady()
		}
		if r.User != strconv.Itoa(seen) || r.IP.String() != "192.0.2.7" || r.Steady().Sub(first) != (time.Duration(seen)*step).Truncate(time.Second) {
			misplaced = cmp.Or(misplaced, r)
		}
		seen++
		return nil
	}, func() error {
		seen, misplaced = 0, nil
		return nil
	})
	if err != nil || seen != n || misplaced != nil {
		t.Errorf("got %d of %d records, %v; the first out of place is %+v", seen, n, err, misplaced)
	}
}

func joined(lines []string) io.Reader { return strings.NewReader(strings.Join(lines, "")) }

func TestNewestFirst(t *testing.T) {
	for name, c := range map[string]struct {
		step time.Duration
		n    int
	}{"across New Year": {time.Hour, 50}, "several in a second": {time.Second / 4, 400}, "more than memory holds": {time.Second, 100_000}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("TMPDIR", dir)
			lines := numberedLog(time.Stamp, steps(time.Date(2029, 12, 31, 12, 0, 0, 0, time.UTC), c.step, c.n))
			slices.Reverse(lines)
			checkSteps(t, joined(lines), c.step, c.n)
			if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
				t.Errorf("%v is left behind; %v", left, err)
			}
		})
	}
}

func TestAnyOrderFromAFileOrAPipe(t *testing.T) {
	lines := numberedLog(time.RFC3339, steps(now, time.Minute, 3000))
	rotations := slices.Concat(lines[2000:], lines[1000:2000], lines[:1000])
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	for _, lines := range [][]string{rotations, lines} {
		checkSteps(t, joined(lines), time.Minute, len(lines))
		checkSteps(t, io.MultiReader(joined(lines)), time.Minute, len(lines))
	}
}

func TestTheNightThatTheClocksGoBack(t *testing.T) {
	change := time.Date(2030, 10, 27, 1, 0, 0, 0, time.UTC)
	times := steps(change.Add(-2*time.Hour), time.Minute, 240)
	for i, at := range times {
		if times[i] = at.In(time.FixedZone("", 3600)); at.Before(change) {
			times[i] = at.In(time.FixedZone("", 7200))
		}
	}
	for _, layout := range []string{time.Stamp, time.DateTime, time.RFC3339} {
		lines := numberedLog(layout, times)
		checkSteps(t, joined(lines), time.Minute, len(lines))
		slices.Reverse(lines)
		checkSteps(t, joined(lines), time.Minute, len(lines))
	}
}

func TestNoRoomToSort(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	lines := numberedLog(time.RFC3339, steps(now, -time.Second, 100_000))
	if _, _, err := read(authlog.Options{}, strings.Join(lines, "")); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
