package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/gate"
)

const topLevel = "Top level"

// at returns the visit as if it were for another site and guard, to make links to those.
func (v *visit) at(site, guard string) *visit {
	other := *v
	other.SiteName, other.GuardName = site, guard
	return &other
}

// shownSites returns the sites to choose from, or nil if there is only the top level.
// The built-in one for PAM is left out until it has had a login.
func (v *visit) shownSites() []*app.Site {
	sites := slices.DeleteFunc(slices.Clone(v.state.Sites), func(s *app.Site) bool {
		_, isActive := v.activities.Load(activityKey(s.Guards[gate.DefaultGuard]))
		return s.IsBuiltIn && !isActive && s.Name != v.SiteName
	})
	if len(sites) == 1 {
		return nil
	}
	return sites
}

// A siteChoice is an option in the frame's list of sites.
type siteChoice struct{ Name, Text string }

func (v *visit) SiteChoices() (choices []siteChoice) {
	for _, s := range v.shownSites() {
		choices = append(choices, siteChoice{s.Name, cmp.Or(s.Name, topLevel)})
	}
	return choices
}

// A siteRow is what a site's users have done in the chart's span, at all its guards.
type siteRow struct {
	Who                        name
	Where, Users               string
	Succeeded, Failed, Refused int
}

// siteRows returns the busiest sites, by failures and refusals.
func (v *visit) siteRows(span int, now int64) (rows []siteRow) {
	for _, s := range v.shownSites() {
		row := siteRow{Who: name{Text: cmp.Or(s.Name, topLevel), Link: v.at(s.Name, gate.DefaultGuard).Link("overview", "span", v.params.Get("span"))}}
		row.Where = strings.Join(s.Hosts[:min(len(s.Hosts), 1)], "") + s.Path
		if s.Users != s.Name {
			row.Users = cmp.Or(s.Users, "default")
		}
		for _, guard := range s.Guards {
			if a, ok := v.activities.Load(activityKey(guard)); ok {
				series := withLock(a.(*activity), func() series { return a.(*activity).series[span] })
				row.add(series.totals(spans[span], now))
			}
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b siteRow) int { return cmp.Compare(b.Failed+b.Refused, a.Failed+a.Refused) })
	return rows[:min(len(rows), maxSiteRows)]
}

const maxSiteRows = 20

func (r *siteRow) add(totals [outcomeCount]int) {
	r.Succeeded, r.Failed, r.Refused = r.Succeeded+totals[succeeded], r.Failed+totals[failed], r.Refused+totals[refused]
}
