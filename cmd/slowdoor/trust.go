package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

func trustCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:     "trust USER ADDRESS",
		Short:   "Make an address known for a user, as a login from there would",
		Example: "  slowdoor trust mara 192.0.2.7",
		Args:    cobra.ExactArgs(2),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Trusted, string, error) {
		done, err := c.Trust(cmd.Context(), s)
		if err == nil && !done.Trusted {
			err = &admin.Error{Problem: "the guard has no trusted lanes, or has trusted too many new spellings of this name today, so nothing has changed", Hint: "use slowdoor locks release"}
		}
		return done, fmt.Sprintf("Trusted %v.\n", s), err
	})
}

func forgetCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "forget USER",
		Short: "Void a user's devices and known addresses",
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Forgotten, string, error) {
		done, err := c.Forget(cmd.Context(), s)
		return done, fmt.Sprintf("Forgot the devices and addresses of %v.\n", s), err
	})
}

func unlockLinkCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "unlock-link USER",
		Short: "Make a link that makes a user's browser a known device",
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.UnlockLink, string, error) {
		link, err := c.UnlockLink(cmd.Context(), s)
		if err != nil {
			return link, "", err
		}
		if link.URL == "" {
			cmd.PrintErrln("This is only the link's token. For the whole link, set public_url to where users reach the proxy.")
		}
		cmd.PrintErrf("It works once, within %s.\n", admin.Span(link.ExpiresIn))
		return link, cmp.Or(link.URL, link.Token) + "\n", nil
	})
}
