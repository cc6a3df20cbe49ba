package notice

import (
	"testing"
	"time"
)

// The first note is what a released version has stored, so never change it.
func TestTheNoteOfTheLastDigest(t *testing.T) {
	last := time.UnixMilli(1_900_000_000_000)
	due := last.Add(24 * time.Hour)
	for note, want := range map[string]time.Time{"\x01\x80\xe0\x99\x8d\xcc\x6e": last, "": {}, "\x01\x80": {}, "\x02": due} {
		if got := lastDigest([]byte(note), due); !got.Equal(want) {
			t.Errorf("%q says %v, want %v", note, got, want)
		}
	}
}
