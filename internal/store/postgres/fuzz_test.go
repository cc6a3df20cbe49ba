package postgres

import (
	"bytes"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// FuzzUsage checks that a limit's row is either refused as damaged, or can be decided on and stored again.
func FuzzUsage(f *testing.F) {
	const now = 1_900_000_000_000
	var charges []store.Charge
	for _, algorithm := range meter.Algorithms {
		rule := meter.New(meter.Spec{Algorithm: meter.Algorithm(algorithm), Count: 5, Window: time.Hour.Milliseconds(), Burst: 5})
		charges = append(charges, store.Charge{Rule: rule, Cost: 1})
		usages := make([]store.Usage, 1)
		for i := range int64(3) {
			store.Decide(charges[len(charges)-1:], usages, now-3+i)
			f.Add(encodeUsage(&usages[0]))
		}
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		for i := range charges {
			u, err := decodeUsage(value)
			if err != nil {
				return
			}
			usages := []store.Usage{*u}
			store.Decide(charges[i:i+1], usages, now)
			if usages[0].Refund(now, 1); usages[0].Expires(now) <= now {
				continue // the row would be removed
			}
			stored := encodeUsage(&usages[0])
			if again, err := decodeUsage(stored); err != nil || !bytes.Equal(encodeUsage(again), stored) {
				t.Errorf("%x does not read back as it was written: %v", stored, err)
			}
		}
	})
}
