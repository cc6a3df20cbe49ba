package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
)

// badSettingsFlag lets a service manager restart the server after a crash but not after
// wrong settings. Go's runtime gives every crash the status 2.
const badSettingsFlag = "bad-settings-status"

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the decision API and, with an upstream, the login proxy",
		Long: `Run the decision API and, with an upstream, the login proxy.

Each flag also has a variable, such as SLOWDOOR_API_LISTEN for --api-listen.
Flags beat variables, and variables beat the file. SIGHUP reads the file again.

An address to listen on is HOST:PORT or unix:PATH. Under systemd, sockets named
listen and api_listen take the place of those settings.`,
		Example: `  slowdoor serve --app gitea --upstream http://127.0.0.1:3000
  slowdoor serve --config slowdoor.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
	addSettingsFlags(cmd)
	cmd.Flags().Uint8(badSettingsFlag, exitUsage, "the exit `status` for wrong settings, to tell them from a crash, which is also 2")
	return cmd
}

func serve(cmd *cobra.Command) error {
	// Catch SIGHUP before anything slow, since by default it ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// So does a write to a log whose reader has left.
	signal.Ignore(syscall.SIGPIPE)

	cfg, err := loadSettings(cmd)
	if err != nil {
		return err
	}
	secrets, err := config.LoadSecrets(cfg, os.Getenv)
	if err != nil {
		return err
	}
	log, flush := logs.NewQueued(cmd.ErrOrStderr(), cfg.LogJSON, cfg.LogLevel)
	defer flush()
	s, err := server.ListenUnder(server.FindServiceManager(log), app.Options{Config: cfg, Secrets: secrets, Log: log})
	if err != nil {
		return err
	}
	go func() {
		for range hangups {
			s.Reload(func() (*config.Config, error) { return loadSettings(cmd) })
		}
	}()
	return s.Run(cmd.Context())
}
