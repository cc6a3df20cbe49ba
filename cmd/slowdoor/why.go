package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/gate"
)

func whyCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "why USER | ADDRESS | USER ADDRESS",
		Short: "Say why a user is refused, and how to release them",
		Long: `Say why a user is refused, and how to release them.

The answer is for a client with no device cookie. It changes nothing.
For a user whose name is an address, give "" as the address.`,
		Example:     "  slowdoor why odo 198.51.100.1",
		Args:        cobra.RangeArgs(1, 2),
		Annotations: map[string]string{withoutSite: atEverySite},
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (admin.Why, string, error) {
		s = userOrAddress(cmd, s)
		why, err := c.Why(cmd.Context(), s)
		return why, why.Text(s, time.Now(), admin.Commands{
			Release: commandLineAbout(cmd, "locks release", s),
			Trust:   commandLineAbout(cmd, "trust", s),
			Unblock: func(network string) string { return commandLine(cmd, "unblock", nil, network) },
			WhyAt:   whyAt(cmd, s),
			WhyAtSite: func(site string) string {
				at := s
				at.Site = site
				return commandLineAbout(cmd, "why", at)
			},
		}), err
	})
}

// userOrAddress treats a single argument as an address if it parses as one.
func userOrAddress(cmd *cobra.Command, s admin.Subject) admin.Subject {
	if cmd.Flags().NArg() == 1 && isAddress(s.User) {
		s.User, s.IP = "", s.User
	}
	return s
}

func whyAt(cmd *cobra.Command, s admin.Subject) func(guard string) string {
	return func(guard string) string {
		s.Guard = guard
		return commandLineAbout(cmd, "why", s)
	}
}

// commandLineAbout returns a shell command about a subject, for the user to copy.
func commandLineAbout(cmd *cobra.Command, name string, s admin.Subject) string {
	var flags []string
	if s.Site != "" {
		flags = append(flags, "--site", s.Site)
	}
	if s.Guard != gate.DefaultGuard {
		flags = append(flags, "--guard", s.Guard)
	}
	if s.Realm != "" {
		flags = append(flags, "--realm", s.Realm)
	}
	if s.User != "" && (s.IP != "" || isAddress(s.User)) {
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
