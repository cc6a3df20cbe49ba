package meter_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// Among these zones are ones that skip midnight, have it twice, move by half an hour, and
// have left out a whole day. Each end is compared with a walk in quarters of an hour.
func TestAPeriodEndsWhenTheDateFirstChanges(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Asuncion", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for window, layout := range map[int64]string{meter.Day: time.DateOnly, meter.Month: "2006-01"} {
			rule := meter.New(meter.Spec{Algorithm: meter.Calendar, Count: 1, Window: window, Zone: zone})
			for _, year := range []int{2011, 2023, 2026, 2040} {
				for start := time.Date(year, 1, 1, 12, 0, 0, 0, zone); start.Year() <= year; {
					end := start
					for end.Format(layout) <= start.Format(layout) {
						end = end.Add(15 * time.Minute)
					}
					for _, now := range []int64{start.UnixMilli(), end.UnixMilli() - 1} {
						if got := rule.PeriodEnd(now); got != end.UnixMilli() {
							t.Fatalf("after %v comes %v, want %v", time.UnixMilli(now).In(zone), time.UnixMilli(got).In(zone), end)
						}
					}
					start = end
				}
			}
		}
	}
}
