package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// Account returns all that the server knows of s. With otherSites it also looks for a
// refused user of that name at those.
func (c *Client) Account(ctx context.Context, s Subject, otherSites bool) (api.Account, error) {
	query := s.query()
	query.Set("other_sites", strconv.FormatBool(otherSites))
	return call[api.Account](ctx, c, http.MethodGet, "account", query, nil)
}

// A Why is what one guard would say to a login now, the entries behind that, and the whole account.
type Why struct {
	api.Decision
	Entries         []api.Entry `json:"entries"`
	Blocks          []api.Block `json:"blocks"`
	LockedElsewhere []string    `json:"locked_at_other_guards"`
	LockedAtSites   []string    `json:"locked_at_sites,omitempty"`
	Account         api.Account `json:"account"`

	check api.Check
}

// NewWhy looks at an account from one guard. If that refuses any of its names, the decision is that refusal.
func NewWhy(account api.Account, guard string) Why {
	y := Why{Account: account, Blocks: account.Blocks, Entries: []api.Entry{}, LockedElsewhere: RefusingGuards(account, guard)}
	y.check = api.Check{Guard: guard, Decision: api.Decision{Allowed: true}} // if no rule there counts by what was given
	if i := slices.IndexFunc(account.Checks, func(c api.Check) bool { return c.Guard == guard }); i >= 0 {
		y.check = account.Checks[i]
	}
	y.Decision = y.check.Decision
	for _, e := range account.Entries {
		if e.Guard == guard {
			y.Entries = append(y.Entries, e.Entry)
		}
	}
	for _, other := range account.Others {
		if other.RefusedAt != "" && other.Realm == account.Realm {
			y.LockedAtSites = append(y.LockedAtSites, other.Site)
		}
	}
	return y
}

// RefusingGuards returns the guards but one at which a rule refuses an account.
func RefusingGuards(account api.Account, but string) []string {
	guards := []string{}
	for _, c := range account.Checks {
		if c.Guard != but && c.Rule != "" && !slices.Contains(guards, c.Guard) {
			guards = append(guards, c.Guard)
		}
	}
	return guards
}

// TroubledGuard returns the guard that keeps an account out. The usual one comes first, and is
// also the answer if none does.
func TroubledGuard(account api.Account, usual string) string {
	if len(account.Checks) > 0 && !account.Checks[0].Allowed {
		return account.Checks[0].Guard
	}
	var locking []string
	for _, e := range account.Entries {
		if keepsOut(e.Entry) {
			locking = append(locking, e.Guard)
		}
	}
	if slices.Contains(locking, usual) {
		return usual
	}
	return cmp.Or(append(locking, usual)...)
}

// keepsOut reports whether an entry refuses a right password.
func keepsOut(e api.Entry) bool { return e.Locked && !e.DryRun && e.Scope != slowdoor.RuleRepeat }
