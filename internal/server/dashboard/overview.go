package dashboard

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

type overview struct {
	*visit
	Chart            chart
	Spans            []span
	Sites            []siteRow
	Sources, Targets []leader
	Locks            lockTable
	Store            string
	StoreFailures    int

	Signals        []signal
	SignalsProblem string
}

type leader struct {
	Who         name
	Count, Most int
}

type signal struct {
	Title, Site, Guard, Evidence string
	About                        []name
	Ends                         moment
}

func (v *visit) overview() any {
	a, now := v.activity(v.guard), v.app.Now().Unix()
	chosen := max(0, slices.IndexFunc(spans[:], func(s span) bool { return s.Name == v.params.Get("span") }))
	series := withLock(a, func() series { return a.series[chosen] })
	o := overview{
		visit: v, Chart: series.chart(spans[chosen], now), Spans: spans[:],
		Store: v.state.Config.Store.Name, StoreFailures: int(v.Health().Failures),
	}
	o.Sources = leaders(withLock(a, func() []ranked[ident.AddressKey] { return a.sources.leaders(now) }), func(key ident.AddressKey) name {
		return v.searchName(v.guard.Addresses.Format(key))
	})
	o.Targets = leaders(withLock(a, func() []ranked[target] { return a.targets.leaders(now) }), v.targetName)
	o.Locks = v.totals(v.listings.list(v.guard.Guard, allLocks, v.isRefresh()))
	o.Sites = v.siteRows(chosen, now)
	o.addSignals()
	return o
}

func leaders[K any](ranks []ranked[K], who func(K) name) (rows []leader) {
	for _, r := range ranks {
		rows = append(rows, leader{who(r.key), r.count, ranks[0].count})
	}
	return rows
}

func (v *visit) targetName(t target) name {
	n := v.userName(t.realm.String(), t.user.String())
	if t.user.clipped || t.realm.clipped {
		n.Text, n.Link = n.Text+"…", ""
	}
	return n
}

// signalOrder has the most urgent first.
var signalOrder = []slowdoor.EventKind{slowdoor.EventSuspiciousSuccess, slowdoor.EventStuffingDetected, slowdoor.EventAccountAttacked, slowdoor.EventSprayDetected}

var signalTitles = map[slowdoor.EventKind]string{
	slowdoor.EventSuspiciousSuccess: "Suspicious success",
	slowdoor.EventStuffingDetected:  "Credential stuffing",
	slowdoor.EventAccountAttacked:   "Account attacked",
	slowdoor.EventSprayDetected:     "Password spraying",
}

// addSignals lists the active signals of every guard of every site, so that an attack shows
// whichever is selected.
func (o *overview) addSignals() {
	var events []slowdoor.Event
	for _, guard := range o.state.AllGuards() {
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
		s := signal{Title: signalTitles[e.Kind], Site: site.Name, Evidence: e.Evidence, Ends: o.after(e.Wait)}
		if len(site.Guards) > 1 {
			s.Guard = e.Guard
		}
		if e.User != "" {
			s.About = append(s.About, at.labelName(e.User))
		}
		if e.IP.IsValid() {
			s.About = append(s.About, at.searchName(e.IP.String()))
		}
		if _, err := netip.ParsePrefix(e.Source); err == nil {
			s.About = append(s.About, at.searchName(e.Source))
		} else if e.Source != "" {
			s.About = append(s.About, name{Text: e.Source})
		}
		o.Signals = append(o.Signals, s)
	}
}
