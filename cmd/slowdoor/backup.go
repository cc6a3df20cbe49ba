package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
)

const restoreText = `To restore it, stop the server and copy it to state.db in the state directory.
Device tokens also need the server's secret, which no backup holds. Keep a copy
of SLOWDOOR_SECRET, or else of the file named secret in the state directory.
`

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the state of a running server's disk store",
		Long:    "Save the state of a running server's disk store in a file.\n\n" + restoreText,
		Example: "  slowdoor backup /var/backups/slowdoor.db",
		Args:    cobra.ExactArgs(1),
	}
	return serverCommand(cmd, func(cmd *cobra.Command, c *admin.Client, args []string) (admin.Backup, string, error) {
		saved, err := c.Backup(cmd.Context(), args[0])
		return saved, fmt.Sprintf("Saved %d bytes in %s.\n%s", saved.Bytes, saved.File, restoreText), err
	})
}
