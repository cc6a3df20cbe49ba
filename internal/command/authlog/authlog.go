// Package authlog reads logins and requests from other programs' logs, as one
// stream in the order of time.
package authlog

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/clientip"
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
	Time    time.Time     // as the log has it
	Shift   time.Duration // how far the clocks have been put back since the logs began
	Outcome Outcome
	User    string
	IP      netip.Addr

	File  string
	Line  int
	Order Order

	// Only a Request has these. Many logs have no host.
	Method, Host, Target string
	Status               int
	Credentials          bool // it had a name, or an Authorization header

	// Only slowdoor's own log has these.
	Guard, Realm   string
	Device, Repeat bool
}

// Steady returns the record's time on a clock that never goes back.
func (r *Record) Steady() time.Time { return r.Time.Add(r.Shift) }

// maxText bounds each string in a record. The strings are also copied, since tens of
// thousands of records may be waiting, and a substring keeps its whole line in memory.
const maxText = 1 << 10

// TargetMayBeCut reports whether the log may have had a longer target than the record has.
func (r *Record) TargetMayBeCut() bool { return len(r.Target) > maxText-utf8.UTFMax }

func clippedCopy(text string) string { return strings.Clone(ident.Clip(text, maxText)) }

func (r *Record) texts() [6]*string {
	return [...]*string{&r.User, &r.Method, &r.Host, &r.Target, &r.Guard, &r.Realm}
}

func (r *Record) copyStrings() {
	for _, text := range r.texts() {
		*text = clippedCopy(*text)
	}
}

// Options are what the logs cannot say themselves.
type Options struct {
	Format    string          // one of [Formats]; if empty, it is detected from each file's first lines
	Fields    Fields          // of CSV and JSON; they replace those that would be taken
	DateOrder string          // dmy or mdy, for dates with slashes
	ClientIP  clientip.Config // the proxies in front of the server that wrote a web log
	Now       time.Time       // stamps without a year are taken to be before it
}

// Stats account for what has been read.
type Stats struct {
	Formats       []string            `json:"formats"`
	Lines         int                 `json:"lines"`
	Fields        map[string][]string `json:"fields"`   // of CSV and JSON, by what they were taken for
	Outcomes      []*Reading          `json:"outcomes"` // of CSV and JSON; the first maxReadings
	Remarks       map[string]int      `json:"remarks"`  // how often each applies
	NotUnderstood int                 `json:"lines_not_understood"`
	Examples      []string            `json:"examples_not_understood"` // the first few, by place and cause
	YearAssumed   bool                `json:"year_assumed"`
}

// A Reading is what one value of the outcome's field was taken for.
type Reading struct {
	Value string `json:"value"`
	As    string `json:"as"` // success, failure, unknown_user or other
	Count int    `json:"count"`
}

const (
	maxExamples = 5
	maxReadings = 40
)

func (s *Stats) addFormat(name string) {
	if !slices.Contains(s.Formats, name) {
		s.Formats = append(s.Formats, name)
	}
}

func (s *Stats) addField(role, name string) {
	if names := s.Fields[role]; !slices.Contains(names, name) && len(names) < maxReadings {
		s.Fields[role] = append(names, clippedCopy(name))
	}
}

func (s *Stats) addReading(value, as string) {
	value = ident.Clip(value, 100)
	if i := slices.IndexFunc(s.Outcomes, func(r *Reading) bool { return r.Value == value && r.As == as }); i >= 0 {
		s.Outcomes[i].Count++
	} else if len(s.Outcomes) < maxReadings {
		s.Outcomes = append(s.Outcomes, &Reading{strings.Clone(value), as, 1})
	} else if as == asOther {
		s.Remarks["Entries with yet other outcomes, left out"]++
	}
}

// A fatalError stops the reading, since every further line would have the same error.
type fatalError struct{ error }

var errFormat = errors.New("it is not in the format of the file's other lines")

// badValue returns an error for a value from the log, which it shortens and quotes.
func badValue(what, value string) error {
	return fmt.Errorf("%q is not %s", ident.Clip(value, 60), what)
}
