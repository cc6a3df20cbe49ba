package dashboard

import (
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// attemptLists are an account's recent attempts under all its names, newest first.
type attemptLists struct {
	Own, Strangers []attemptRow
	Problem        string // why some or all of them are missing
}

type attemptRow struct {
	app.Attempt
	Result         outcome
	When           moment
	Where, As      name // As is set for a spelling other than the page's
	InLane, ByRule term
	Detail, At     string
}

func (p *accountPage) addAttempts() {
	if p.app.History().Keep() == history.Off {
		p.Attempts.Problem = historyIsOff
	}
	for _, a := range p.standing.Attempts {
		if a.Own {
			p.Attempts.Own = append(p.Attempts.Own, p.attemptRow(a))
		} else {
			p.Attempts.Strangers = append(p.Attempts.Strangers, p.attemptRow(a))
		}
	}
}

// unwrittenAttempts stands in for the standing's attempts while the store is down.
func (p *accountPage) unwrittenAttempts() (all []app.Attempt) {
	attempts, _ := p.guard.RecentAttempts(p.r.Context(), slowdoor.Login{Realm: p.Asked.Realm, User: p.Asked.User}) // they come with the outage's error
	for _, a := range attempts {
		all = append(all, app.Attempt{Guard: p.GuardName, Attempt: a})
	}
	return all
}

// nameLike returns the account's name that an attempt was made on. Its own spelling may be
// hidden or cut short.
func (p *accountPage) nameLike(a attemptRow) string {
	names := p.standing.Names
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return p.guardNamed(a.Guard).Names.SameBudget(name, a.Spelling) }))]
}

func (p *accountPage) attemptRow(a app.Attempt) attemptRow {
	row := attemptRow{Attempt: a, Result: outcome(a.Outcome), When: p.moment(a.Time), InLane: laneTerm(a.Lane), At: p.unlessMain(a.Guard)}
	switch {
	case a.Rule != "":
		row.ByRule = ruleTerm(p.guardNamed(a.Guard), a.Rule)
	case a.Repeat:
		row.Detail = "same wrong secret"
	default:
		row.Detail = string(a.Reason)
	}
	if a.DryRun {
		row.Result = wouldRefuse
	}
	if a.Spelling != p.Who.User && !strings.HasSuffix(a.Spelling, history.Ellipsis) && !ident.IsHidden(a.Spelling) {
		row.As = name{Text: a.Spelling, Link: p.userName(p.Who.Realm, a.Spelling).Link}
	}
	if a.IP.IsValid() {
		row.Where = p.searchName(a.IP.String())
	}
	return row
}
