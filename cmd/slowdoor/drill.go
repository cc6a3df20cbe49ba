package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/web"
)

func drillCommand() *cobra.Command {
	var (
		opts drill.Options
		yes  bool
	)
	cmd := &cobra.Command{
		Use:   "drill URL",
		Short: "Test whether your own staging login stops guessing",
		Long: fmt.Sprintf(`Send %d wrong logins, with invented names and random passwords, to the login page at
URL, and print whether they were stopped. It takes up to a minute, and may leave this
machine's address locked out for a while. Use it only on a login of your own.`, drill.Requests),
		Example: "  slowdoor drill http://127.0.0.1:8080/",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if opts.URL, err = url.Parse(args[0]); err != nil || opts.URL.Hostname() == "" || opts.URL.Scheme != "http" && opts.URL.Scheme != "https" {
				return &config.Error{Problem: "the URL is not an http or https one", Hint: "give the login page's, such as http://127.0.0.1:8080/login"}
			}
			if !yes && !confirmed(cmd, opts.URL.Hostname()) {
				return &config.Error{Problem: "nothing was sent", Hint: "if the host is yours, answer yes or pass --yes"}
			}
			return runDrill(cmd, opts)
		},
	}
	cmd.Flags().StringVar(&opts.UserField, "user-field", "", "`name` of the user's field (default: the form's own, or username)")
	cmd.Flags().StringVar(&opts.PasswordField, "password-field", "", "`name` of the password's field (default: the form's own, or password)")
	cmd.Flags().BoolVar(&opts.JSON, "json-body", false, "post JSON to the URL itself")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask before a host that is not loopback")
	return cmd
}

func confirmed(cmd *cobra.Command, host string) bool {
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" {
		return true
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "This sends %d wrong logins to %s. Is that host yours to test? [yes/no] ", drill.Requests, host)
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is no
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "yes" || answer == "y"
}

func runDrill(cmd *cobra.Command, opts drill.Options) error {
	failed := false
	opts.Report = func(l drill.Line) {
		failed = failed || !l.Passed
		fmt.Fprintf(cmd.OutOrStdout(), "%s  %s: %s\n", map[bool]string{true: "pass", false: "FAIL"}[l.Passed], l.Test, l.Seen)
	}
	opts.Wait = func(ctx context.Context, d time.Duration) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Waiting %v for the minute to end.\n", d.Round(time.Second))
		web.PauseUntil(ctx, time.Now().Add(d))
	}
	if err := drill.Run(cmd.Context(), opts); err != nil || !failed {
		return err
	}
	return errors.New("the login has failed the drill; only statuses 403, 423, 429 and 503 count as refusals")
}
