package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

func bansCommand() *cobra.Command {
	return serverCommand(&cobra.Command{
		Use:   "bans",
		Short: "List the locked and blocked addresses of all sites, for a firewall",
		Long: `List the locked and blocked addresses of all sites, for a firewall.

Each line has an address or a network, and the seconds that it has left. None overlap.
Allowed addresses, trusted proxies and loopback are left out.

A firewall knows no users: a ban also shuts out the owners at that address,
whom slowdoor would let in.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(cmd *cobra.Command, c *admin.Client, _ []string) (api.Bans, string, error) {
		list, err := c.Bans(cmd.Context())
		if list.Truncated {
			fmt.Fprintln(cmd.ErrOrStderr(), "slowdoor: there are too many to list, so some are left out; the server still refuses those")
		}
		return list, admin.BansText(list), err
	})
}
