package replay

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

const signalsShown = 10

func stamp(t time.Time) string { return t.Format(time.DateTime) }

func share(part, whole int) string {
	if whole == 0 {
		return "0"
	}
	return fmt.Sprintf("%d of %d (%d%%)", part, whole, part*100/whole)
}

// who describes a user and where they came from. The name is quoted, since a client chose
// it.
func who(user, source string) string {
	if user == "" {
		return source
	}
	return strings.TrimSuffix(strconv.Quote(user)+" from "+source, " from ")
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if r.Failures+r.Successes > 0 {
		fmt.Fprintf(w, "Policy\tGuesses stopped\tReal logins refused\n")
		for _, p := range r.Policies {
			fmt.Fprintf(w, "%s\t%s\t%d of %d\n", p.Name, share(p.Stopped(), p.Failures), p.SuccessesRefused, p.Successes)
		}
		fmt.Fprintln(w)
	}
	for _, p := range r.Policies {
		p.writeText(w)
	}
	writeTop(w, "Top sources", r.TopSources, func(address string) string { return address })
	writeTop(w, "Top targets", r.TopTargets, strconv.Quote)
	if p := r.Policies[0]; p.SignalCount > 0 {
		fmt.Fprintf(w, "Signals under %s: %d\n", p.Name, p.SignalCount)
		for _, s := range p.Signals[:min(signalsShown, len(p.Signals))] {
			fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", stamp(s.Time), s.Kind, who(s.User, s.Source), s.Evidence)
		}
		fmt.Fprintln(w)
	}
	for _, line := range r.About() {
		fmt.Fprintln(w, line)
	}
	return w.Flush()
}

func (p *Result) writeText(w io.Writer) {
	if p.SuccessesRefused > 0 {
		fmt.Fprintf(w, "Real logins that %s would have refused\n", p.Name)
		for _, f := range p.Refused {
			fmt.Fprintf(w, "  %s\t%s\t%s\t%s:%d\n", stamp(f.Time), who(f.User, addressText(f.IP)), f.Why, f.File, f.Line)
		}
		if more := p.SuccessesRefused - len(p.Refused); more > 0 {
			fmt.Fprintf(w, "  and %d more\n", more)
		}
		fmt.Fprintln(w)
	}
	if len(p.Limits) > 0 {
		fmt.Fprintf(w, "Limits of %s\tRequests refused\n", p.Name)
		for _, l := range p.Limits {
			fmt.Fprintf(w, "  %s\t%s\n", l.Name, share(l.Refused, l.Requests))
		}
		fmt.Fprintln(w)
	}
}

func writeTop(w io.Writer, title string, entries []Entry, show func(string) string) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintf(w, "%s\tTries\tStopped\n", title)
	for _, e := range entries {
		fmt.Fprintf(w, "  %s\t%d\t%d\n", show(e.Name), e.Count, e.Stopped)
	}
	fmt.Fprintln(w)
}

// About returns sentences on what was read, and what it cannot show.
func (r *Report) About() []string {
	lines := []string{fmt.Sprintf("Read %d lines (%s), from %s to %s. Times with a zone are shown in UTC.", r.Lines, strings.Join(r.Formats, ", "), stamp(r.From), stamp(r.To))}
	if r.YearAssumed {
		lines = append(lines, "The stamps have no year, so that is a guess.")
	}
	lines = append(lines, r.aboutFields()...)
	for _, remark := range slices.Sorted(maps.Keys(r.Remarks)) {
		lines = append(lines, fmt.Sprintf("%s: %d.", remark, r.Remarks[remark]))
	}
	lines = append(lines, r.Policies[0].Notes...)
	if r.NotUnderstood > 0 {
		lines = append(lines, fmt.Sprintf("Lines not understood: %d", r.NotUnderstood))
		for _, example := range r.Examples {
			lines = append(lines, "  "+example)
		}
	}
	return lines
}

// aboutFields says what was taken for what in CSV and JSON.
func (r *Report) aboutFields() (lines []string) {
	var fields []string
	for _, role := range authlog.Roles {
		for _, name := range r.Fields[role] {
			fields = append(fields, role+"="+strconv.Quote(name))
		}
	}
	if fields != nil {
		lines = append(lines, "Fields: "+strings.Join(fields, ", ")+".")
	}
	for _, kind := range [][2]string{{"success", "Successes"}, {"failure", "Failures"}, {"unknown_user", "Unknown users"}, {"other", "Left out, as neither"}} {
		var values []string
		for _, o := range r.Outcomes {
			if o.As == kind[0] {
				values = append(values, fmt.Sprintf("%q (%d)", o.Value, o.Count))
			}
		}
		if values != nil {
			lines = append(lines, kind[1]+": "+strings.Join(values, ", ")+".")
		}
	}
	return lines
}
