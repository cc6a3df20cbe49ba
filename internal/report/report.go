// Package report puts history into the admin API's JSON, and into words for the report
// command, the daily digest and the dashboard.
package report

import (
	"cmp"
	"context"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

// A Report is a [history.Report] in JSON.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Counts

	Worst      *Hour         `json:"worst_hour,omitempty"`
	ByGuard    []GuardCounts `json:"by_guard"`
	NotRunning []Span        `json:"not_running"`

	Lists   Span     `json:"lists"`
	Sources []Leader `json:"sources"`
	Subnets []Leader `json:"subnets"`
	Targets []Leader `json:"targets"`
	Refused []Leader `json:"refused_users"`
	Held    []Leader `json:"held_users"`

	Signals Section `json:"signals"`
	Locks   Section `json:"locks"`
	Holds   Section `json:"held_logins"`
	Changes Section `json:"changes"`
	Service Section `json:"service"`

	Partial    bool `json:"partial"`
	Unreadable int  `json:"unreadable_records"`
}

// Counts are [history.Counts].
type Counts struct {
	Successes      int `json:"successes"`
	Failures       int `json:"failures"`
	Refusals       int `json:"refusals"`
	DryRunRefusals int `json:"dry_run_refusals"`
	Pending        int `json:"pending"`
	Held           int `json:"held"`
	Inconclusive   int `json:"inconclusive"`
}

// A Span is a stretch of time.
type Span struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// An Hour is the one with the most failures and refusals.
type Hour struct {
	Since    time.Time `json:"since"`
	Failures int       `json:"failures"`
	Refusals int       `json:"refusals"`
}

// A Place is where something happened. A field is left out if it is the top level's, or if it
// is about them all.
type Place struct {
	Site  string `json:"site,omitempty"`
	Users string `json:"users,omitempty"`
	Guard string `json:"guard,omitempty"`
}

// GuardCounts are the attempts at one guard of one site.
type GuardCounts struct {
	Place
	Counts
}

// A Leader is a [history.Leader].
type Leader struct {
	Name      string `json:"name"`
	Realm     string `json:"realm,omitempty"`
	Count     int    `json:"count"`
	KnownUser bool   `json:"known_user,omitempty"`
	Place
}

// A Section is a [history.Section].
type Section struct {
	Total   int     `json:"total"`
	LeftOut int     `json:"left_out"`
	Entries []Entry `json:"entries"`
}

// An Entry is a [history.Entry].
type Entry struct {
	Time time.Time          `json:"time"`
	Kind slowdoor.EventKind `json:"kind"`
	Place
	Signal  slowdoor.EventKind `json:"signal,omitempty"`
	Realm   string             `json:"realm,omitempty"`
	User    string             `json:"user,omitempty"`
	IP      string             `json:"ip,omitempty"`
	Source  string             `json:"source,omitempty"`
	Rule    string             `json:"rule,omitempty"`
	Seconds int64              `json:"seconds,omitempty"`
	Count   int                `json:"count,omitempty"`
	DryRun  bool               `json:"dry_run,omitempty"`
	Detail  string             `json:"detail,omitempty"`
	Replica string             `json:"replica,omitempty"`
	From    string             `json:"from,omitempty"`
}

// Make asks a recorder. Its errors are those of [history.Recorder.Report].
func Make(ctx context.Context, recorder *history.Recorder, q history.Query) (*Report, error) {
	h, err := recorder.Report(ctx, q)
	if err != nil {
		return nil, err
	}
	r := newReport(h)
	if length := h.Until.Sub(h.Since); h.Failures+h.Refusals == 0 || length < 2*time.Hour || length >= history.MaxSteps*time.Hour {
		return r, nil
	}
	// Whole hours are much quicker to read. The part before the first is what they leave over.
	q.Since, q.Step, q.Skip = h.Since.Add(time.Hour).Truncate(time.Hour), time.Hour, history.AllButCounts
	hours, err := recorder.Report(ctx, q)
	if err != nil || hours.Partial != h.Partial {
		return r, err
	}
	r.Worst = &Hour{r.Since, max(0, h.Failures-hours.Failures), max(0, h.Refusals-hours.Refusals)}
	for i, c := range hours.Series {
		if c.Failures+c.Refusals > r.Worst.Failures+r.Worst.Refusals {
			r.Worst = &Hour{q.Since.Add(time.Duration(i) * time.Hour).UTC(), c.Failures, c.Refusals}
		}
	}
	return r, nil
}

func newReport(h *history.Report) *Report {
	return &Report{
		Since: h.Since.UTC(), Until: h.Until.UTC(), Counts: Counts(h.Counts), Lists: Span{h.ListsSince.UTC(), h.ListsUntil.UTC()},
		ByGuard:    convert(h.Scopes, func(s history.ScopeCounts) GuardCounts { return GuardCounts{PlaceOf(s.Scope), Counts(s.Counts)} }),
		NotRunning: convert(h.Gaps, func(g history.Gap) Span { return Span{g.Since.UTC(), g.Until.UTC()} }),
		Sources:    convert(h.Sources, newLeader), Subnets: convert(h.Subnets, newLeader), Targets: convert(h.Targets, newLeader),
		Refused: convert(h.RefusedUsers, newLeader), Held: convert(h.HeldUsers, newLeader),
		Signals: newSection(h.Signals), Locks: newSection(h.Locks), Holds: newSection(h.Holds), Changes: newSection(h.Changes), Service: newSection(h.Services),
		Partial: h.Partial, Unreadable: h.Unreadable,
	}
}

// convert never returns nil, which JSON would show as null.
func convert[From, To any](items []From, f func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// PlaceOf converts a scope.
func PlaceOf(s history.Scope) Place {
	named := func(name string) string {
		if name == history.Any {
			return ""
		}
		return name
	}
	return Place{named(s.Site), named(s.Users), named(s.Guard)}
}

// Where names a place, without what is the default.
func (p Place) Where() string {
	site := cmp.Or(p.Site, p.Users)
	switch {
	case p.Guard == "" || p.Guard == "login":
		return site
	case site == "":
		return "guard " + p.Guard
	}
	return site + ", guard " + p.Guard
}

func newLeader(l history.Leader) Leader {
	return Leader{l.Name, l.Realm, l.Count, l.KnownUser, PlaceOf(l.Scope)}
}

func newSection(s history.Section) Section {
	return Section{s.Total, s.LeftOut, convert(s.Entries, NewEntry)}
}

// NewEntry converts an entry.
func NewEntry(e history.Entry) Entry {
	out := Entry{
		Time: e.Time.UTC(), Kind: e.Kind, Place: PlaceOf(e.Scope), Signal: e.Signal, Realm: e.Realm, User: e.User, Source: e.Source,
		Rule: e.Rule, Seconds: int64(e.Wait / time.Second), Count: e.Count, DryRun: e.DryRun, Detail: e.Detail, Replica: e.Replica, From: e.From,
	}
	if e.IP.IsValid() {
		out.IP = e.IP.String()
	}
	return out
}
