package dashboard

import (
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

const day = 24 * time.Hour

// A span is a stretch of time up to now that a page offers.
type span struct {
	Name, Words  string
	length, step time.Duration
}

var spans = []span{
	{"5m", "5 minutes", 5 * time.Minute, 5 * time.Second},
	{"1h", "1 hour", time.Hour, time.Minute},
	{"24h", "24 hours", day, 30 * time.Minute},
	{"7d", "7 days", 7 * day, 3 * time.Hour},
	{"30d", "30 days", 30 * day, 12 * time.Hour},
}

var fiveMinutes, oneHour, oneDay = spans[0], spans[1], spans[2]

// Spans returns those that history is kept for.
func (v *visit) Spans() []span {
	return slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.length > max(day, v.state.Config.History) })
}

// chosenSpan returns the span that the page's address names, if any.
func (v *visit) chosenSpan() (span, bool) {
	offered := v.Spans()
	i := slices.IndexFunc(offered, func(s span) bool { return s.Name == v.params.Get("span") })
	return offered[max(i, 0)], i >= 0
}

// query begins at a whole step, so that the bars keep their shapes as they move. The last bar is
// the one that is still growing.
func (s span) query(now time.Time, scope history.Scope) history.Query {
	return history.Query{Since: now.Truncate(s.step).Add(s.step - s.length), Step: s.step, Scope: &scope}
}

// stepFor returns a round step that divides any length into at most 72 bars.
func stepFor(length time.Duration) time.Duration {
	for _, minutes := range []time.Duration{1, 2, 5, 10, 15, 30, 60, 2 * 60, 3 * 60, 6 * 60, 12 * 60, 24 * 60, 48 * 60} {
		if length <= 72*minutes*time.Minute {
			return minutes * time.Minute
		}
	}
	return 7 * day
}

// clock writes a time in the server's zone, with its day unless that is today.
func (v *visit) clock(t time.Time) string {
	now := v.app.Now()
	if t = t.In(now.Location()); t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("Mon 2 Jan 15:04")
}

// period writes a span of time.
func (v *visit) period(since, until time.Time) string {
	if v.app.Now().Sub(until) < 2*time.Second {
		return "since " + v.clock(since)
	}
	return "from " + v.clock(since) + " to " + v.clock(until)
}

// Zone names the zone of the page's times.
func (v *visit) Zone() string { return v.app.Now().Format("MST") }

func barWords(step time.Duration) string {
	switch step {
	case time.Minute:
		return "minute"
	case time.Hour:
		return "hour"
	}
	return report.Length(step)
}
