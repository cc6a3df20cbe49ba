package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/config/summary"
)

func checkCommand() *cobra.Command {
	var (
		asJSON    bool
		app, site string
	)
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the settings, and print the routes, limits, rules and worst case",
		Long:    "Validate the settings that serve would get, and print the routes, limits and rules.\nIt opens no port and writes no file.",
		Example: "  slowdoor check --config slowdoor.yaml\n  slowdoor check --print-app gitea > slowdoor.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("print-app") {
				return printApp(cmd, app)
			}
			return check(cmd, site, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, for scripts")
	cmd.Flags().StringVar(&app, "print-app", "", "only print the preset with this `name`, to copy and change")
	cmd.Flags().StringVar(&site, "site", "", "print all about the site with this `name`")
	addSettingsFlags(cmd)
	return cmd
}

func printApp(cmd *cobra.Command, name string) error {
	text, err := config.AppText(name)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

func check(cmd *cobra.Command, site string, asJSON bool) error {
	cfg, err := loadSettings(cmd)
	if err != nil {
		return err
	}
	secrets, err := config.CheckSecrets(cfg, os.Getenv)
	if err != nil {
		return err
	}
	cfg.Warnings = append(cfg.Warnings, secrets.Warnings()...)
	if site != "" {
		if cfg, err = cfg.ForSite(site); err != nil {
			return err
		}
	}
	settings, err := summary.New(cfg)
	if err != nil {
		return err
	}
	if !asJSON {
		return settings.WriteText(cmd.OutOrStdout())
	}
	return printJSON(cmd, settings)
}
