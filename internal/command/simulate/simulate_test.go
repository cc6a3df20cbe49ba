package simulate_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/simulate"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/config"
)

func presets(t *testing.T, names ...string) (policies []trial.Policy) {
	t.Helper()
	for _, name := range names {
		p, err := trial.Preset(name)
		if err != nil {
			t.Fatal(err)
		}
		policies = append(policies, p)
	}
	return policies
}

var twoDays = simulate.Options{Days: 2, Seed: 1}

func play(t *testing.T, scenario string, opts simulate.Options, policies []trial.Policy) []simulate.Result {
	t.Helper()
	i := slices.IndexFunc(simulate.Scenarios, func(s simulate.Scenario) bool { return s.Name == scenario })
	if i < 0 {
		t.Fatalf("there is no scenario %q", scenario)
	}
	results, err := simulate.Scenarios[i].Run(t.Context(), policies, opts)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestAWaveCoversFiveDaysOfStuffingAtAnyPace(t *testing.T) {
	const days = 5
	for _, scenario := range []string{"stuffing", "stuffing-30s", "stuffing-2m"} {
		r := play(t, scenario, simulate.Options{Days: days, Seed: 1}, presets(t, "default"))[0]
		if len(r.Waves) != 1 {
			t.Fatalf("%s: got %+v", scenario, r)
		}
		after := time.Duration(r.Waves[0].End)*time.Second - days*24*time.Hour
		if r.Waves[0].GuessesBefore > 200 || after < 0 || after > 3*time.Hour || r.LoginsRefused > 0 {
			t.Errorf("%s: the wave ended %v after the attack, with %+v", scenario, after, r)
		}
	}
}

func TestHonestUsersRaiseNoWave(t *testing.T) {
	for _, opts := range []simulate.Options{{Days: 30, Users: 200, Seed: 1}, {Days: 1, Users: 20_000, Seed: 1}} {
		if r := play(t, "new-site", opts, presets(t, "default"))[0]; len(r.Waves) > 0 || r.Logins < opts.Days*opts.Users*2 {
			t.Errorf("%+v: got %+v", opts, r)
		}
	}
}

func TestStuffingWithoutAScriptGetsUnderOnePercentChecked(t *testing.T) {
	for _, r := range play(t, "stuffing", twoDays, presets(t, "default", "two-names")) {
		if r.Guesses != 34_560 || r.GuessesAdmitted*100 >= r.Guesses || r.LoginsRefused > 0 || r.LoginsSteppedUp == 0 || r.LoginsConfirmed > 0 {
			t.Errorf("got %+v", r)
		}
	}
}

func TestMailStopsAnAttackerWhoSolvesAndComesBack(t *testing.T) {
	results := play(t, "stuffing-return", twoDays, presets(t, "default", "mail", "mail-always"))
	noMail, mail, always := results[0], results[1], results[2]
	if noMail.AccountsTaken != noMail.RightGuesses || noMail.RightGuesses < 345 || mail.AccountsTaken*50 > noMail.AccountsTaken || always.AccountsTaken > 0 {
		t.Errorf("got %+v", results)
	}
	for _, r := range results {
		if r.LoginsRefused > 0 || (r.LoginsConfirmed > 0) == (r.Policy == "default") {
			t.Errorf("got %+v", r)
		}
	}
}

func TestABotnetThatSolvesEverythingReachesTheCeilingAndNoMore(t *testing.T) {
	policies := presets(t, "default", "two-names")
	for i, r := range play(t, "botnet-solver", twoDays, policies) {
		ceiling, _ := policies[i].Settings.Guards["login"].Policy.Ceiling()
		if names := i + 1; r.MostOnOneName != ceiling || ceiling*names > 100 {
			t.Errorf("the ceiling is %d, and got %+v", ceiling, r)
		}
	}
}

func TestTheSettingsDecideWhoStepsUp(t *testing.T) {
	const door = "upstream: http://app.invalid\nlogins: [{match: POST /login, user: 'form:user', success: {status: [303]}"
	for settings, stepsUp := range map[string]bool{
		"{challenge: {provider: pow, difficulty: 28}}": true,
		"{signals: {stuffing_detected: challenge}}":    true,
		"{signals: {stuffing_detected: report}}":       false,
		"{challenge: off}":                             false,
		door + "}]":                                    true,
		door + ", step_up: false}]":                    false,
	} {
		cfg, err := config.Load(config.Input{YAML: []byte(settings), Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		r := play(t, "stuffing-2m", simulate.Options{Days: 1, Seed: 1}, []trial.Policy{{Settings: cfg}})[0]
		if len(r.Waves) != 1 || (r.GuessesAdmitted < r.Guesses) != stepsUp || (r.LoginsSteppedUp > 0) != stepsUp || r.LoginsRefused > 0 {
			t.Errorf("%s: got %+v", settings, r)
		}
	}
}

// The README chooses the rows.
func TestTheREADMEsTableIsTrueAndWithinTheCeiling(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays three million logins")
	}
	readme, err := os.ReadFile("../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	policies := presets(t, "default", "mail", "per-address", "per-account")
	ceiling, _ := policies[0].Settings.Guards["login"].Policy.Ceiling()
	var rows []simulate.Row
	for _, s := range simulate.Scenarios {
		if !strings.Contains(string(readme), "\n| "+s.Name+" ") {
			continue
		}
		results := play(t, s.Name, twoDays, policies)
		if rows = append(rows, simulate.Row{Scenario: s.Name, Policies: results}); results[0].MostOnOneName > ceiling {
			t.Errorf("%s makes %d guesses in a day, beyond %d", s.Name, results[0].MostOnOneName, ceiling)
		}
	}
	var tables strings.Builder
	if len(rows) == 0 || simulate.WriteTables(&tables, rows, twoDays.Days) != nil {
		t.Fatal("there is no table")
	}
	if want := strings.Split(tables.String(), "\n\n")[1]; !strings.Contains(string(readme), "\n\n"+want+"\n\n") {
		t.Errorf("the README should have\n%s", want)
	}
}
