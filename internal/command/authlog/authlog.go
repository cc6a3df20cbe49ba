// Package authlog reads logins and requests from other programs' logs, as one
// stream in the order of time.
package authlog

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// An Outcome is what a record says happened.
type Outcome int

// The outcomes.
const (
	Failure     Outcome = iota
	UnknownUser         // a failure too
	Success
	Request // a web server's line, which only the settings can make a login of
)

// A Record is one login or request.
type Record struct {
	Time    time.Time
	Outcome Outcome
	User    string
	IP      netip.Addr

	File string
	Line int

	// A request's.
	Method, Target string
	Status         int

	// Only slowdoor's own log has these.
	Guard, Realm   string
	Device, Repeat bool
}

// maxText bounds each text of a record. Tens of thousands may be waiting, and
// each would otherwise keep its whole line in memory.
const maxText = 1 << 10

func detached(text string) string { return strings.Clone(ident.Clip(text, maxText)) }

func (r *Record) detach() {
	r.User, r.Realm, r.Guard = detached(r.User), detached(r.Realm), detached(r.Guard)
	r.Method, r.Target = detached(r.Method), detached(r.Target)
}

// Formats are the names of those that can be read.
var Formats = []string{"sshd", "journald", "combined", "slowdoor", "jsonl", "csv"}

// Options are what the logs cannot say themselves.
type Options struct {
	Format    string    // empty to recognise it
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

// A parser reads one file's lines. One that is in its format but about something
// else gives no record and no error.
type parser interface {
	parse(line string, number int, emit func(Record)) error
	// end emits what has been waiting for later lines.
	end(emit func(Record)) error
}

// stateless is the end of a parser that keeps nothing.
type stateless struct{}

func (stateless) end(func(Record)) error { return nil }

// A fatal error is one that every further line would have too.
type fatal struct{ error }

var errFormat = errors.New("it is not in the format of the file's other lines")

// bad describes a value, which is someone else's text.
func bad(what, value string) error { return fmt.Errorf("%q is not %s", ident.Clip(value, 60), what) }
