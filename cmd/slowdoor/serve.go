package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the decision API and, with an upstream, the login proxy",
		Long: `Run the decision API and, with an upstream, the login proxy.

Each flag also has a variable, such as SLOWDOOR_API_LISTEN for --api-listen.
Flags beat variables, and variables beat the file.`,
		Example: `  slowdoor serve --app gitea --upstream http://127.0.0.1:3000
  slowdoor serve --config slowdoor.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().String("config", "", "YAML `file` of settings")
	for _, f := range config.Flags {
		if f.IsSwitch {
			cmd.Flags().Bool(f.Name, false, f.Usage)
		} else {
			cmd.Flags().String(f.Name, "", f.Usage)
		}
	}
	return cmd
}

// givenFlags returns those of the settings' flags that are on the command line.
func givenFlags(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	for _, f := range config.Flags {
		if cmd.Flags().Changed(f.Name) {
			given[f.Name] = cmd.Flag(f.Name).Value.String()
		}
	}
	return given
}

func serve(cmd *cobra.Command) error {
	cfg, err := config.Load(config.Input{File: cmd.Flag("config").Value.String(), Getenv: os.Getenv, Flags: givenFlags(cmd)})
	if err != nil {
		return err
	}
	secrets, err := config.LoadSecrets(cfg.StateDir, os.Getenv)
	if err != nil {
		return err
	}
	s, err := server.Listen(server.Options{
		Config: cfg, Secrets: secrets, Log: logs.New(cmd.ErrOrStderr(), cfg.LogJSON, cfg.LogLevel),
	})
	if err != nil {
		return err
	}
	return s.Run(cmd.Context())
}
