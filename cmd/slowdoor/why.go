package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
)

func whyCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "why USER [ADDRESS]",
		Short: "Say why a user is refused, and how to release them",
		Long: `Say why a user is refused, and how to release them.

The answer is for a client with no device cookie. It changes nothing.`,
		Example: "  slowdoor why odo 198.51.100.1",
		Args:    cobra.RangeArgs(1, 2),
	}, func(cmd *cobra.Command, c *admin.Client, s admin.Subject) (admin.Why, string, error) {
		why, err := c.Why(cmd.Context(), s)
		return why, why.Text(s, time.Now(), admin.Commands{
			Release: releaseLine(cmd, s),
			Unblock: func(network string) string { return shellLine(cmd, "unblock", serverFlags, network) },
		}), err
	})
}

func releaseLine(cmd *cobra.Command, s admin.Subject) string {
	args := []string{s.User}
	if s.IP != "" || isAddress(s.User) {
		args = append(args, s.IP)
	}
	return shellLine(cmd, "locks release", append([]string{"guard", "realm"}, serverFlags...), args...)
}

// shellLine spells a command, with those of the flags that cmd was given.
func shellLine(cmd *cobra.Command, name string, flags []string, args ...string) string {
	var words []string
	for _, name := range flags {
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
