package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

func whyCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "why USER | ADDRESS | USER ADDRESS",
		Short: "Say why a user is refused, and how to let them in",
		Long: `Say why a user is refused, and how to let them in.

It looks at every guard and at all the account's names, and lists its known
devices and addresses and its recent attempts.

The answer is for a client with no device cookie. It changes nothing.
For a user whose name is an address, give "" as the address.`,
		Example:     "  slowdoor why odo 198.51.100.1",
		Args:        cobra.RangeArgs(1, 2),
		Annotations: map[string]string{withoutSite: atEverySite},
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (admin.Why, string, error) {
		s = userOrAddress(cmd, s)
		// A command that asks every site in turn needs no hint about the others.
		account, err := c.Account(cmd.Context(), s, s.Site == "" || cmd.Flag("site").Changed)
		if err != nil {
			return admin.Why{}, "", err
		}
		shown := s.Guard
		if !cmd.Flag("guard").Changed {
			shown = admin.TroubledGuard(account, s.Guard)
		}
		return admin.NewWhy(account, s.Guard), admin.NewWhy(account, shown).Text(s, time.Now(), offer(cmd)), nil
	})
}

// userOrAddress treats a single argument as an address if it parses as one.
func userOrAddress(cmd *cobra.Command, s admin.Subject) admin.Subject {
	if cmd.Flags().NArg() == 1 && isAddress(s.User) {
		s.User, s.IP = "", s.User
	}
	return s
}

func offer(cmd *cobra.Command) admin.Offer {
	return func(name string, s admin.Subject) string { return commandLineAbout(cmd, name, s) }
}

// commandLineAbout returns a shell command about a subject, for the user to copy.
func commandLineAbout(cmd *cobra.Command, name string, s admin.Subject) string {
	var flags []string
	if s.Site != "" {
		flags = append(flags, "--site", s.Site)
	}
	if s.Guard != gate.DefaultGuard && s.Guard != "" {
		flags = append(flags, "--guard", s.Guard)
	}
	if s.Realm != "" {
		flags = append(flags, "--realm", s.Realm)
	}
	if name == "unblock" && netlist.MeantAsAddress(s.User) {
		flags = append(flags, "--user")
	}
	// These two take a single argument for an address if it looks like one.
	if s.User != "" && (s.IP != "" || isAddress(s.User) && (name == "why" || name == "locks release")) {
		return commandLine(cmd, name, flags, s.User, s.IP)
	}
	return commandLine(cmd, name, flags, cmp.Or(s.User, s.IP))
}

// commandLine returns a shell command, with the flags by which cmd found its server.
func commandLine(cmd *cobra.Command, name string, words []string, args ...string) string {
	for _, name := range serverFlags {
		if flag := cmd.Flag(name); flag.Changed {
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	if strings.HasPrefix(args[0], "-") {
		words = append(words, "--")
	}
	words = append(words, args...)
	for i, word := range words {
		words[i] = admin.ShellWord(word)
	}
	return "slowdoor " + name + " " + strings.Join(words, " ")
}
