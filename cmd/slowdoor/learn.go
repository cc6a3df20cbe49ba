package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/learn"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/web"
)

func learnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Watch one wrong and one right login, and print the settings that guard them",
		Long: `Stand in front of an app while you log in twice, first with a wrong password and
then with the right one. Print the settings for it, and exit. Nothing is guarded meanwhile.`,
		Example: "  slowdoor learn --upstream http://127.0.0.1:8000 > slowdoor.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return watch(cmd) },
	}
	cmd.Flags().String("upstream", "", "`URL` of the app")
	cmd.Flags().String("listen", "", "`address` to open in the browser (default 127.0.0.1:8080)")
	return cmd
}

func watch(cmd *cobra.Command) error {
	// The file of settings is left unread: it may be the one being written.
	given := givenFlags(cmd)
	given["api-listen"] = "127.0.0.1:0"
	cfg, err := config.Load(config.Input{YAML: []byte("{}"), Getenv: os.Getenv, Flags: given})
	if err != nil {
		return err
	}
	if cfg.Upstream == nil {
		return &config.Error{Where: "--upstream", Problem: "is missing", Hint: "give the app's address, such as http://127.0.0.1:8000"}
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return &server.ListenError{Setting: "listen", Err: err}
	}
	watcher := learn.NewWatcher(cfg.Upstream, cmd.ErrOrStderr())
	srv := &http.Server{Handler: watcher, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(listener) }()
	defer srv.Close()

	fmt.Fprintf(cmd.ErrOrStderr(), "Open http://%s and log in with a real name and a wrong password.\n", listener.Addr())
	select {
	case entry := <-watcher.Entry:
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "upstream: %q\n%s", cfg.Upstream, entry); err != nil {
			return err
		}
		cmd.PrintErrln("Done. Read the comments in the settings, and try them: slowdoor serve --config slowdoor.yaml --dry-run")
		web.PauseUntil(cmd.Context(), time.Now().Add(3*time.Second)) // the browser has yet to follow the login's redirect
		return nil
	case <-cmd.Context().Done():
		return errors.New("stopped before a wrong and a right login were seen; a login is a form or JSON with a field such as password, or Basic")
	case err = <-failed:
		return err
	}
}
