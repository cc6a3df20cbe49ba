package history_test

import (
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/history"
)

// FuzzRecords puts some bytes in place of each record in turn.
func FuzzRecords(f *testing.F) {
	good := newWorld(f)
	good.start(0).busyDay()
	records := good.records()
	for _, value := range records {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, spoiled string) {
		w := newWorld(t)
		r := w.start(0)
		for key := range records {
			for other, value := range records {
				w.put(other, value)
			}
			w.put(key, spoiled)
			r.report(history.Query{Since: evening.Add(-time.Hour), Step: time.Minute})
			r.attempts("mara")
			r.busyDay()
		}
	})
}
