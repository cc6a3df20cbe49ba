package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// NamesText lists an account's names.
func NamesText(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = printable(name)
	}
	return strings.Join(shown, ", ")
}

// accountText is an account's names, trust and recent attempts, each followed by an empty line.
func accountText(a api.Account, now time.Time) (text string) {
	if len(a.Names) > 1 {
		text += "Names: " + NamesText(a.Names) + "\n"
	}
	if a.Email != "" && !slices.Contains(a.Names, a.Email) {
		text += "Mail goes to: " + printable(a.Email) + "\n"
	}
	if text != "" {
		text += "\n"
	}

	var known []string
	for _, d := range a.Devices {
		about := strings.TrimSpace(optional(d.Name) + when(d.IP.IsValid(), " at "+d.IP.String()) + atGuard(d.Guard))
		known = append(known, fmt.Sprintf("device %s\t%s\t%s", printable(d.ID), ago(now, d.LastUsed), about))
	}
	for _, k := range a.Addresses {
		known = append(known, fmt.Sprintf("address %s\t%s\t%s", printable(k.IP), ago(now, k.LastUsed), strings.TrimSpace(atGuard(k.Guard))))
	}
	return text + table("KNOWN\tLAST USED\t", known) + attemptsTable("THE OWNER'S ATTEMPTS", a.Attempts, true, now) + attemptsTable("STRANGERS' ATTEMPTS", a.Attempts, false, now)
}

// maxAttemptRows keeps the verdict on screen. The rest are in the JSON.
const maxAttemptRows = 5

func attemptsTable(heading string, attempts []api.Attempt, own bool, now time.Time) string {
	var rows []string
	for _, a := range attempts {
		if a.Own != own || len(rows) == maxAttemptRows {
			continue
		}
		cause := optional(cmp.Or(a.Rule, string(a.Reason)))
		what := printable(string(a.Outcome)) + when(cause != "", ": "+cause) + when(a.DryRun, " (dry run)") + when(a.Count > 1, fmt.Sprint(" x", a.Count))
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", what, ago(now, a.Time), when(a.IP.IsValid(), a.IP.String()), printable(a.User)+atGuard(a.Guard)))
	}
	return table(heading+"\tWHEN\tFROM\tAS", rows)
}

func ago(now, then time.Time) string { return Span(int64(now.Sub(then)/time.Second)) + " ago" }

func atGuard(guard string) string {
	return when(guard != gate.DefaultGuard, " (guard "+printable(guard)+")")
}

func optional(text string) string { return when(text != "", printable(text)) }

func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// table aligns rows whose cells are separated by tabs. It is empty if there are none.
func table(heading string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(append([]string{heading}, rows...), "\n"))
	_ = w.Flush() // into a builder
	var text strings.Builder
	for line := range strings.Lines(out.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String() + "\n"
}

// ForgottenText says whose trust has gone, or that there was none.
func ForgottenText(done api.Forgotten, s Subject, offer Offer) (text string) {
	if done.Forgotten && done.Devices+done.Addresses > 0 {
		text = fmt.Sprintf("Forgot %s and %s of %s.\n", report.Count(done.Devices, "device", "devices"), report.Count(done.Addresses, "address", "addresses"), NamesText(done.Names))
	} else {
		text = fmt.Sprintf("No device or address of %v was known at the guard %s.\n", s, printable(s.Guard))
	}
	for _, guard := range done.OtherGuards {
		at := s
		at.Guard = guard
		text += "The guard " + printable(guard) + " still trusts some. To forget those: " + offer("forget", at) + "\n"
	}
	for _, s.User = range done.Alike {
		text += "Did you mean " + printable(s.User) + ", whose trust stays? Then: " + offer("forget", s) + "\n"
	}
	return text
}
