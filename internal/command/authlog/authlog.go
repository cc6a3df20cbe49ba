// Package authlog reads logins and requests from other programs' logs, as one
// stream in the order of time.
package authlog

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// An Outcome is what a record says happened.
type Outcome int

// The outcomes.
const (
	Failure     Outcome = iota
	UnknownUser         // a failure too
	Success
	Request // a line of a web server's log; the settings' routes decide if it is a login
)

// A Record is one login or request.
type Record struct {
	Time    time.Time
	Outcome Outcome
	User    string
	IP      netip.Addr

	File string
	Line int

	// Only a Request has these.
	Method, Target string
	Status         int

	// Only slowdoor's own log has these.
	Guard, Realm   string
	Device, Repeat bool
}

// maxText bounds each string in a record. The strings are also copied, since tens of
// thousands of records may be waiting, and a substring keeps its whole line in memory.
const maxText = 1 << 10

// TargetMayBeCut reports whether the log may have had a longer target than the record has.
func (r *Record) TargetMayBeCut() bool { return len(r.Target) > maxText-utf8.UTFMax }

func clippedCopy(text string) string { return strings.Clone(ident.Clip(text, maxText)) }

func (r *Record) copyStrings() {
	r.User, r.Realm, r.Guard = clippedCopy(r.User), clippedCopy(r.Realm), clippedCopy(r.Guard)
	r.Method, r.Target = clippedCopy(r.Method), clippedCopy(r.Target)
}

// Formats are the names of the log formats that can be read.
var Formats = []string{"sshd", "journald", "combined", "slowdoor", "jsonl", "csv"}

// Options are what the logs cannot say themselves.
type Options struct {
	Format    string    // if empty, it is detected from each file's first lines
	DateOrder string    // dmy or mdy, for dates with slashes
	Now       time.Time // stamps without a year are taken to be before it
}

// Stats count what has been read.
type Stats struct {
	Formats       []string `json:"formats"`
	Lines         int      `json:"lines"`
	NotUnderstood int      `json:"lines_not_understood"`
	Examples      []string `json:"examples_not_understood"` // the first few, by place and cause
	OutOfOrder    int      `json:"out_of_order"`            // records too late to sort, which are left out
	YearAssumed   bool     `json:"year_assumed"`
}

const maxExamples = 5

// A parser reads one file's lines. A line that is well formed but is not about a login
// gives no record and no error.
type parser interface {
	parse(line string, number int, emit func(Record)) error
	// end emits what has been waiting for later lines.
	end(emit func(Record)) error
}

// stateless provides the end method for a parser that holds no record back.
type stateless struct{}

func (stateless) end(func(Record)) error { return nil }

// A fatalError stops the reading, since every further line would have the same error.
type fatalError struct{ error }

var errFormat = errors.New("it is not in the format of the file's other lines")

// badValue returns an error for a value from the log, which it shortens and quotes.
func badValue(what, value string) error {
	return fmt.Errorf("%q is not %s", ident.Clip(value, 60), what)
}
