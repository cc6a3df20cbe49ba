package dashboard

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/web"
)

var wording = template.FuncMap{"name": visible, "number": number, "count": count}

var number, count = report.Number, report.Count

// listed joins words as a sentence does: "a, b and c".
func listed(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// exactly spells a duration in the largest unit that leaves nothing over.
func exactly(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if d%unit.length == 0 {
			return count(int(d/unit.length), unit.name, unit.name+"s")
		}
	}
	return d.String()
}

// A moment is a time to show, with the current time to measure it from.
type moment struct{ At, now time.Time }

func (v *visit) moment(at time.Time) moment { return moment{at.UTC(), v.app.Now()} }

func (v *visit) after(d time.Duration) moment { return v.moment(v.app.Now().Add(d)) }

// Left is a countdown, which the script carries on in the same form.
func (m moment) Left() string {
	s := max(0, web.Seconds(m.At.Sub(m.now)))
	switch {
	case s >= 48*3600:
		return fmt.Sprintf("%d days", s/(24*3600))
	case s >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

func (m moment) Ago() string {
	switch d := m.now.Sub(m.At); {
	case d < 2*time.Second:
		return "just now"
	case d < time.Minute:
		return fmt.Sprintf("%d s ago", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/(24*time.Hour))
	}
}
