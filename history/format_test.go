package history_test

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/store"
)

var writeFormat = flag.String("write-format", "", "write the records of a new `version`, such as v2, to testdata")

// The records in testdata are what a released version has stored, and every later version has
// to read them. So never change them.
func TestReleasedRecordsStillRead(t *testing.T) {
	if *writeFormat != "" {
		w := newWorld(t)
		r := w.start(0)
		r.Note(t.Context(), history.Entry{Kind: history.Blocked, Scope: history.Everything, Source: "192.0.2.0/24", Wait: time.Hour, From: "127.0.0.1"})
		w.advance(time.Minute)
		r.busyDay()
		var lines []string
		for key, value := range w.records() {
			lines = append(lines, fmt.Sprintf("%x %x\n", key.User, value))
		}
		slices.Sort(lines)
		check(os.WriteFile("testdata/records-"+*writeFormat+".txt", []byte(strings.Join(lines, "")), 0o644))
	}

	w := newWorld(t)
	for line := range strings.Lines(string(must(os.ReadFile("testdata/records-v1.txt")))) {
		fields := strings.Fields(line)
		w.put(store.Key{User: [16]byte(must(hex.DecodeString(fields[0])))}, string(must(hex.DecodeString(fields[1]))))
	}
	w.advance(3 * time.Minute)
	r := w.start(0)
	for _, q := range []history.Query{{Since: evening, Step: 5 * time.Second}, {Since: evening, Step: time.Minute}, {Since: evening.Truncate(day)}} {
		got := r.report(q)
		if got.Counts != (history.Counts{Successes: 2, Failures: 5, Refusals: 2, Held: 2}) || got.Unreadable != 0 ||
			leaders(got.Sources) != "10.0.0.2 3, 10.0.0.1 2, 198.51.100.1 2" || leaders(got.HeldUsers) != "mara 1, odo 1" ||
			len(got.Locks.Entries)+len(got.Signals.Entries)+len(got.Holds.Entries)+len(got.Services.Entries) != 10 ||
			got.Changes.Entries[2].From != "127.0.0.1" || !got.Gaps[len(got.Gaps)-1].Since.Equal(evening.Add(time.Minute)) {
			t.Errorf("the report is %s", must(json.Marshal(got)))
		}
	}
	if mara, admin := r.attempts("mara"), r.attempts("admin"); len(own(mara)) != 4 || len(admin) != 1 || admin[0].Count != 3 {
		t.Errorf("mara has %v, and admin %v", mara, admin)
	}
}
