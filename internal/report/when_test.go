package report_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/slowdoor/slowdoor/internal/report"
)

func TestTimesAsPeopleWriteThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2030, 3, 31, 9, 30, 0, 0, berlin) // a Sunday, on which the clocks have gone forward
	for want, spellings := range map[string][]string{
		"03-31 09:30": {"now", "0m", "9:30"},
		"03-30 20:30": {"12h", "12 hours ago", "-12H", "11h60m", "11 hrs, 60 mins"},
		"03-24 08:30": {"7d", "1 week"},
		"03-30 22:00": {"22:00", "10pm", "10:00 PM", "yesterday 22:00", "Yesterday at 10 pm", "saturday 22:00", "2030-03-30 22:00", "2030-03-30T22:00", "2030-03-30T21:00:00Z"},
		"03-31 06:00": {"6:00", "06:00:00", "6am", "today 6:00", "2030-03-31T06:00+02:00"},
		"03-29 00:00": {"2030-03-29", "Fri"},
	} {
		for _, text := range spellings {
			if got, err := report.ParseTime(text, now); err != nil || got.In(berlin).Format("01-02 15:04") != want {
				t.Errorf("%q is %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "12", "5ms", "12 parsecs", "25:00", "2030-02-30", "yesterday noonish", "ago", "-", strings.Repeat("9", 30) + "d"} {
		if got, err := report.ParseTime(text, now); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
	if got, _ := report.ParseTime(strings.Repeat("999999w", 100), now); !got.Before(now.AddDate(-2, 0, 0)) {
		t.Errorf("a very long time ago is %v", got)
	}
}
