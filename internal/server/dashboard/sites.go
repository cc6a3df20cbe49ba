package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
)

const topLevel = "Top level"

// mainGuard in place of a name stands for a site's main guard.
const mainGuard = ""

// at returns the visit as if it were for another site and guard, to make links to those.
func (v *visit) at(site, guard string) *visit {
	other := *v
	other.SiteName, other.GuardName = site, guard
	return &other
}

// shownSites returns the sites to choose from, or nil if there is only the top level.
// The built-in one for PAM is left out unless it has had a login, or history cannot tell.
func (v *visit) shownSites() []*app.Site {
	sites := slices.DeleteFunc(slices.Clone(v.state.Sites), func(s *app.Site) bool {
		return s.IsBuiltIn && s.Name != v.SiteName && !v.mayHaveHadLogins(s)
	})
	if len(sites) == 1 {
		return nil
	}
	return sites
}

func (v *visit) mayHaveHadLogins(s *app.Site) bool {
	r, _ := v.report(history.Query{Scope: new(s.MainGuard().HistoryScope()), Skip: history.AllButCounts})
	return r == nil || len(r.Scopes) > 0
}

// A siteChoice is an option in the frame's list of sites.
type siteChoice struct{ Name, Text string }

func (v *visit) SiteChoices() (choices []siteChoice) {
	for _, s := range v.shownSites() {
		choices = append(choices, siteChoice{s.Name, cmp.Or(s.Name, topLevel)})
	}
	return choices
}

// A siteRow is a site's attempts in the chart's span, at all its guards.
type siteRow struct {
	Who                        name
	Where, Users               string
	Succeeded, Failed, Refused int
}

const maxSiteRows = 20

// siteRows returns the busiest sites since a time, by failures and refusals.
func (v *visit) siteRows(since time.Time) (rows []siteRow) {
	sites := v.shownSites()
	if sites == nil {
		return nil
	}
	r, _ := v.report(history.Query{Since: since, Scope: &history.Everything, Skip: history.AllButCounts})
	if r == nil {
		return nil
	}
	for _, s := range sites {
		row := siteRow{Who: name{Text: cmp.Or(s.Name, topLevel), Link: v.at(s.Name, mainGuard).Link("overview", "span", v.params.Get("span"))}}
		row.Where = strings.Join(s.Hosts[:min(len(s.Hosts), 1)], "") + s.Path
		if s.Users != s.Name {
			row.Users = cmp.Or(s.Users, "default")
		}
		for _, c := range r.Scopes {
			if s.Has(c.Scope) {
				row.Succeeded, row.Failed, row.Refused = row.Succeeded+c.Successes, row.Failed+c.Failures, row.Refused+c.Refusals
			}
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b siteRow) int { return cmp.Compare(b.Failed+b.Refused, a.Failed+a.Refused) })
	return rows[:min(len(rows), maxSiteRows)]
}
