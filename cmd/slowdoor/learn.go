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
	var opts learn.Options
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Watch one wrong and one right login, and print the settings that guard them",
		Long: `Stand in front of an app while you log in twice, first with a wrong password and
then with the right one. Repeat that login about a dozen times to see what it needs, print
the settings for it, and exit. Nothing is guarded meanwhile, and nothing you type is printed.

Some of the repeats fail on purpose, one of them under your name, and may set off the app's
own lockout. A login with a CAPTCHA or a one-time code cannot be repeated, and is learned
as under --passive. If a preset fits the app, the settings just name it.`,
		Example: "  slowdoor learn --upstream http://127.0.0.1:8000 > slowdoor.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return watch(cmd, opts) },
	}
	cmd.Flags().String("upstream", "", "`URL` of the app")
	cmd.Flags().String("listen", "", "`address` to open in the browser (default 127.0.0.1:8080)")
	cmd.Flags().String("site", "", "write the settings as an entry under sites, with this `name`")
	cmd.Flags().StringSlice("hosts", nil, "with --site, its `hosts` (default: the one in the browser, unless it has a path)")
	cmd.Flags().String("path", "", "with --site, the `path` that it is under, such as /git")
	cmd.Flags().Bool("strip-path", false, "with --path, send the app its requests without that path")
	cmd.Flags().StringVar(&opts.User, "user", "", "the `name` that you will log in with, if learn cannot tell which field has it")
	cmd.Flags().BoolVar(&opts.NoPreset, "no-preset", false, "write the learned entry even if the app has a preset")
	cmd.Flags().BoolVar(&opts.Passive, "passive", false, "send the app no requests but yours, and settle less")
	return cmd
}

// siteToLearn makes settings of the flags. Any file is left unread: it may be the one being written.
func siteToLearn(cmd *cobra.Command) (*config.Config, error) {
	given := givenFlags(cmd)
	given["api-listen"] = "127.0.0.1:0"
	cfg, err := config.Load(config.Input{YAML: []byte("{}"), Getenv: os.Getenv, Flags: given})
	if err != nil {
		return nil, err
	}
	if cfg.Upstream == nil {
		return nil, &config.Error{Where: "--upstream", Problem: "is missing", Hint: "give the app's address, such as http://127.0.0.1:8000"}
	}
	if _, onUnix := config.SocketPath(cfg.Listen); onUnix {
		return nil, &config.Error{Where: "--listen", Problem: "is a unix socket, which a browser cannot open", Hint: "give a host and a port, such as 127.0.0.1:8080"}
	}
	flags := cmd.Flags()
	hosts, _ := flags.GetStringSlice("hosts") // these flags exist
	cfg.StripPath, _ = flags.GetBool("strip-path")
	if !flags.Changed("site") && (len(hosts) > 0 || flags.Changed("path")) {
		return nil, &config.Error{Where: "--site", Problem: "is missing", Hint: "give the site a name, such as --site wiki"}
	}
	if flags.Changed("site") {
		err = cfg.Place(cmd.Flag("site").Value.String(), hosts, cmd.Flag("path").Value.String())
	}
	return cfg, err
}

func watch(cmd *cobra.Command, opts learn.Options) error {
	cfg, err := siteToLearn(cmd)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return &server.ListenError{Setting: "listen", Err: err}
	}
	opts.Site, opts.Progress = &cfg.Site, cmd.ErrOrStderr()
	watcher := learn.NewWatcher(opts)
	srv := &http.Server{Handler: watcher, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(listener) }()
	defer srv.Close()

	home := ""
	if cfg.Path != "" {
		home = cfg.Path + "/"
	}
	cmd.PrintErrf("Open http://%s%s and log in with a real name and a wrong password. Then log in with the right one.\n", listener.Addr(), home)
	select {
	case <-watcher.Found():
	case <-cmd.Context().Done():
		return errors.New("stopped before a wrong and a right login were seen; a login is a form, JSON or a query with a password in a field, or Basic")
	case err = <-failed:
		return err
	}
	// The browser has yet to follow the login's redirect.
	defer web.PauseUntil(cmd.Context(), time.Now().Add(3*time.Second))

	result, err := watcher.Result(cmd.Context())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(cmd.OutOrStdout(), result.Settings); err != nil {
		return err
	}
	adviseOn(cmd, result, listener.Addr())
	return nil
}

// adviseOn says what the settings leave open, and how to try them.
func adviseOn(cmd *cobra.Command, result *learn.Result, address net.Addr) {
	if result.Preset != "" {
		cmd.PrintErrf("This looks like %[1]s, so the settings say app: %[1]s, which guards its other doors too. "+
			"For the learned entry instead, add --no-preset.\n", result.Preset)
	} else {
		cmd.PrintErrln("The settings guard the door that you used. Other doors may exist, such as an API.")
	}
	for _, text := range result.Unsettled {
		cmd.PrintErrln("Not settled:", text)
	}
	serve := "slowdoor serve --config slowdoor.yaml"
	if cmd.Flags().Changed("listen") {
		serve += " --listen " + address.String()
	}
	cmd.PrintErrf("Done. Read the comments in the settings. Then start slowdoor, and drill it with a test account:\n"+
		"  %s\n  slowdoor drill http://%s --user NAME --config slowdoor.yaml\n"+
		"Before real users come, run it for a while with --dry-run.\n", serve, address)
}
