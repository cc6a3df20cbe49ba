package memory_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// A ruleWatch is a sink for rules whose count only rises.
type ruleWatch struct {
	memory.Sink
	count, stepsBack int64
}

func (w *ruleWatch) Tally(_ string, spec meter.Spec, _ memory.Tally) {
	if spec.Count < w.count {
		w.stepsBack++
	}
	w.count = spec.Count
}

// Loading replays each change of rule on every key, so one that the limit never
// made would bend their history.
func TestASaveNeverStepsBackToAnOlderRule(t *testing.T) {
	s := memory.New(func() time.Time { return time.UnixMilli(1) }, time.Hour)
	defer s.Close()
	s.TrackChanges()
	limit := func(count int64) store.Meter {
		rule := meter.New(meter.Spec{Algorithm: meter.FixedWindow, Count: count, Window: time.Hour.Milliseconds()})
		return s.Meter("test", rule, store.Bounds{MaxKeys: 10_000})
	}
	m := limit(1)
	for i := range 2000 {
		if _, err := m.Take(t.Context(), store.NewMeterKey(strconv.Itoa(i)), 1, 0); err != nil {
			t.Fatal(err)
		}
	}

	var watch ruleWatch
	const last = 200
	var changes sync.WaitGroup
	changes.Go(func() {
		for count := range int64(last) {
			limit(count + 1)
		}
	})
	for watch.count < last {
		s.SaveChanges(&watch)
		if err := s.SaveAll(&watch, func() error { return nil }); err != nil {
			t.Error(err)
		}
	}
	changes.Wait()
	if watch.stepsBack > 0 {
		t.Errorf("the saved rule stepped back %d times", watch.stepsBack)
	}
}
