package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

// overviewRows is how many rows each of the overview's lists has.
const overviewRows = 8

type overview struct {
	*visit
	Locks         lockTotals
	Store         string
	StoreFailures int

	Day     *history.Report // the last 24 hours, whatever the chart's span
	Span    span
	Chart   *chart
	Unknown string // why there is no chart
	Sites   []siteRow
	Top     []ranking

	Detects        bool // some guard has signals turned on
	Signals        []signal
	SignalsProblem string
	PastSignals    []journalRow
	PastWords      string // for how long back those are
}

type signal struct {
	Title, Site, Guard, Evidence string
	About                        []name
	Ends                         moment
}

func (v *visit) overview() any {
	o := overview{visit: v, Store: v.state.Config.Store.Name, StoreFailures: int(v.Health().Failures)}
	o.Locks = v.lockTotals()
	o.addHistory()
	o.addPastSignals(o.addSignals())
	return o
}

func (o *overview) addHistory() {
	now, scope := o.app.Now(), o.guard.HistoryScope()
	o.Day, o.Unknown = o.report(history.Query{Since: now.Add(-day), Step: time.Minute, Scope: &scope, Skip: history.AllButCounts})
	var isChosen bool
	if o.Span, isChosen = o.chosenSpan(); o.Day == nil {
		return
	} else if !isChosen {
		o.Span = telling(o.Day)
	}

	q := o.Span.query(now, scope)
	q.Limit, q.Skip = overviewRows, history.SignalEntries|history.OtherEntries
	var r *history.Report
	if r, o.Unknown = o.report(q); r != nil {
		o.Chart = o.chart(r, q.Step)
	}
	o.Top, o.Sites = o.topRankings(r, scope), o.siteRows(q.Since)
}

// telling returns the shortest span that has most of the day's failures and refusals, so that
// the page opens on an attack whether that is under way or was in the night.
func telling(byMinute *history.Report) span {
	for _, s := range []span{fiveMinutes, oneHour} {
		// The span begins at a step of its own, so it may lack part of its first minute.
		minutes, recent := int(s.length/time.Minute)-1, 0
		for _, c := range byMinute.Series[max(0, len(byMinute.Series)-minutes):] {
			recent += c.Failures + c.Refusals
		}
		if 2*recent >= byMinute.Failures+byMinute.Refusals {
			return s
		}
	}
	return oneDay
}

// signalOrder has the most urgent first.
var signalOrder = []slowdoor.EventKind{slowdoor.EventSuspiciousSuccess, slowdoor.EventStuffingDetected, slowdoor.EventAccountAttacked, slowdoor.EventSprayDetected}

// addSignals lists the active signals of every guard of every site, so that an attack shows
// whichever is selected.
func (o *overview) addSignals() (events []slowdoor.Event) {
	for _, guard := range o.state.AllGuards() {
		o.Detects = o.Detects || guard.Settings.Signals != nil
		active, err := guard.ActiveSignals(o.r.Context())
		if err != nil {
			o.SignalsProblem = o.explain(err)
			break
		}
		events = append(events, active...)
	}
	slices.SortStableFunc(events, func(a, b slowdoor.Event) int {
		return cmp.Compare(slices.Index(signalOrder, a.Kind), slices.Index(signalOrder, b.Kind))
	})
	for _, e := range events {
		site := o.state.GuardOf(&e).Site
		at := o.at(site.Name, e.Guard)
		s := signal{Title: report.KindTitle(e.Kind), Site: site.Name, Evidence: e.Evidence, Ends: o.after(e.Wait)}
		if len(site.Guards) > 1 {
			s.Guard = e.Guard
		}
		if e.User != "" {
			s.About = append(s.About, at.labelName(e.User))
		}
		s.About = append(s.About, at.sourceNames(e.IP, e.Source)...)
		o.Signals = append(o.Signals, s)
	}
	return events
}

// addPastSignals lists the starts of the signals that are not active, of the last day at least.
func (o *overview) addPastSignals(active []slowdoor.Event) {
	back := oneDay
	if o.Span.length > day {
		back = o.Span
	}
	r, _ := o.report(history.Query{Since: o.app.Now().Add(-back.length), Scope: &history.Everything, Limit: 10 * overviewRows, Skip: history.Lists | history.OtherEntries})
	if r == nil || r.Partial {
		return
	}
	o.PastWords = back.Words
	past := slices.DeleteFunc(slices.Clone(r.Signals.Entries), func(e history.Entry) bool {
		return e.Kind == slowdoor.EventSignalEnded || slices.ContainsFunc(active, func(a slowdoor.Event) bool {
			return a.Kind == e.Kind && a.Users == e.Users && a.Guard == e.Guard && a.User == e.User && a.IP == e.IP && a.Source == e.Source
		})
	})
	slices.SortStableFunc(past, func(a, b history.Entry) int {
		return cmp.Compare(slices.Index(signalOrder, a.Kind), slices.Index(signalOrder, b.Kind))
	})
	for _, e := range past[:min(len(past), overviewRows)] {
		o.PastSignals = append(o.PastSignals, o.journalRow(e, true))
	}
}
