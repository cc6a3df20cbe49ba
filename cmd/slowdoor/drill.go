package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

type drillFlags struct {
	drill.Options
	user, app, config, siteName string
	yes                         bool
}

func drillCommand() *cobra.Command {
	var f drillFlags
	cmd := &cobra.Command{
		Use:   "drill URL",
		Short: "Test whether your own staging login stops guessing",
		Long: fmt.Sprintf(`Send %d wrong logins, with invented names and random passwords, to the login page at
URL, and print whether they were stopped. It takes up to a minute, and also works on a
login that something else guards. Only 403, 423, 429 and 503 count as refusals, and a form
whose token works only once cannot be drilled this way.

With --user, lock that test account instead, send its right password in every disguise
to every door of --app or --config, and print each one that got in. The password is read
at a prompt, or as a line of the standard input. A request that gets in is carried out, so
use an account with no rights. The drill cannot find a door that neither the settings nor
a preset describes, and does not know the account's other names. If a disguise gets in:

  none at all   add a login for that door, or close it
  the name      write a names pattern that leaves the spelling out
  a field       have when ask only for the secret's field, or add a login for that source
  the path      add that path to match
  the method    add that method to match, or write *
  the encoding  add a login that reads it, or close it
  a header      add a login with user: basic

Both may leave this machine's address locked out for a while. Use them only on a login
of your own. The exit status is 1 if a line fails; a skipped line does not fail.`, drill.Requests),
		Example: "  slowdoor drill http://127.0.0.1:8080/\n  slowdoor drill http://127.0.0.1:8080/ --user tester --app wordpress",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if f.URL, err = url.Parse(args[0]); err != nil || f.URL.Hostname() == "" || f.URL.Scheme != "http" && f.URL.Scheme != "https" {
				return &config.Error{Problem: "the URL is not an http or https one", Hint: "give the login page's, such as http://127.0.0.1:8080/login"}
			}
			input := bufio.NewReader(cmd.InOrStdin())
			if cmd.Flags().Changed("user") || f.app != "" || f.config != "" {
				return f.drillAccount(cmd, input)
			}
			if err := f.confirm(cmd, input, fmt.Sprintf("sends %d wrong logins to", drill.Requests)); err != nil {
				return err
			}
			return runDrill(cmd, f.Options)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.user, "user", "", "`name` of a test account of your own, to lock and then try in every disguise")
	cmd.Flags().StringVar(&f.app, "app", "", "with --user, the `name` of the preset whose doors to try")
	cmd.Flags().StringVar(&f.config, "config", "", "with --user, the YAML `file` of settings whose doors to try")
	cmd.Flags().StringVar(&f.siteName, "site", "", "with --config, the `name` of the site (default: the one that has the URL)")
	cmd.Flags().StringVar(&f.UserField, "user-field", "", "`name` of the user's field (default: the form's own, or username)")
	cmd.Flags().StringVar(&f.PasswordField, "password-field", "", "`name` of the password's field (default: the form's own, or password)")
	cmd.Flags().BoolVar(&f.JSON, "json-body", false, "post JSON to the URL itself")
	cmd.Flags().BoolVar(&f.yes, "yes", false, "do not ask before a host that is not loopback")
	return cmd
}

// confirm asks before a host that is not loopback.
func (f *drillFlags) confirm(cmd *cobra.Command, input *bufio.Reader, action string) error {
	host := f.URL.Hostname()
	if ip, _ := netip.ParseAddr(host); f.yes || ip.IsLoopback() || host == "localhost" {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "This %s %s. Is that host yours to test? [yes/no] ", action, host)
	answer, _ := input.ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "yes" || answer == "y" {
		return nil
	}
	return &config.Error{Problem: "nothing was sent", Hint: "if the host is yours, answer yes or pass --yes"}
}

func (f *drillFlags) drillAccount(cmd *cobra.Command, input *bufio.Reader) error {
	site, err := f.site()
	if err != nil {
		return err
	}
	if err := f.confirm(cmd, input, fmt.Sprintf("locks %s, and sends its password and up to %d requests to", f.user, drill.MaxRequests)); err != nil {
		return err
	}
	password, err := readPassword(cmd, input, f.user)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Locking %s, and then trying every door. This can take a few minutes.\n", f.user)
	findings, err := drill.Account{URL: f.URL, User: f.user, Password: password, Site: site}.Run(cmd.Context())
	count := map[drill.Outcome]int{}
	for _, finding := range findings {
		fmt.Fprintln(cmd.OutOrStdout(), finding)
		count[finding.Outcome]++
	}
	switch {
	case err != nil:
		return err
	case count[drill.GotIn] > 0:
		return errors.New("the lock has holes; see slowdoor drill --help for the setting that closes each kind")
	case count[drill.NotLocked] > 0:
		return errors.New("the drill could not lock the account at every door")
	case count[drill.NotTried] > 0:
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing got in. The lines that start with skip were not tested.")
	default:
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing got in.")
	}
	return nil
}

// site checks the flags of a drill with an account, and returns the doors to try.
func (f *drillFlags) site() (gate.Settings, error) {
	switch {
	case strings.TrimSpace(f.user) == "":
		return gate.Settings{}, &config.Error{Problem: "there is no account to drill", Hint: "add --user with the name of a test account of your own"}
	case f.UserField != "" || f.PasswordField != "" || f.JSON:
		return gate.Settings{}, &config.Error{Problem: "with --user, the settings say where the fields are", Hint: "remove --user-field, --password-field and --json-body"}
	}
	flags := map[string]string{}
	if f.app != "" {
		flags["app"] = f.app
	}
	cfg, err := config.Load(config.Input{File: f.config, Flags: flags, Offline: true})
	if err != nil {
		return gate.Settings{}, err
	}
	if site, err := cfg.SiteAt(f.URL.Host, f.URL); f.siteName == "" && err == nil {
		f.siteName = site.Name
	}
	if cfg, err = cfg.ForSite(f.siteName); err != nil {
		return gate.Settings{}, err
	}
	if len(cfg.Logins) == 0 {
		return gate.Settings{}, &config.Error{Problem: "there are no doors to try", Hint: "give --app or --config, as you give them to serve, and --site if the URL is not the site's own"}
	}
	return cfg.Settings, nil
}

func readPassword(cmd *cobra.Command, input *bufio.Reader, user string) (password string, err error) {
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Password of %s: ", user)
		password, err = readHidden(cmd.Context(), int(file.Fd()))
		fmt.Fprintln(cmd.ErrOrStderr())
	} else {
		password, _ = input.ReadString('\n') // the last line need not end
		password = strings.TrimRight(password, "\r\n")
	}
	if err == nil && password == "" {
		err = &config.Error{Problem: "there is no password", Hint: "type it at the prompt, or give it as a line of the standard input"}
	}
	return password, err
}

// readHidden reads a line without echo, and turns echo on again after Ctrl-C too.
func readHidden(ctx context.Context, terminal int) (string, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return string(line), err
	case <-ctx.Done():
		return "", errors.Join(errors.New("nothing was sent"), term.Restore(terminal, state))
	}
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
