package simulate

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

// A Row is a scenario's results.
type Row struct {
	Scenario string   `json:"scenario"`
	About    string   `json:"about"`
	Policies []Result `json:"policies"`
}

// WriteTables writes rows as tables that are also Markdown, and then what each scenario is.
func WriteTables(out io.Writer, rows []Row, days int) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(w, "Guesses admitted / accounts taken / honest logins refused, in %d days:\n\n", days)
	writeTable(w, rows, "Tried",
		func(r Result) string { return fmt.Sprintf("%d / %d / %d", r.Guesses, r.RightGuesses, r.Logins) },
		func(r Result) string {
			return fmt.Sprintf("%d / %d / %d", r.GuessesAdmitted, r.AccountsTaken, r.LoginsRefused)
		})

	fmt.Fprint(w, "Honest logins stepped up / those of them confirmed by mail:\n\n")
	writeTable(w, rows, "Logins",
		func(r Result) string { return fmt.Sprint(r.Logins) },
		func(r Result) string { return fmt.Sprintf("%d / %d", r.LoginsSteppedUp, r.LoginsConfirmed) })

	fmt.Fprintf(w, "Waves under %s:\n\n", rows[0].Policies[0].Policy)
	for _, row := range rows {
		fmt.Fprintf(w, "%s:\t%s\n", row.Scenario, describeWaves(row.Policies[0].Waves, days))
	}

	fmt.Fprint(w, "\nScenarios:\n\n")
	for _, row := range rows {
		fmt.Fprintf(w, "%s:\t%s\n", row.Scenario, row.About)
	}
	return w.Flush()
}

// writeTable has a column for what is the same under every policy, and then one for each.
func writeTable(w io.Writer, rows []Row, title string, common, cell func(Result) string) {
	fmt.Fprintf(w, "| Scenario\t| %s", title)
	for _, r := range rows[0].Policies {
		fmt.Fprintf(w, "\t| %s", r.Policy)
	}
	fmt.Fprintf(w, "\t|\n| ---%s\t|\n", strings.Repeat("\t| ---", len(rows[0].Policies)+1))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s\t| %s", row.Scenario, common(row.Policies[0]))
		for _, r := range row.Policies {
			fmt.Fprintf(w, "\t| %s", cell(r))
		}
		fmt.Fprintf(w, "\t|\n")
	}
	fmt.Fprintln(w)
}

func describeWaves(waves []Wave, days int) string {
	if len(waves) == 0 {
		return "none"
	}
	after, word := time.Duration(waves[len(waves)-1].End)*time.Second-time.Duration(days)*fullDay, "after"
	if after < 0 {
		word = "before"
	}
	return fmt.Sprintf("%d, from guess %d until %d min %s the scenario's end", len(waves), waves[0].GuessesBefore, after.Abs()/time.Minute, word)
}
