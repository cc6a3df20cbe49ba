package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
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
	case a.app.LacksHistory():
		return notFound("This program keeps no history.")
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

// withOrigin returns a request whose changes the journal puts down to its sender.
func (a *API) withOrigin(r *http.Request) *http.Request {
	if a.isFromAdmin(r) {
		return a.app.WithOrigin(r, "the admin API")
	}
	return a.app.WithOrigin(r, "an app")
}

// journaled is for a change that an app may make too. The admin's routes do not need it.
func (a *API) journaled(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error { return h(w, a.withOrigin(r)) }
}

// isFromAdmin is for a request whose token has been accepted.
func (a *API) isFromAdmin(r *http.Request) bool {
	if a.app.IsEmbedded() {
		return true
	}
	has, _ := a.tokens.check(r)
	return has == admin
}

// noteTrust puts an administrator's trust in the journal. An app's is an everyday second factor.
func (a *API) noteTrust(r *http.Request, g *app.Guard, login slowdoor.Login) {
	if a.isFromAdmin(r) {
		g.NoteChange(a.withOrigin(r).Context(), slowdoor.EventTrusted, login)
	}
}
