package simulate

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A Row is a scenario's results.
type Row struct {
	Scenario string   `json:"scenario"`
	About    string   `json:"about"`
	Policies []Result `json:"policies"`
}

// WriteTable writes rows as a table that is also Markdown.
func WriteTable(out io.Writer, rows []Row, days int) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(w, "Guesses admitted / honest logins refused, in %d days:\n\n| Scenario\t| Tried", days)
	for _, r := range rows[0].Policies {
		fmt.Fprintf(w, "\t| %s", r.Policy)
	}
	fmt.Fprintf(w, "\t|\n| ---%s\t|\n", strings.Repeat("\t| ---", len(rows[0].Policies)+1))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s\t| %d / %d", row.Scenario, row.Policies[0].Guesses, row.Policies[0].Logins)
		for _, r := range row.Policies {
			fmt.Fprintf(w, "\t| %d / %d", r.GuessesAdmitted, r.LoginsRefused)
		}
		fmt.Fprintf(w, "\t|\n")
	}
	fmt.Fprintln(w)
	for _, row := range rows {
		fmt.Fprintf(w, "%s:\t%s\n", row.Scenario, row.About)
	}
	return w.Flush()
}
