package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/config"
)

// policyFlags choose what replay and simulate compare.
type policyFlags struct {
	files, presets []string
	app, site      string
	asJSON         bool
}

func (f *policyFlags) add(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringArrayVar(&f.files, "config", nil, "YAML `file` of a policy to try; may repeat")
	cmd.Flags().StringVar(&f.site, "site", "", "with --config, the `name` of the site whose policy and routes to take")
	cmd.Flags().StringSliceVar(&f.presets, "preset", nil, "`name` of a policy to try; may repeat: "+strings.Join(trial.Presets, ", "))
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON, for scripts")
}

// load returns the policies that the flags name, or else the default preset. The baselines
// are presets to compare with, and are added unless the flags name them.
func (f *policyFlags) load(baselines ...string) (policies []trial.Policy, err error) {
	add := func(name string, in config.Input) error {
		in.Getenv, in.Offline = os.Getenv, true
		cfg, err := config.Load(in)
		if err == nil && in.File != "" {
			cfg, err = cfg.ForSite(f.site)
		}
		policies = append(policies, trial.Policy{Name: name, Settings: cfg})
		return err
	}
	if f.site != "" && f.files == nil {
		return nil, &config.Error{Where: "--site", Problem: "there are no settings to take it from", Hint: "add --config"}
	}
	for _, file := range f.files {
		if err := add(file, config.Input{File: file}); err != nil {
			return nil, err
		}
	}
	if f.app != "" {
		if err := add(f.app, config.Input{YAML: []byte("{}"), Flags: map[string]string{"app": f.app}}); err != nil {
			return nil, err
		}
	}
	if len(policies)+len(f.presets) == 0 {
		f.presets = []string{"default"}
	}
	for _, name := range baselines {
		if !slices.Contains(f.presets, name) {
			f.presets = append(f.presets, name)
		}
	}
	for _, name := range f.presets {
		p, err := trial.Preset(strings.ToLower(name))
		if err != nil {
			return nil, err
		}
		policies = append(policies, p)
	}
	return policies, nil
}

func printJSON(cmd *cobra.Command, value any) error {
	enc := json.NewEncoder(cmd.OutOrStdout())
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}
