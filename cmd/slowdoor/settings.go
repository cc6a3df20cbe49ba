package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/config"
)

// addSettingsFlags gives a command the flags that [loadSettings] reads.
func addSettingsFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().String("config", "", "YAML `file` of settings")
	for _, f := range config.Flags {
		if f.IsSwitch {
			cmd.Flags().Bool(f.Name, false, f.Usage)
		} else {
			cmd.Flags().String(f.Name, "", f.Usage)
		}
	}
}

func givenFlags(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	for _, f := range config.Flags {
		if cmd.Flags().Changed(f.Name) {
			given[f.Name] = cmd.Flag(f.Name).Value.String()
		}
	}
	return given
}

func loadSettings(cmd *cobra.Command) (*config.Config, error) {
	file := cmd.Flag("config").Value.String()
	cfg, err := config.Load(config.Input{File: file, Getenv: os.Getenv, Environ: os.Environ(), Flags: givenFlags(cmd)})
	if err != nil || file != "" || os.Getenv("SLOWDOOR_CONFIG") != "" || len(cfg.Logins) > 0 {
		return cfg, err
	}
	if _, err := os.Stat("slowdoor.yaml"); err == nil {
		cfg.Warnings = append(cfg.Warnings, "there is a slowdoor.yaml here, which is read only with --config slowdoor.yaml")
	}
	return cfg, nil
}
