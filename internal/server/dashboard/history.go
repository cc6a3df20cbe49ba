package dashboard

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

// How many rows each list and each section of the journal has, and how many on request.
const historyRows, moreHistoryRows = 10, 200

type historyPage struct {
	*visit
	Span         span   // zero for a span that was typed in
	Since, Until string // as typed
	Everything   bool   // all sites and guards, and not the chosen one
	CanWiden     bool
	IsLong       bool // it has more rows

	Chart      *chart
	Unknown    string // why there is no chart
	Top, Users []ranking
	Sections   []section
}

// A section is one topic of the journal.
type section struct {
	ID, Title string
	Rows      []journalRow
	Footnote  string
	HasMore   bool // the journal has entries that are not shown
}

type journalRow struct {
	When          moment
	Clock         string
	Title         string
	About         []name
	Details, Site string
}

func (v *visit) history() any {
	p := historyPage{visit: v, Since: strings.TrimSpace(v.params.Get("since")), Until: strings.TrimSpace(v.params.Get("until")), Everything: v.params.Get("all") != ""}
	p.CanWiden = len(v.shownSites()) > 0 || len(v.guard.Site.Guards) > 1
	scope := v.guard.HistoryScope()
	if p.Everything {
		scope = history.Everything
	}

	var r *history.Report
	q, err := p.query(scope)
	if q.Limit, p.IsLong = historyRows, v.params.Get("rows") != ""; p.IsLong {
		q.Limit = moreHistoryRows
	}
	if err != nil {
		p.Unknown = err.Error() + ": " + report.TimeHint + "."
	} else if r, p.Unknown = v.report(q); r != nil {
		p.Chart = v.chart(r, q.Step)
	}
	if r == nil {
		return p
	}
	p.Top, p.Users = v.topRankings(r, scope), v.userRankings(r, scope)
	p.Sections = []section{
		p.section("past-signals", "Signals and waves", r.Signals),
		p.section("changes", "What administrators did", r.Changes),
		p.section("past-locks", "Locks", r.Locks),
		p.section("holds", "Held logins", r.Holds),
		p.section("service", "Starts, stops and outages", r.Services),
	}
	return p
}

// query reads the span that was typed in, or else chosen.
func (p *historyPage) query(scope history.Scope) (q history.Query, err error) {
	now := p.app.Now()
	if p.Since == "" && p.Until == "" {
		var isChosen bool
		if p.Span, isChosen = p.chosenSpan(); !isChosen {
			p.Span = oneDay
		}
		return p.Span.query(now, scope), nil
	}
	q = history.Query{Scope: &scope}
	if p.Until != "" {
		if q.Until, err = report.ParseTime(p.Until, now); err != nil {
			return q, err
		}
	}
	end := cmp.Or(q.Until, now)
	if q.Since = end.Add(-day); p.Since != "" {
		q.Since, err = report.ParseTime(p.Since, now)
	}
	q.Step = stepFor(min(end.Sub(q.Since), now.Sub(q.Since), p.state.Config.History))
	return q, err
}

// SpanLink keeps the page's scope, and ScopeLink its span.
func (p historyPage) SpanLink(name string) string {
	return p.Link("history", "span", name, "all", p.params.Get("all"))
}

func (p historyPage) ScopeLink(all string) string {
	return p.Link("history", "span", p.params.Get("span"), "since", p.Since, "until", p.Until, "all", all)
}

// LongLink is the same page with more rows.
func (p historyPage) LongLink() string {
	return p.Link("history", "span", p.params.Get("span"), "since", p.Since, "until", p.Until, "all", p.params.Get("all"), "rows", "more")
}

func (p *historyPage) section(id, title string, s history.Section) section {
	out := section{ID: id, Title: title, Footnote: report.Omitted(len(s.Entries), s.Total, s.LeftOut), HasMore: len(s.Entries) < s.Total-s.LeftOut}
	for _, e := range s.Entries {
		out.Rows = append(out.Rows, p.journalRow(e, p.Everything))
	}
	return out
}

func (v *visit) journalRow(e history.Entry, withSite bool) journalRow {
	words, at := report.NewEntry(e), v.about(e.Scope)
	row := journalRow{When: v.moment(e.Time), Clock: v.clock(e.Time), Title: words.Title(), Details: words.Details()}
	if withSite {
		row.Site = words.Where()
	}
	switch {
	case e.User == "":
	case e.Signal != "" || e.Rule != "" && e.Wait == 0: // signals and single releases name a user as entries do
		row.About = append(row.About, at.labelName(e.User))
	default:
		row.About = append(row.About, keptName(at, e.Realm, e.User))
	}
	row.About = append(row.About, at.sourceNames(e.IP, e.Source)...)
	return row
}

// sourceNames returns an event's address, and its subnet, device or key.
func (v *visit) sourceNames(ip netip.Addr, source string) (names []name) {
	if ip.IsValid() {
		names = append(names, addressName(v, "", ip.String()))
	}
	_, notAddress := netip.ParseAddr(source)
	if _, notNetwork := netip.ParsePrefix(source); notAddress == nil || notNetwork == nil {
		return append(names, addressName(v, "", source))
	} else if source != "" {
		return append(names, name{Text: source})
	}
	return names
}
