package main

import (
	"cmp"
	"fmt"
	"strings"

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
		account, err := c.Account(cmd.Context(), s, false)
		if err != nil {
			return api.Trusted{}, "", err
		}
		done, err := c.Trust(cmd.Context(), s, cmd.Flag("json").Changed)
		if err == nil && !done.Trusted {
			err = &admin.Error{Problem: "the guard has no trusted lanes, or has trusted too many new spellings of this name today, so nothing has changed", Hint: "use slowdoor locks release"}
		}
		text := fmt.Sprintf("Trusted %v.\n", s) + whomText(cmd, account, s)
		if len(account.Blocks) > 0 && account.Realm == s.Realm {
			text += "A block still refuses that login. To see it: " + commandLineAbout(cmd, "why", s) + "\n"
		}
		return done, text, err
	})
}

// whomText says which names a user's trust is for, or whom the command may have been meant for.
func whomText(cmd *cobra.Command, account api.Account, s admin.Subject) string {
	if account.Known && account.Realm == s.Realm {
		return admin.AllNamesText(account.Names)
	}
	if others := admin.OthersText(account, cmd.Name(), s, offer(cmd)); others != "" {
		return "It is only for that exact name, which has never logged in.\n" + others
	}
	return ""
}

func forgetCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "forget USER",
		Short: "Void the devices and known addresses of a user's account",
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Forgotten, string, error) {
		done, err := c.Forget(cmd.Context(), s)
		text := admin.ForgottenText(done, s, offer(cmd))
		if err != nil || done.Devices+done.Addresses > 0 {
			return done, text, err
		}
		if len(done.Alike) == 0 {
			account, _ := c.Account(cmd.Context(), s, false) // it only gives a hint
			text += admin.OthersText(account, "forget", s, offer(cmd))
		}
		// If another user or guard was probably meant, a script must not take this for done.
		if problem, hint, _ := strings.Cut(strings.TrimSpace(text), "\n"); hint != "" {
			err = &admin.Error{Problem: problem, Hint: hint}
		}
		return done, text, err
	})
}

func revokeCommand() *cobra.Command {
	var device string
	cmd := adminCommand(&cobra.Command{
		Use:     "revoke USER DEVICE | USER ADDRESS",
		Short:   "Void one of a user's devices or known addresses, as why lists them",
		Example: "  slowdoor revoke mara 3fa9c2d1",
		Args:    cobra.ExactArgs(2),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (api.Revoked, string, error) {
		what := "the address " + s.IP
		if device != "" {
			what = "the device " + admin.ShellWord(device)
		}
		done, err := c.Revoke(cmd.Context(), s, device)
		s.IP = ""
		return done, fmt.Sprintf("Revoked %s of %v. The account's others stay.\n", what, s), err
	})
	readSubject := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		address, _, _ := strings.Cut(args[1], "/") // an IPv6 address is listed as its network
		if !strings.ContainsAny(address, ".:") {
			device, address = args[1], ""
		}
		return readSubject(cmd, []string{args[0], address})
	}
	return cmd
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
		account, _ := c.Account(cmd.Context(), s, false) // the link stands either way
		cmd.PrintErrf("It works once, within %s.\n%s", admin.Span(link.ExpiresIn), whomText(cmd, account, s))
		return link, cmp.Or(link.URL, link.Token) + "\n", nil
	})
}
