package admin

import "testing"

func TestSpan(t *testing.T) {
	for seconds, want := range map[int64]string{0: "0s", 59: "59s", 300: "5m", 292: "4m52s", 3601: "1h", 3660: "1h1m", 604799: "6d23h", 604800: "7d"} {
		if got := Span(seconds); got != want {
			t.Errorf("%d seconds are %s, not %s", seconds, got, want)
		}
	}
}
