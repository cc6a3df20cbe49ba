package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A Query asks for a report. The zero value asks about everything that is kept.
type Query struct {
	// The span is widened to whole minutes, and cut to what is kept. A zero Until is now.
	Since, Until time.Time

	// Scope selects guards and sites. Its fields may be [Any], and nil is [Everything].
	Scope *Scope

	// Step, if set, asks for [Report.Series] with so long a step, and at most [MaxSteps] of
	// them. It is whole minutes, or within the last 15 minutes a multiple of five seconds.
	Step time.Duration

	// Limit bounds each list and each section of the journal. The default is 10, and the most
	// is [MaxLimit].
	Limit int

	// Skip leaves parts out, which is quicker. The journal's totals are always there.
	Skip Parts
}

// Parts is a set of the parts of a report.
type Parts uint

// The parts that can be skipped.
const (
	Lists         Parts = 1 << iota
	SignalEntries       // the entries of [Report.Signals]
	OtherEntries        // those of the other sections

	AllButCounts = Lists | SignalEntries | OtherEntries
)

// The bounds of a query.
const (
	MaxSteps = 1500
	MaxLimit = 1000
)

// ErrQuery is wrapped by the error for a query that makes no sense.
var ErrQuery = errors.New("the query cannot be answered")

// A Report tells what happened in a span of time.
type Report struct {
	Since, Until time.Time

	Counts
	Scopes []ScopeCounts // those with any attempt, with the most failures and refusals first
	Series []Counts      // for each step from Since

	// Gaps are the times in which no replica was running with history on, oldest first. After a
	// crash, a gap can begin up to a minute early. Pauses of under five seconds are left out.
	Gaps []Gap

	// The lists are for whole hours, from ListsSince to ListsUntil. Sources, Subnets and Targets
	// count failures and refusals. Refused has the names that have logged in before first. Each hour
	// keeps only its leaders, so among very many a count can be too low, but never too high.
	ListsSince, ListsUntil                   time.Time
	Sources, Subnets, Targets                []Leader
	RefusedUsers, HeldUsers                  []Leader
	Locks, Signals, Holds, Changes, Services Section // the journal

	// Partial says that the store is down, so that the report has only what this process has not
	// been able to write, and no gaps. Unreadable counts records that are damaged or of a newer version.
	Partial    bool
	Unreadable int
}

// ScopeCounts are the attempts in one scope.
type ScopeCounts struct {
	Scope
	Counts
}

// A Gap is a time of which nothing is known.
type Gap struct{ Since, Until time.Time }

// A Leader is an address, a network or a user in a list.
type Leader struct {
	// Name is hidden and cut as [Entry.User] is. Escape it and Realm wherever they are shown.
	Realm, Name string
	Count       int
	Scope       Scope // where most of them were
	KnownUser   bool  // in RefusedUsers: the name has logged in before
}

// A Section is one topic of the journal: locks; signals, with their ends; held logins, with their
// confirmations; what administrators did; or starts, stops and outages.
type Section struct {
	// Entries are newest first. If there are more than the limit, each scope and kind gets its share.
	Entries []Entry

	// Total is how many there were, and LeftOut how many of those the journal had no room for.
	Total, LeftOut int
}

// Report tells a span of time. It includes what this process has not written yet. Other
// replicas' events are there after two seconds.
func (r *Recorder) Report(ctx context.Context, q Query) (*Report, error) {
	if r.isOff() {
		return nil, ErrOff
	}
	r.drain()
	s, err := r.newSurvey(ctx, q)
	if err != nil {
		return nil, err
	}
	s.readIndexes()
	s.readCounts()
	s.readGaps()
	if q.Skip&Lists == 0 {
		s.readLists()
	}
	s.readJournal(q.Skip)
	if s.report.Partial = errors.Is(s.err, store.ErrUnavailable); s.err != nil && !s.report.Partial {
		return nil, fmt.Errorf("reading the history: %w", s.err)
	}
	s.report.Unreadable = s.unreadable
	return &s.report, nil
}
