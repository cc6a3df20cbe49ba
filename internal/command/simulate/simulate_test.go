package simulate_test

import (
	"os"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/simulate"
	"github.com/slowdoor/slowdoor/internal/command/trial"
)

func TestTheREADMEsTableIsTrueAndWithinTheCeilings(t *testing.T) {
	var policies []trial.Policy
	for _, name := range []string{"default", "per-address", "per-account"} {
		p, err := trial.Preset(name)
		if err != nil {
			t.Fatal(err)
		}
		policies = append(policies, p)
	}
	const days = 2
	var rows []simulate.Row
	for _, s := range simulate.Scenarios {
		results, err := s.Run(t.Context(), policies, days, 1)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, simulate.Row{Scenario: s.Name, Policies: results})
		// Under per-account the owner's own logins give some guesses back.
		ceiling, _ := policies[0].Settings.Guards["login"].Policy.Ceiling(slowdoor.LaneStranger, slowdoor.LaneSuspect)
		if results[0].MostOnOneName > ceiling {
			t.Errorf("%s makes %d guesses in a day, beyond %d", s.Name, results[0].MostOnOneName, ceiling)
		}
	}

	var table strings.Builder
	readme, err := os.ReadFile("../../../README.md")
	if err != nil || simulate.WriteTable(&table, rows, days) != nil {
		t.Fatal(err)
	}
	if want := strings.Split(table.String(), "\n\n")[1]; !strings.Contains(string(readme), want) {
		t.Errorf("the README should have\n%s", want)
	}
}
