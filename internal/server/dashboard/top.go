package dashboard

import (
	"cmp"
	"strings"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

// A ranking is one of the lists of a report.
type ranking struct {
	ID, Title, Footnote string
	Leaders             []leader
	Most                int
}

type leader struct {
	Who   name
	Count int
	Note  string
}

// topRankings returns the lists of sources, subnets and targets. Without a report they are empty.
func (v *visit) topRankings(r *history.Report, scope history.Scope) []ranking {
	r = cmp.Or(r, &history.Report{})
	footnote := v.footnote(r, "Failures and refusals")
	return []ranking{
		v.ranking("sources", "Top sources", footnote, r.Sources, scope, addressName),
		v.ranking("subnets", "Top subnets", footnote, r.Subnets, scope, addressName),
		v.ranking("targets", "Top targets", footnote, r.Targets, scope, keptName),
	}
}

// userRankings returns the lists of who was refused, and who was held.
func (v *visit) userRankings(r *history.Report, scope history.Scope) []ranking {
	r = cmp.Or(r, &history.Report{})
	return []ranking{
		v.ranking("refused-users", "Who was refused", v.footnote(r, "Refusals, whoever made the attempt,"), r.RefusedUsers, scope, keptName),
		v.ranking("held-users", "Who was held", v.footnote(r, "Right passwords that waited for the owner to confirm,"), r.HeldUsers, scope, keptName),
	}
}

func (v *visit) footnote(r *history.Report, what string) string {
	if r.ListsSince.IsZero() {
		return ""
	}
	return what + " " + v.period(r.ListsSince, r.ListsUntil) + "."
}

func (v *visit) ranking(id, title, footnote string, leaders []history.Leader, scope history.Scope, who func(v *visit, realm, text string) name) ranking {
	list := ranking{ID: id, Title: title, Footnote: footnote}
	for _, l := range leaders {
		var notes []string
		if l.KnownUser {
			notes = append(notes, "has logged in")
		}
		if where := report.PlaceOf(l.Scope).Where(); where != "" && scope == history.Everything {
			notes = append(notes, where)
		}
		list.Leaders = append(list.Leaders, leader{who(v.about(l.Scope), l.Realm, l.Name), l.Count, strings.Join(notes, ", ")})
		list.Most = max(list.Most, l.Count)
	}
	return list
}

// about returns the visit as if it were for a part of the history, to make links to that.
func (v *visit) about(scope history.Scope) *visit {
	site := v.state.SiteOf(scope)
	if site == nil || scope.Site == history.Any && site.Users == v.guard.Site.Users {
		site = v.guard.Site
	}
	if site.Guards[scope.Guard] == nil {
		return v.at(site.Name, mainGuard)
	}
	return v.at(site.Name, scope.Guard)
}

// addressName links an address or a network from the history.
func addressName(v *visit, _, address string) name { return v.searchName(address) }

// keptName links a user's name from the history, unless only its start has been kept.
func keptName(v *visit, realm, user string) name {
	n := v.userName(realm, user)
	if strings.HasSuffix(user, history.Ellipsis) || strings.HasSuffix(realm, history.Ellipsis) {
		return name{Text: n.Text}
	}
	return n
}
