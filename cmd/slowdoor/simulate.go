package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/simulate"
	"github.com/slowdoor/slowdoor/internal/config"
)

type simulateFlags struct {
	policyFlags
	simulate.Options
}

func scenarioNames() (names []string) {
	for _, s := range simulate.Scenarios {
		names = append(names, s.Name)
	}
	return names
}

func simulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate [SCENARIO...]",
		Short: "Play attacks against a policy and the two usual ones, among honest users",
		Long: "Play attacks against a policy and the two usual ones over virtual days, among honest users.\n\nScenarios: " +
			strings.Join(scenarioNames(), ", "),
		Example:   "  slowdoor simulate\n  slowdoor simulate botnet --config slowdoor.yaml\n  slowdoor simulate stuffing-return --preset default,mail --days 5",
		ValidArgs: scenarioNames(),
		Args:      cobra.OnlyValidArgs,
		RunE:      f.run,
	}
	f.add(cmd)
	cmd.Flags().IntVar(&f.Days, "days", 2, "`number` of days that each scenario lasts, up to 30")
	cmd.Flags().IntVar(&f.Users, "users", 0, "`number` of honest users, from 100 to 50000 (default 200, and 20000 in large-site)")
	cmd.Flags().Uint64Var(&f.Seed, "seed", 1, "`number` that chooses the honest users' habits")
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, names []string) error {
	if f.Days < 1 || f.Days > 30 {
		return &config.Error{Where: "--days", Problem: "is out of range", Hint: "give a number from 1 to 30"}
	}
	if cmd.Flags().Changed("users") && (f.Users < 100 || f.Users > 50_000) {
		return &config.Error{Where: "--users", Problem: "is out of range", Hint: "give a number from 100 to 50000"}
	}
	if len(f.files)+len(f.presets) == 0 {
		f.presets = []string{"default", "mail", "two-names"}
	}
	policies, err := f.load("per-address", "per-account")
	if err != nil {
		return err
	}
	var rows []simulate.Row
	for _, s := range simulate.Scenarios {
		if len(names) > 0 && !slices.Contains(names, s.Name) {
			continue
		}
		if len(names) == 0 { // all of them take a while
			fmt.Fprintf(cmd.ErrOrStderr(), "Playing %s, %d of %d\n", s.Name, len(rows)+1, len(simulate.Scenarios))
		}
		results, err := s.Run(cmd.Context(), policies, f.Options)
		if err != nil {
			return err
		}
		rows = append(rows, simulate.Row{Scenario: s.Name, About: s.About, Policies: results})
	}
	if f.asJSON {
		return printJSON(cmd, struct {
			Days      int            `json:"days"`
			Scenarios []simulate.Row `json:"scenarios"`
		}{f.Days, rows})
	}
	return simulate.WriteTables(cmd.OutOrStdout(), rows, f.Days)
}
