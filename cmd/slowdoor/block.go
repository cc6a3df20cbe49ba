package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

func blockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "block ADDRESS | NETWORK | FIRST-LAST | USER",
		Short:   "Refuse an address, a range or a user at every guard, for a time",
		Example: "  slowdoor block 203.0.113.0/24 --for 7d",
	}
	length := cmd.Flags().String("for", "1h", "how long, as a `duration` such as 30m, 12h or 7d")
	return targetCommand(cmd, func(cmd *cobra.Command, c *admin.Client, target api.Target) (api.Blocked, string, error) {
		d, err := config.ParseDuration(*length)
		if err != nil || d < time.Second {
			return api.Blocked{}, "", &config.Error{Setting: "--for", Problem: fmt.Sprintf("%q is not a length of time, of a second or more", *length), Hint: "write a number and a unit, such as 30m, 12h or 7d"}
		}
		block, err := c.Block(cmd.Context(), target, d)
		if err != nil {
			return block, "", err
		}
		text := fmt.Sprintf("Blocked %s for %s.\n", admin.TargetText(block.Target), admin.Span(block.ExpiresIn))
		if text += admin.AllNamesText(block.Names); target.User != "" && block.Names == nil {
			text += "If the account has another name, such as its e-mail address, block that too: none is known.\n"
		}
		list, err := c.Blocks(cmd.Context(), admin.Subject{})
		return block, text + admin.DryRunText(list), err
	})
}

func unblockCommand() *cobra.Command {
	return targetCommand(&cobra.Command{
		Use:   "unblock ADDRESS | NETWORK | FIRST-LAST | USER",
		Short: "Lift a block",
	}, func(cmd *cobra.Command, c *admin.Client, target api.Target) (api.Unblocked, string, error) {
		done, err := c.Unblock(cmd.Context(), target)
		return done, fmt.Sprintf("Lifted the block on %s.\n", admin.TargetText(target)) + admin.AllNamesText(done.Names), err
	})
}

func blocksCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:         "blocks",
		Short:       "List the blocks",
		Annotations: map[string]string{withoutSite: once, listsUsers: "yes"},
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Blocks, string, error) {
		list, err := c.Blocks(cmd.Context(), s)
		return list, admin.BlocksText(list), err
	})
}

// targetCommand is adminCommand for one argument: a user, an address, a network or a
// range.
func targetCommand[Answer any](cmd *cobra.Command, ask func(*cobra.Command, *admin.Client, api.Target) (Answer, string, error)) *cobra.Command {
	cmd.Args, cmd.Annotations = cobra.ExactArgs(1), map[string]string{withoutSite: once}
	isUser := cmd.Flags().Bool("user", false, "take the argument for a user, though it looks like an address")
	adminCommand(cmd, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (none Answer, _ string, _ error) {
		switch _, isRange := netlist.ParseRange(s.User); {
		case cmd.Flag("guard").Changed:
			return none, "", &config.Error{Setting: "--guard", Problem: "a block holds at every guard", Hint: "leave the flag out"}
		case *isUser || !isRange && !netlist.MeantAsAddress(s.User):
			if _, err := sitesToAsk(cmd, c, s, needsSite); err != nil {
				return none, "", err
			}
			return ask(cmd, c, api.Target{Site: s.Site, Realm: s.Realm, User: s.User})
		case isRange:
			return ask(cmd, c, api.Target{Site: s.Site, IP: s.User})
		}
		return none, "", &config.Error{Problem: fmt.Sprintf("%q is not an address, a network or a range", s.User), Hint: "correct it, or add --user if it is a name"}
	})
	cmd.Flag("guard").Hidden = true // kept only so that using it gets an explanation
	return cmd
}
