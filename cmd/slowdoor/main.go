// Slowdoor guards logins against password guessing, as a proxy in front of an
// app or as an HTTP API for one. Run "slowdoor demo" to see it work.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx))
}

func run(ctx context.Context) int {
	limitMemory()
	defer runtime.KeepAlive(ballast())
	started := false
	root := &cobra.Command{
		Use:              "slowdoor",
		Short:            "Make guessing passwords too slow to pay, without locking out their owners",
		SilenceErrors:    true,
		SilenceUsage:     true,
		Version:          version(),
		PersistentPreRun: func(*cobra.Command, []string) { started = true },
	}
	root.AddCommand(checkCommand(), demoCommand(), drillCommand(), learnCommand(), replayCommand(), serveCommand(), simulateCommand(),
		reportCommand(), locksCommand(), whyCommand(), trustCommand(), forgetCommand(), revokeCommand(), unlockLinkCommand(),
		blockCommand(), blocksCommand(), unblockCommand(), bansCommand(), backupCommand(), pamCommand(), versionCommand())

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		explain(os.Stderr, err, usageHint(cmd))
		return exitUsage
	}
	if errors.Is(err, errRefused) {
		explain(os.Stderr, err, "")
		return exitRefused
	}
	if bad, ok := errors.AsType[*config.Error](err); ok {
		explain(os.Stderr, err, bad.Hint)
		if status, err := cmd.Flags().GetUint8(badSettingsFlag); err == nil {
			return int(status)
		}
		return exitUsage
	}
	if unusable, ok := errors.AsType[*store.OpenError](err); ok {
		explain(os.Stderr, unusable.Err, unusable.Hint)
		return exitFailed
	}
	if port, ok := errors.AsType[*server.ListenError](err); ok {
		explain(os.Stderr, err, "stop what is using that address, or set "+port.Setting+" to another")
		return exitFailed
	}
	if call, ok := errors.AsType[*admin.Error](err); ok {
		explain(os.Stderr, err, call.Hint)
		return exitFailed
	}
	explain(os.Stderr, err, "")
	return exitFailed
}

func usageHint(cmd *cobra.Command) string {
	hint := "run " + cmd.CommandPath() + " --help"
	if cmd.Example == "" {
		return hint
	}
	return hint + ", or follow this:\n" + cmd.Example
}

func explain(w io.Writer, err error, hint string) {
	fmt.Fprintln(w, "slowdoor:", err)
	if hint != "" {
		fmt.Fprintln(w, "hint:", hint)
	}
}
