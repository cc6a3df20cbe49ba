package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// The flags that say which server a command is for.
var serverFlags = []string{"config", "api-listen", "state-dir"}

func addServerFlags(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "the server's YAML `file` of settings")
	cmd.Flags().String("api-listen", "", "the `address` of the server's API (default 127.0.0.1:8081)")
	cmd.Flags().String("state-dir", "", "the server's state `directory`, which has its tokens")
}

// adminCommand is serverCommand for a call about a guard. Its arguments, if it has any,
// are a user and an address.
func adminCommand[Answer any](cmd *cobra.Command, ask func(*cobra.Command, *admin.Client, admin.Subject) (Answer, string, error)) *cobra.Command {
	var subject admin.Subject
	cmd.Flags().StringVar(&subject.Site, "site", "", "`name` of the site, or of its users; default is the top level")
	cmd.Flags().StringVar(&subject.Guard, "guard", gate.DefaultGuard, "`name` of the guard")
	switch {
	case cmd.Args != nil:
		cmd.Flags().StringVar(&subject.Realm, "realm", "", "`name` of the user's tenant")
	case cmd.Annotations[listsUsers] != "":
		cmd.Flags().StringVar(&subject.Realm, "realm", "", "only the users of the tenant with this `name`")
		fallthrough
	default:
		cmd.Args = cobra.NoArgs
	}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		args = slices.Concat(args, []string{"", ""})
		subject.User, subject.IP = args[0], args[1]
		if subject.IP != "" && !isAddress(subject.IP) {
			return &config.Error{Problem: fmt.Sprintf("%q is not an IP address", subject.IP), Hint: "give the user, and then an address such as 192.0.2.7"}
		}
		return nil
	}
	return serverCommand(cmd, func(cmd *cobra.Command, c *admin.Client, _ []string) (any, string, error) {
		sites, err := sitesToAsk(cmd, c, subject, cmd.Annotations[withoutSite])
		if err != nil {
			return nil, "", err
		}
		if sites == nil {
			return ask(cmd, c, subject)
		}
		answers, texts := map[string]Answer{}, make([]string, len(sites))
		for i, site := range sites {
			subject.Site = site
			if answers[site], texts[i], err = ask(cmd, c, subject); err != nil {
				return nil, "", err
			}
		}
		return map[string]map[string]Answer{"sites": answers}, admin.BySite(sites, texts), nil
	})
}

// The annotation listsUsers marks a command whose list can be narrowed to one tenant.
const listsUsers = "lists users"

// The annotation withoutSite says what a command does without --site, if the apps are under sites.
const (
	withoutSite = "without site"

	needsSite          = ""
	once               = "once"
	atEverySite        = "at every site"
	addressAtEverySite = "at every site, for an address alone"
)

// sitesToAsk returns nil if the command runs once, on the subject as it is.
func sitesToAsk(cmd *cobra.Command, c *admin.Client, s admin.Subject, mode string) ([]string, error) {
	if s.Site != "" || mode == once {
		return nil, nil
	}
	sites, err := c.Sites(cmd.Context())
	if err != nil || !sites.NeedChoice() {
		return nil, err
	}
	names := sites.WithGuard(s.Guard)
	if names == nil || mode == atEverySite || mode == addressAtEverySite && userOrAddress(cmd, s).User == "" {
		return names, nil
	}
	return nil, &config.Error{Setting: "--site", Problem: "is missing, and each site has users of its own", Hint: "use one of: " + strings.Join(names, ", ")}
}

// serverCommand adds the flags and the RunE of a command that calls the admin API. It
// prints what ask returns: the answer with --json, and otherwise the text.
func serverCommand[Answer any](cmd *cobra.Command, ask func(*cobra.Command, *admin.Client, []string) (Answer, string, error)) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON, for scripts")
	addServerFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.LoadForClient(config.Input{File: cmd.Flag("config").Value.String(), Getenv: os.Getenv, Flags: givenFlags(cmd)})
		if err != nil {
			return err
		}
		client, err := admin.New(cfg, os.Getenv)
		if err != nil {
			return err
		}
		answer, text, err := ask(cmd, client, args)
		switch {
		case err != nil:
		case *asJSON:
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
		default:
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		}
		return err
	}
	return cmd
}
