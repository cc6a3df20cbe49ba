package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

func locksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "locks",
		Short:      "List and release a running server's locks",
		SuggestFor: []string{"unlock", "release", "list", "clear"},
		Args:       cobra.NoArgs,
		RunE:       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(listCommand(), releaseCommand(), clearCommand())
	return cmd
}

func listCommand() *cobra.Command {
	var filter admin.Filter
	cmd := &cobra.Command{Use: "list", Short: "List the locks", Example: "  slowdoor locks list --search mara", Annotations: map[string]string{withoutSite: atEverySite, listsUsers: "yes"}}
	cmd.Flags().BoolVar(&filter.All, "all", false, "also list counts and demotions")
	cmd.Flags().StringVar(&filter.Rule, "rule", "", "only the rule with this `name`")
	cmd.Flags().StringVar(&filter.Search, "search", "", "only names and addresses that contain this `text`")
	cmd.Flags().IntVar(&filter.Limit, "limit", 100, "`rows` on a page, up to 10000")
	cmd.Flags().StringVar(&filter.Cursor, "cursor", "", "go on from an earlier page's `cursor`")
	return adminCommand(cmd, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Listing, string, error) {
		page, err := c.List(cmd.Context(), s, filter)
		if err != nil {
			return page, "", err
		}
		others, err := c.OtherGuards(cmd.Context(), s)
		return page, admin.ListText(page, others), err
	})
}

func releaseCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "release USER | ADDRESS | USER ADDRESS",
		Short: "Release a user, an address and its subnet, or all that the pair meets",
		Long: `Release a user, an address and its subnet, or all that the pair meets.

A user is released under all the account's names.
That also lifts a block on the user or on that one address.
A lock on an address outlasts the release of a user alone, so give both if you can.
For a user whose name is an address, give "" as the address.`,
		Example:     "  slowdoor locks release mara 192.0.2.7",
		Args:        cobra.RangeArgs(1, 2),
		Annotations: map[string]string{withoutSite: addressAtEverySite},
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Cleared, string, error) {
		s = userOrAddress(cmd, s)
		done, err := c.Release(cmd.Context(), s)
		if err != nil {
			return done, "", err
		}
		account, _ := c.Account(cmd.Context(), s, false) // the release stands either way
		text := fmt.Sprintf("Entries released for %v: %d.\n", s, done.Cleared)
		switch {
		case done.Unblocked > 0:
			text += fmt.Sprintf("Blocks lifted: %d.\n", done.Unblocked) + admin.AllNamesText(done.Names)
		case done.Cleared > 0:
			text += admin.AllNamesText(done.Names)
		default:
			text = fmt.Sprintf("The guard %s holds nothing against %v, so nothing has changed.\n", s.Guard, s)
			text += admin.OthersText(account, "locks release", s, offer(cmd))
		}
		return done, text + admin.ElsewhereText(admin.RefusingGuards(account, s.Guard), s, offer(cmd)), nil
	})
}

func isAddress(text string) bool {
	_, err := clientip.Parse(text)
	return err == nil
}

func clearCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "clear",
		Short: "Release all of a guard's locks and counts, which gives attackers a fresh budget too",
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Cleared, string, error) {
		done, err := c.Clear(cmd.Context(), s)
		return done, fmt.Sprintf("Entries released: %d.\n", done.Cleared), err
	})
}
