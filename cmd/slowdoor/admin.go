package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// The flags that say which server a command is for.
var serverFlags = []string{"config", "api-listen", "state-dir"}

// adminCommand is serverCommand for a call about a guard. Its arguments, if it has any,
// are a user and an address.
func adminCommand[Answer any](cmd *cobra.Command, ask func(*cobra.Command, *admin.Client, admin.Subject) (Answer, string, error)) *cobra.Command {
	var subject admin.Subject
	cmd.Flags().StringVar(&subject.Guard, "guard", gate.DefaultGuard, "`name` of the guard")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	} else {
		cmd.Flags().StringVar(&subject.Realm, "realm", "", "`name` of the user's tenant")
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
	return serverCommand(cmd, func(cmd *cobra.Command, c *admin.Client, _ []string) (Answer, string, error) {
		return ask(cmd, c, subject)
	})
}

// serverCommand adds the flags and the RunE of a command that calls the admin API. It
// prints what ask returns: the answer with --json, and otherwise the text.
func serverCommand[Answer any](cmd *cobra.Command, ask func(*cobra.Command, *admin.Client, []string) (Answer, string, error)) *cobra.Command {
	flags := cmd.Flags()
	asJSON := flags.Bool("json", false, "print JSON, for scripts")
	flags.String("config", "", "the server's YAML `file` of settings")
	flags.String("api-listen", "", "the `address` of the server's API (default 127.0.0.1:8081)")
	flags.String("state-dir", "", "the server's state `directory`, which has its admin token")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(config.Input{File: cmd.Flag("config").Value.String(), Getenv: os.Getenv, Flags: givenFlags(cmd), Offline: true})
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
