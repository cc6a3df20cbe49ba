package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Text tells a report in words, with times in a zone. What matters most comes first, since a
// chat may cut it short. It is safe for a terminal, whatever clients have sent.
func (r *Report) Text(zone *time.Location) string {
	var out strings.Builder
	t := &teller{Report: r, w: tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0), zone: zone}
	t.summary()
	t.section("Signals and waves", r.Signals)
	t.leaders("Who was refused", r.Refused)
	t.leaders("Who was held", r.Held)
	t.leaders("Top targets", r.Targets)
	t.leaders("Top sources", r.Sources)
	t.leaders("Top subnets", r.Subnets)
	t.guards()
	t.section("What administrators did", r.Changes)
	t.section("Locks", r.Locks)
	t.section("Held logins", r.Holds)
	t.section("Starts, stops and outages", r.Service)
	if len(r.Sources)+len(r.Targets)+len(r.Refused)+len(r.Held) > 0 {
		t.say("\nThe lists are for whole hours, from %s. The top ones count failures and refusals.", t.clock(r.Lists.Since))
	}
	t.w.Flush()
	return out.String()
}

type teller struct {
	*Report
	w    *tabwriter.Writer
	zone *time.Location
}

func (t *teller) say(format string, values ...any) { fmt.Fprintf(t.w, format+"\n", values...) }

// clock leaves out as much of the date as the report's span makes plain.
func (t *teller) clock(at time.Time) string {
	switch at = at.In(t.zone); {
	case t.Since.In(t.zone).Format(time.DateOnly) == t.Until.In(t.zone).Format(time.DateOnly):
		return at.Format("15:04")
	case t.Until.Sub(t.Since) < 6*24*time.Hour:
		return at.Format("Mon 15:04")
	}
	return at.Format("2 Jan 15:04")
}

// mostGaps is how many of the times in which the server was not running are spelled out.
const mostGaps = 5

func (t *teller) summary() {
	const layout = "Mon 2 Jan 15:04"
	t.say("From %s to %s:\n", t.Since.In(t.zone).Format(layout), t.Until.In(t.zone).Format(layout+" MST"))
	for _, caveat := range Caveats(t.Partial, t.Unreadable) {
		t.say("%s", caveat)
	}
	switch {
	case t.Counts != Counts{}:
		t.say("%s.", t.Words())
	case len(t.NotRunning) > 0 || t.Partial:
		t.say("No attempt was recorded.")
	default:
		t.say("There were no attempts.")
	}
	if b := t.Worst; b != nil {
		t.say("The worst hour began at %s: %s failed, and %s refused.", t.clock(b.Since), Number(b.Failures), Count(b.Refusals, "was", "were"))
	}
	if t.Counts != (Counts{}) {
		t.say("%s %s began.", t.verdict(), capitalized(countOrNo(t.Locks.Total, "lock", "locks")))
	}
	for _, gap := range t.NotRunning[max(0, len(t.NotRunning)-mostGaps):] {
		when := "for " + Length(gap.Until.Sub(gap.Since)) + " from " + t.clock(gap.Since)
		if gap.Since.Equal(t.Since) && gap.Until.Before(t.Until) {
			when = "before " + t.clock(gap.Until)
		}
		t.say("The server was not running, or kept no history, %s.", when)
	}
	if more := len(t.NotRunning) - mostGaps; more > 0 {
		t.say("Nor was it %s before that.", Count(more, "time", "times"))
	}
}

// verdict names the kinds of attack that were detected.
func (t *teller) verdict() string {
	var kinds []string
	for _, e := range t.Signals.Entries {
		if title := strings.ToLower(printable(KindTitle(e.Signal))); !slices.Contains(kinds, title) {
			kinds = append(kinds, title)
		}
	}
	if kinds == nil {
		return "No signal of an attack started or ended."
	}
	return "Detected: " + strings.Join(kinds, ", ") + "."
}

// Words tells the counts in a sentence, without its full stop.
func (c Counts) Words() string {
	parts := []string{Count(c.Successes, "login", "logins") + " succeeded", Number(c.Failures) + " failed", Count(c.Refusals, "was", "were") + " refused"}
	add := func(n int, words string) {
		if n > 0 {
			parts = append(parts, Number(n)+" "+words)
		}
	}
	add(c.DryRunRefusals, "would have been but for a dry run")
	add(c.Held, "waited for the owner to confirm")
	add(c.Pending, "went on to a second factor")
	add(c.Inconclusive, "had no clear outcome")
	last := len(parts) - 1
	return strings.Join(parts[:last], ", ") + ", and " + parts[last]
}

func (t *teller) leaders(title string, list []Leader) {
	if len(list) == 0 {
		return
	}
	t.say("\n%s", title)
	width := 0
	for _, l := range list {
		width = max(width, len(Number(l.Count)))
	}
	for _, l := range list {
		var notes []string
		if l.KnownUser {
			notes = append(notes, "has logged in")
		}
		t.say("  %*s  %s%s", width, Number(l.Count), userText(l.Realm, l.Name), inBrackets(append(notes, l.Where())...))
	}
}

// mostGuards is how many sites and guards are told apart.
const mostGuards = 10

func (t *teller) guards() {
	if len(t.ByGuard) < 2 {
		return
	}
	t.say("\nWhere\tSucceeded\tFailed\tRefused")
	for _, g := range t.ByGuard[:min(len(t.ByGuard), mostGuards)] {
		where := g.Where()
		if where == "" {
			where = "top level"
		}
		t.say("  %s\t%s\t%s\t%s", printable(where), Number(g.Successes), Number(g.Failures), Number(g.Refusals))
	}
	if more := len(t.ByGuard) - mostGuards; more > 0 {
		t.say("  and %s more", Number(more))
	}
}

// section tells its entries in the order in which they happened.
func (t *teller) section(title string, s Section) {
	if s.Total == 0 {
		return
	}
	t.say("\n%s", title)
	for _, e := range slices.Backward(s.Entries) {
		t.say("  %s\t%s%s", t.clock(e.Time), e.line(), inBrackets(e.Where()))
	}
	if omitted := Omitted(len(s.Entries), s.Total, s.LeftOut); omitted != "" {
		t.say("  %s", omitted)
	}
}

// line is such as "Locked mara at 192.0.2.7, for 5 minutes, rule user_ip".
func (e *Entry) line() string {
	var about []string
	if e.User != "" {
		about = append(about, userText(e.Realm, e.User))
	}
	if e.User != "" && e.IP != "" {
		about = append(about, "at")
	}
	about = append(about, printable(e.IP), printable(e.Source))
	whom := strings.Join(slices.DeleteFunc(about, isEmpty), " ")

	title, details := printable(e.Title()), printable(e.Details())
	if e.Signal != "" {
		return title + ": " + strings.Join(slices.DeleteFunc([]string{whom, details}, isEmpty), "; ")
	}
	return strings.Join(slices.DeleteFunc([]string{strings.TrimSpace(title + " " + whom), details}, isEmpty), ", ")
}

func isEmpty(s string) bool { return s == "" }

// userText also quotes a name with a space, which could pass for a part of the report.
func userText(realm, name string) string {
	if realm != "" {
		name = realm + "/" + name
	}
	if strings.ContainsAny(name, ` "`) {
		return strconv.Quote(name)
	}
	return printable(name)
}

// printable quotes a text that has control characters or invisible ones.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		return strconv.Quote(text)
	}
	return text
}

func inBrackets(notes ...string) string {
	if notes = slices.DeleteFunc(notes, isEmpty); len(notes) == 0 {
		return ""
	}
	return " (" + printable(strings.Join(notes, "; ")) + ")"
}

func countOrNo(n int, one, many string) string {
	if n == 0 {
		return "no " + one
	}
	return Count(n, one, many)
}

func capitalized(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
