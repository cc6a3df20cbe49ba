package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/command/pam"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// exitRefused is a status that no crash and no mistake gives, so PAM's lines can refuse on it alone.
const exitRefused = 3

var errRefused = errors.New("too many attempts; the password was not checked")

func pamCommand() *cobra.Command {
	var question api.PAMRequest
	cmd := &cobra.Command{
		Use:   "pam begin | failure | success | session",
		Short: "Guard sshd and other PAM services, from pam_exec",
		Long: `Ask the server about the login in PAM_USER and PAM_RHOST, or tell it the outcome.

begin exits with 3 to refuse the login. In every other case the status is 0, so a login
goes on if the server cannot be reached. A login at a local console is not counted.
session makes the address of any login known, such as one with a key.

With --config, variables that start with SLOWDOOR_ are ignored, since users can set those
of their own session.`,
		Example:   "  slowdoor pam begin --config /etc/slowdoor/slowdoor.yaml",
		ValidArgs: []string{api.PAMBegin, api.PAMFailure, api.PAMSuccess, api.PAMSession},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			question.Step = args[0]
			if !pam.FillIn(&question, os.Getenv) {
				return nil
			}
			allowed, err := askForPAM(cmd, question)
			if err != nil {
				text := fmt.Sprintf("slowdoor: pam %s: %v; the login goes on unguarded", question.Step, err)
				cmd.PrintErrln(text)
				pam.Complain(text, os.Getenv)
			} else if !allowed {
				return errRefused
			}
			return nil
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&question.Site, "site", "", "`name` of the site to count under (default pam)")
	cmd.Flags().StringVar(&question.Users, "users", "", "`name` of the users to share, such as those of a site")
	cmd.Flags().StringVar(&question.Guard, "guard", "", "`name` of the guard (default login)")
	addServerFlags(cmd)
	cmd.Flags().String("token-file", "", "`file` with the API token, if that is not in the state directory")
	return cmd
}

func askForPAM(cmd *cobra.Command, question api.PAMRequest) (allowed bool, _ error) {
	file, tokenFile := cmd.Flag("config").Value.String(), cmd.Flag("token-file").Value.String()
	getenv := func(name string) string {
		switch {
		case tokenFile != "" && name == "SLOWDOOR_API_TOKEN_FILE":
			return tokenFile
		case file != "", tokenFile != "" && name == "SLOWDOOR_API_TOKEN":
			return ""
		}
		return os.Getenv(name)
	}
	cfg, err := config.LoadForClient(config.Input{File: file, Getenv: getenv, Flags: givenFlags(cmd)})
	if err != nil {
		return false, err
	}
	client, err := admin.NewCaller(cfg, getenv)
	if err != nil {
		return false, err
	}
	return pam.Ask(cmd.Context(), client, question)
}
