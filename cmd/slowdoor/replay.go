package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
	"github.com/slowdoor/slowdoor/internal/command/replay"
	"github.com/slowdoor/slowdoor/internal/config"
)

type replayFlags struct {
	policyFlags
	authlog.Options
	page   string
	fields []string
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run a policy over real logs, and see whom it would have stopped",
		Long: `Run a policy over logs, on their own clock, and report the guesses that it would have
stopped and each real login that it would have refused. Files may be compressed, they and
their lines may be in any order, and - is the standard input. A large log that is out of
order, or comes through a pipe, is sorted in TMPDIR. Settings for a dry run are ignored.

In an SSH log, a connection that names a user and gets no verdict is one failure. A web log
is judged by route and status alone, so a login whose success shows only in the body is left
out. slowdoor's own log is best taken from a dry run, since a refused login has no outcome.
Times with no year are taken to lie within the past year.

For CSV and JSON, --field success=A,B lists the outcomes that are logins. All others are then
failures, unless --field failure= lists those. --field address= says that a log has no
addresses, and --field target=NAME that its entries are web requests.`,
		Example: `  slowdoor replay /var/log/auth.log*
  slowdoor replay --preset default,per-address auth.log
  slowdoor replay --config slowdoor.yaml --html report.html access.log
  slowdoor replay --field user=actor.login --field outcome=event --field success=signed_in events.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	f.add(cmd)
	cmd.Flags().StringVar(&f.app, "app", "", "`name` of the app whose web log this is: "+strings.Join(config.Apps(), ", "))
	cmd.Flags().StringVar(&f.page, "html", "", "also write the report, with a timeline, to this `file`")
	cmd.Flags().StringVar(&f.Format, "format", "", "`name` of the format, if it is not recognised: "+strings.Join(authlog.Formats(), ", "))
	cmd.Flags().StringArrayVar(&f.fields, "field", nil, "`role=name` of a field in CSV or JSON, or the values of an outcome; may repeat: "+strings.Join(authlog.Roles, ", "))
	cmd.Flags().StringVar(&f.DateOrder, "date-order", "", "`order` of a date such as 01/02/2030: dmy or mdy")
	return cmd
}

func oneOf(flag, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return &config.Error{Where: flag, Problem: fmt.Sprintf("%q is not a known value", value), Hint: "use one of: " + strings.Join(choices, ", ")}
}

func (f *replayFlags) readFields() error {
	f.Fields = authlog.Fields{}
	for _, text := range f.fields {
		role, name, ok := strings.Cut(text, "=")
		if !ok || role == "" || name == "" && role != "user" && role != "address" {
			return &config.Error{Where: "--field", Problem: fmt.Sprintf("%q is not a role and a name", text), Hint: "write such as --field user=actor.alternateId"}
		}
		if err := oneOf("--field", role, authlog.Roles...); err != nil {
			return err
		}
		if _, isRepeated := f.Fields[role]; isRepeated {
			return &config.Error{Where: "--field", Problem: role + " is given twice", Hint: "give it once; a list of values has commas, as in --field success=ok,200"}
		}
		f.Fields[role] = name
	}
	return nil
}

func (f *replayFlags) run(cmd *cobra.Command, files []string) error {
	policies, err := f.load()
	if err = cmp.Or(err, oneOf("--format", f.Format, authlog.Formats()...), oneOf("--date-order", f.DateOrder, "dmy", "mdy"), f.readFields()); err != nil {
		return err
	}
	meter := progress{next: time.Now().Add(progressInterval), shown: term.IsTerminal(int(os.Stderr.Fd()))}
	var sources []authlog.Source
	for _, name := range files {
		file := os.Stdin
		if name != "-" {
			if file, err = os.Open(name); err != nil {
				return err
			}
			defer file.Close()
		}
		if info, err := file.Stat(); err == nil {
			meter.total += info.Size()
		}
		sources = append(sources, authlog.Source{Name: name, Reader: metered{file, &meter}})
	}

	f.Now = time.Now()
	report, err := replay.Run(cmd.Context(), sources, f.Options, policies)
	meter.show("")
	if err != nil {
		return err
	}
	if f.page != "" {
		var page bytes.Buffer
		if err := cmp.Or(report.WriteHTML(&page), os.WriteFile(f.page, page.Bytes(), 0o600)); err != nil {
			return err
		}
	}
	if f.asJSON {
		return printJSON(cmd, report)
	}
	return report.WriteText(cmd.OutOrStdout())
}

const progressInterval = 250 * time.Millisecond

// progress shows on a terminal how much has been read.
type progress struct {
	shown       bool
	read, total int64
	next        time.Time
}

// A metered file shows its progress.
type metered struct {
	file  *os.File
	meter *progress
}

func (m metered) Read(b []byte) (int, error) {
	n, err := m.file.Read(b)
	m.meter.add(n)
	return n, err
}

// Seek is called before the files are read, and before they are read again.
func (m metered) Seek(offset int64, whence int) (int64, error) {
	m.meter.read = 0
	return m.file.Seek(offset, whence)
}

func (p *progress) add(n int) {
	p.read += int64(n)
	if now := time.Now(); now.After(p.next) {
		p.next = now.Add(progressInterval)
		p.show(fmt.Sprintf("Read %d of %d MB", p.read/1e6, max(p.read, p.total)/1e6))
	}
}

func (p *progress) show(line string) {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	}
}
