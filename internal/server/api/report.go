package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/report"
)

func (a *API) report(w http.ResponseWriter, r *http.Request) error {
	q, err := a.reportQuery(r.URL.Query())
	if err != nil {
		return err
	}
	told, err := report.Make(r.Context(), a.app.History(), q)
	switch {
	case errors.Is(err, history.ErrOff):
		return notFound(report.IsOff)
	case errors.Is(err, history.ErrQuery):
		return badRequest(report.WhyNot(err))
	case err != nil:
		return err
	}
	return ok(w, told)
}

func (a *API) reportQuery(params url.Values) (q history.Query, err error) {
	now := a.app.Now()
	parse := func(name string, otherwise time.Time) time.Time {
		if params.Get(name) == "" {
			return otherwise
		}
		t, bad := report.ParseTime(params.Get(name), now)
		if bad != nil {
			err = badRequest("The parameter " + name + " is not a time: " + report.TimeHint + ".")
		}
		return t
	}
	q.Until = parse("until", time.Time{})
	if q.Since = parse("since", cmp.Or(q.Until, now).Add(-24*time.Hour)); err != nil {
		return q, err
	}
	if q.Limit, err = strconv.Atoi(cmp.Or(params.Get("limit"), "10")); err != nil || q.Limit < 1 || q.Limit > history.MaxLimit {
		return q, badRequest(fmt.Sprintf("The parameter limit must be a whole number from 1 to %d.", history.MaxLimit))
	}
	scope, err := a.app.Current().HistoryScope(params.Get("site"), params.Get("guard"))
	q.Scope = &scope
	return q, err
}

// appsChanges are the routes by which an app, too, can make a change that the journal tells.
var appsChanges = []string{"forget", "revoke", "unlock-links"}

// beginChange has the journal say where a request's changes came from, until end is called.
func (a *API) beginChange(r *http.Request, needs role) (end func()) {
	if r.Method == http.MethodGet || needs != admin && !slices.Contains(appsChanges, strings.TrimPrefix(r.URL.Path, "/api/v0/")) {
		return func() {}
	}
	return a.app.BeginChange(a.origin(r))
}

func (a *API) origin(r *http.Request) string {
	if a.isFromAdmin(r) {
		return a.app.Origin("the admin API", r)
	}
	return a.app.Origin("an app", r)
}

// isFromAdmin is for a request whose token has been accepted.
func (a *API) isFromAdmin(r *http.Request) bool {
	has, _ := a.tokens.check(r)
	return has == admin
}

// noteTrust puts an administrator's trust in the journal. An app's is an everyday second factor.
func (a *API) noteTrust(r *http.Request, g *app.Guard, login slowdoor.Login) {
	if a.isFromAdmin(r) {
		g.NoteChange(slowdoor.EventTrusted, login, a.origin(r))
	}
}
