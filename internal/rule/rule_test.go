package rule

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLocksNeverOverflow(t *testing.T) {
	const minute, day = 60_000, 24 * 60 * 60_000
	r := Rule{MaxFailures: 1, Window: 5 * minute, Lock: 5 * minute, MaxLock: day}
	want := map[int]int64{1: 5 * minute, 2: 10 * minute, 9: 1280 * minute, 10: day, 26: day, 54: day, 65: day, 1025: day}
	var e Entry
	for level := 1; level <= 1025; level++ {
		r.Advance(&e, max(1, e.Until))
		r.Fail(&e, 0)
		if lock, ok := want[level]; e.Level != level || ok && e.Until-e.Now != lock {
			t.Fatalf("lock %d has level %d and lasts %d ms, want %d", level, e.Level, e.Until-e.Now, lock)
		}
	}
}

func TestEncoding(t *testing.T) {
	const now = 1_900_000_000_000
	full := Entry{
		Now: now, Until: now - 5, Cause: 5, Level: 2, Failures: []int64{now - 9, now}, ClearAt: now + 7, Spelling: mixedSpellings,
		Reservations: []Reservation{{ID: 1 << 63, Deadline: now + 1, Spelling: 9, Lead: true}, {ID: 2, Deadline: now + 2}},
		Prints:       []Print{{Sum: 1<<32 - 1, Expires: now + 3}},
		Label:        []byte("ma\x00ra"),
	}
	record := full.Append(nil)
	var got Entry
	if err := got.Decode(record); err != nil || !cmp.Equal(got, full) {
		t.Errorf("decoding gave %v and %s", err, cmp.Diff(full, got))
	}
	for n := range record {
		if got.Decode(record[:n]) == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
	if record[0]++; got.Decode(record) == nil {
		t.Error("a newer version was accepted")
	}
}
