package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/demo"
	"github.com/slowdoor/slowdoor/internal/logs"
)

const demoGreeting = `slowdoor is guarding a sample login page. Open

    http://%s/

The account is %s, and its password is %s

Things to try, while the page says what will happen to your browser:
  1. Before you sign in, give five different wrong passwords. The sixth try is refused.
  2. Press "Start over", then sign in. The guard now knows this browser.
  3. Press "Send a botnet". Of 40 guesses from 40 addresses, ten are checked.
  4. Sign out and in again. The owner gets in while strangers are challenged.
  5. Press "Send leaked passwords". They start a wave, in which every stranger is challenged.
  6. Press "Play an attack and watch", for a minute of guessing among honest logins.

The dashboard, with its token filled in:
    %s

To list the locks:
    curl -H 'Authorization: Bearer %s' http://%s/api/v0/meta/login-rate-limit

Nothing is saved. Press Ctrl-C to stop.

`

func demoCommand() *cobra.Command {
	var opts demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the server in front of a sample login page, with no set-up",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Listen = cmp.Or(opts.Listen, os.Getenv("SLOWDOOR_LISTEN"))
			opts.APIListen = cmp.Or(opts.APIListen, os.Getenv("SLOWDOOR_API_LISTEN"))
			opts.Log = logs.New(cmd.ErrOrStderr(), false, slog.LevelWarn)
			d, err := demo.Listen(opts)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), demoGreeting, d.ProxyAddress(), demo.User, demo.Password, d.DashboardURL, d.AdminToken, d.APIAddress())
			return d.Run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&opts.Listen, "listen", "", "`address` for the page (default 127.0.0.1:8080, or a free port)")
	cmd.Flags().StringVar(&opts.APIListen, "api-listen", "", "`address` for the dashboard and the APIs (default 127.0.0.1:8081, or a free port)")
	cmd.Flags().BoolVar(&opts.Attack, "attack", false, "play a minute's attack on the page at once, to watch in the dashboard")
	return cmd
}
