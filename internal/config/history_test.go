package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/config"
)

const toOperator = "notices:\n  mail: {server: smtp://127.0.0.1, from: a@example.org, operator: ops@example.org}\n"

func TestHowLongHistoryIsKept(t *testing.T) {
	for _, c := range []struct {
		in   config.Input
		want time.Duration
	}{
		{input(""), 30 * 24 * time.Hour},
		{input("history: 36h"), 36 * time.Hour},
		{input("history: off"), history.Off},
		{config.Input{Getenv: environment("SLOWDOOR_HISTORY=off")}, history.Off},
		{config.Input{Getenv: environment("SLOWDOOR_HISTORY=off"), Flags: map[string]string{"history": "7d"}}, 7 * 24 * time.Hour},
	} {
		if cfg, err := config.Load(c.in); err != nil || cfg.History != c.want {
			t.Errorf("%+v gives %+v, %v", c.in, cfg, err)
		}
	}
}

func TestMistakesAboutHistory(t *testing.T) {
	for yaml, want := range map[string]string{
		"history: 30":                  `history: "30" is not a time for which`,
		"history: 1h":                  `history: "1h" is not a time for which`,
		"history: 367d":                `history: "367d" is not a time for which`,
		"notices: {digest: on}":        "notices.digest: has nowhere to go",
		toOperator + "  digest: 25:00": `notices.digest: "25:00" is not a time of day`,
		toOperator + "  digest: {zone: Europe/Atlantis}": `notices.digest.zone: "Europe/Atlantis" is not a time zone`,
		toOperator + "  digest: {zone: Local}":           "is not a time zone",
		toOperator + "  digest: {to: slack}":             `"slack" is not a known value`,
	} {
		if _, err := config.Load(input(yaml)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", yaml, err, want)
		}
	}
}

func TestADigestIsDueOnceADayWhenTheClocksChange(t *testing.T) {
	cfg, err := config.Load(input(toOperator + "  digest: {at: 2:30, zone: Europe/Berlin}"))
	if err != nil {
		t.Fatal(err)
	}
	for _, start := range []time.Time{time.Date(2030, 3, 29, 12, 0, 0, 0, time.UTC), time.Date(2030, 10, 25, 12, 0, 0, 0, time.UTC)} {
		due := map[int64]bool{}
		for now := start; now.Before(start.AddDate(0, 0, 4)); now = now.Add(10 * time.Minute) {
			due[cfg.Notices.Digest.Latest(now).Unix()] = true
		}
		if len(due) != 5 {
			t.Errorf("in four days from %v, %d new ones are due", start, len(due)-1)
		}
	}
}
