package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/command/admin"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/report"
)

func reportCommand() *cobra.Command {
	var q admin.ReportQuery
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Tell what has happened: attempts, attacks, locks and changes",
		Long: `Tell what has happened: attempts, attacks, locks and changes.

It covers all replicas, and all sites and guards unless you name one.
Times are read and shown in this machine's zone, or that of TZ.`,
		Example:           "  slowdoor report --since 12h\n  slowdoor report --since 'yesterday 22:00' --until 6:00",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	since := cmd.Flags().String("since", "", "the `time` to begin at, such as 12h, 7d, 22:00 or 2030-01-31 (default 24 hours before the end)")
	until := cmd.Flags().String("until", "", "the `time` to end at (default now)")
	cmd.Flags().StringVar(&q.Site, "site", "", "`name` of one site, or of a set of users")
	cmd.Flags().StringVar(&q.Guard, "guard", "", "`name` of one guard")
	cmd.Flags().IntVar(&q.Limit, "limit", 10, "the most `rows` in each list")

	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if q.Limit < 1 || q.Limit > history.MaxLimit {
			return &config.Error{Setting: "--limit", Problem: "is out of range", Hint: fmt.Sprint("choose from 1 to ", history.MaxLimit)}
		}
		if q.Since, err = timeFlag("--since", *since); err == nil {
			q.Until, err = timeFlag("--until", *until)
		}
		return err
	}
	return serverCommand(cmd, func(cmd *cobra.Command, c *admin.Client, _ []string) (*report.Report, string, error) {
		told, err := c.Report(cmd.Context(), q)
		return told, told.Text(time.Local), err
	})
}

// timeFlag returns the zero time for a flag that was not given.
func timeFlag(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := report.ParseTime(text, time.Now())
	if err != nil {
		return t, &config.Error{Setting: name, Problem: err.Error(), Hint: report.TimeHint}
	}
	return t, nil
}
