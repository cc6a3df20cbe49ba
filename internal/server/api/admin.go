package api

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/config/summary"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	defaultPageSize = 500
	maxPageSize     = 10_000
)

// Guards is the list of a site's guards.
type Guards struct {
	Guards []string `json:"guards"`
}

func (a *API) listGuards(w http.ResponseWriter, r *http.Request) error {
	site, err := a.app.Current().Site(r.URL.Query().Get("site"))
	if err != nil {
		return err
	}
	return ok(w, Guards{site.GuardNames()})
}

// Sites is the list of the sites. The first is the top level's, whose name is empty.
type Sites struct {
	Sites []Site `json:"sites"`
}

// A Site is where one is, and whose logins it counts.
type Site struct {
	Name    string   `json:"name"`
	Users   string   `json:"users"`
	Hosts   []string `json:"hosts,omitempty"`
	Path    string   `json:"path,omitempty"`
	App     string   `json:"app,omitempty"`
	Proxied bool     `json:"proxied"`
	Guards  []string `json:"guards"`
}

func (a *API) listSites(w http.ResponseWriter, _ *http.Request) error {
	var out Sites
	for _, s := range a.app.Current().Sites {
		out.Sites = append(out.Sites, Site{s.Name, cmp.Or(s.Users, config.DefaultUsers), s.Hosts, s.Path, s.App, s.Upstream != nil, s.GuardNames()})
	}
	return ok(w, out)
}

// A Listing is a page of a guard's entries.
type Listing struct {
	Config          summary.Guard `json:"config"`
	TrackedEntries  int           `json:"tracked_entries"`
	LockedEntries   int           `json:"locked_entries"`
	Estimated       bool          `json:"estimated,omitempty"` // the totals come from a sample
	ReturnedEntries int           `json:"returned_entries"`
	NextCursor      *string       `json:"next_cursor"`
	Entries         []Entry       `json:"entries"`
}

// An Entry is a [slowdoor.Entry] in JSON.
type Entry struct {
	ID                string `json:"id"`
	Scope             string `json:"scope"`
	Identifier        string `json:"identifier"`
	Attempts          int    `json:"attempts"`
	InFlight          int    `json:"in_flight"`
	Locked            bool   `json:"locked"`
	LockedForSeconds  int64  `json:"locked_for_seconds"`
	LockoutLevel      int    `json:"lockout_level"`
	DemotedForSeconds int64  `json:"demoted_for_seconds,omitempty"`
	DryRun            bool   `json:"dry_run,omitempty"`
}

func newEntry(e slowdoor.Entry) Entry {
	out := Entry{
		ID: e.ID, Scope: e.Rule, Identifier: e.Identifier, Attempts: e.Failures, InFlight: e.InFlight,
		Locked: e.Locked, LockoutLevel: e.Level, DryRun: e.DryRun,
	}
	if e.Demoted {
		out.DemotedForSeconds = web.Seconds(e.Wait)
	} else {
		out.LockedForSeconds = web.Seconds(e.Wait)
	}
	return out
}

func (a *API) list(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	g, err := a.guardIn(params)
	if err != nil {
		return err
	}
	query, err := parseQuery(params, g.Settings.Policy)
	if err != nil {
		return err
	}
	page, err := g.Entries(r.Context(), query)
	if errors.Is(err, slowdoor.ErrNotFound) {
		return badRequest("The cursor must be the next_cursor of an earlier page.")
	}
	if err != nil {
		return err
	}

	out := Listing{
		Config:          summary.NewGuard(g.Settings, g.Settings.Policy, a.app.Current().Config.Store.Kind),
		TrackedEntries:  page.Tracked,
		LockedEntries:   page.Locked,
		Estimated:       page.Estimated,
		ReturnedEntries: len(page.Entries),
		Entries:         []Entry{},
	}
	if page.Next != "" {
		out.NextCursor = &page.Next
	}
	for _, e := range page.Entries {
		out.Entries = append(out.Entries, newEntry(e))
	}
	return ok(w, out)
}

func parseQuery(params url.Values, policy *slowdoor.Policy) (slowdoor.Query, error) {
	include := cmp.Or(params.Get("include"), "locked")
	limit, err := strconv.Atoi(cmp.Or(params.Get("limit"), strconv.Itoa(defaultPageSize)))
	q := slowdoor.Query{
		All: include == "all", Rule: params.Get("scope"), Search: params.Get("q"),
		Limit: min(limit, maxPageSize), Cursor: params.Get("cursor"),
		Realm: params.Get("realm"), User: params.Get("user"),
	}
	switch {
	case include != "locked" && include != "all":
		return q, badRequest("The parameter include must be locked or all.")
	case err != nil || limit < 1:
		return q, badRequest("The parameter limit must be a whole number, 1 or more.")
	case q.Rule != "" && q.Rule != slowdoor.RuleRepeat && policy.Rule(q.Rule) == nil:
		return q, badRequest("The parameter scope must name one of the guard's rules.")
	}
	q.IP, err = optionalIP(params)
	return q, err
}

// loginIn returns the guard and the login that a query names.
func (a *API) loginIn(params url.Values) (*app.Guard, slowdoor.Login, error) {
	g, err := a.guardIn(params)
	if err != nil {
		return nil, slowdoor.Login{}, err
	}
	ip, err := optionalIP(params)
	return g, slowdoor.Login{Realm: params.Get("realm"), User: params.Get("user"), IP: ip}, err
}

func optionalIP(params url.Values) (netip.Addr, error) {
	ip, err := clientip.Parse(params.Get("ip"))
	if err != nil && params.Get("ip") != "" {
		return ip, badRequest("The parameter ip is not an IP address.")
	}
	return ip, nil
}

// Cleared is the answer to a release.
type Cleared struct {
	Cleared   int      `json:"cleared"`
	Unblocked int      `json:"unblocked,omitempty"`
	Names     []string `json:"names,omitempty"` // those of the user's account, if it has several
}

func (a *API) clear(w http.ResponseWriter, r *http.Request) error {
	g, err := a.guardIn(r.URL.Query())
	if err != nil {
		return err
	}
	n, err := g.ReleaseAll(r.Context())
	if err != nil {
		return err
	}
	return ok(w, Cleared{Cleared: n})
}

func (a *API) releaseEntry(w http.ResponseWriter, r *http.Request) error {
	g, err := a.guardIn(r.URL.Query())
	if err != nil {
		return err
	}
	err = g.ReleaseEntry(r.Context(), r.PathValue("id"))
	if errors.Is(err, slowdoor.ErrNotFound) {
		return notFound("There is no such entry.")
	}
	if err != nil {
		return err
	}
	return ok(w, struct {
		Released bool `json:"released"`
	}{true})
}

func release(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	done, err := g.Release(r.Context(), login)
	if err != nil {
		return err
	}
	out := Cleared{Cleared: done.Entries, Unblocked: done.Blocks}
	if len(done.Names) > 1 {
		out.Names = done.Names
	}
	return ok(w, out)
}
