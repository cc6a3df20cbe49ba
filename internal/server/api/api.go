// Package api serves the decision API, the admin API, forward auth, Dovecot's
// and PAM's questions, the metrics and the health checks.
package api

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
)

// An API is the handler for api_listen.
type API struct {
	*serverMetrics
	app *app.App
	mux *http.ServeMux

	tokens               *tokens // nil in an embedded app
	dovecotKeys, pamKeys *keyring.Ring

	stopping atomic.Bool
	open     openAttempts
}

// A handler answers a request, or returns the error to answer it with.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the APIs. Have the app call its Count.
func New(running *app.App) *API {
	a := &API{
		serverMetrics: newMetrics(running),
		app:           running,
		tokens:        newTokens(running.Secrets),
		dovecotKeys:   keyring.New(running.Secrets.Signing, dovecotSide),
		pamKeys:       keyring.New(running.Secrets.Signing, pamSide),
		open:          openAttempts{began: map[uint64]time.Time{}},
	}
	a.mount(func(string, route) bool { return true })
	return a
}

// mount has the API serve the chosen routes.
func (a *API) mount(chosen func(path string, rt route) bool) {
	a.mux = http.NewServeMux()
	for path, rt := range a.routes() {
		if chosen(path, rt) {
			a.mux.Handle(path, a.serve(rt))
		}
	}
	a.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { a.fail(w, r, notFound("There is no such route.")) })
}

// Close frees what the API holds. Call it when it has no more requests.
func (a *API) Close() error { return a.tokens.close() }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	a.mux.ServeHTTP(w, r)
}

// A problem is an error that the caller is told about in full.
type problem struct {
	status int
	detail string
}

func (p *problem) Error() string { return p.detail }

func badRequest(detail string) error { return &problem{http.StatusBadRequest, detail} }

func notFound(detail string) error { return &problem{http.StatusNotFound, detail} }

// logProblem is for callers that hide the answer. After an error Dovecot checks
// the password anyway, so a wrong token or URL would turn the guard off unseen.
func (a *API) logProblem(r *http.Request, p *problem) {
	if p.status >= http.StatusInternalServerError || !strings.HasPrefix(r.URL.Path, "/api/") {
		return
	}
	peer, _ := clientip.Parse(r.RemoteAddr)
	about := []any{"route", r.Pattern, "status", p.status, "ip", peer} // the path may hold an attempt's id
	if p.status != http.StatusBadRequest {                             // whose detail may quote the body
		about = append(about, "error", p.detail)
	}
	a.app.Log.Warn("api_call_invalid", about...)
}

func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	if m, ok := errors.AsType[*app.Mistake](err); ok && m.NotFound {
		err = notFound(m.Text)
	} else if ok {
		err = badRequest(m.Text)
	}
	if p, ok := errors.AsType[*problem](err); ok {
		a.logProblem(r, p)
		web.WriteDetail(w, p.status, p.detail)
		return
	}
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		web.SetRetryAfter(w, refusal.RetryAfter)
		web.WriteJSON(w, http.StatusTooManyRequests,
			Decision{Reason: refusal.Reason, Rule: refusal.Rule, RetryAfter: web.Seconds(refusal.RetryAfter), Challenge: refusal.Challenge})
		return
	}
	if errors.Is(err, slowdoor.ErrIncomplete) || errors.Is(err, slowdoor.ErrCost) {
		web.WriteDetail(w, http.StatusBadRequest, "The request is not valid: "+err.Error()+".")
		return
	}
	if errors.Is(err, slowdoor.ErrUnavailable) { // the store has logged that, once
		web.WriteDetail(w, http.StatusServiceUnavailable, "The store is unavailable. Try again later.")
		return
	}
	logs.GuardError(a.app.Log, err)
	web.WriteDetail(w, http.StatusServiceUnavailable, "The guard cannot decide right now.")
}

// guardIn returns the guard that a query names, by its parameters site and guard.
func (a *API) guardIn(params url.Values) (*app.Guard, error) {
	return a.app.Current().Guard(params.Get("site"), params.Get("guard"))
}

type health struct {
	Status string `json:"status"`
}

func healthy(w http.ResponseWriter, _ *http.Request) error { return ok(w, health{"ok"}) }

func (a *API) ready(w http.ResponseWriter, r *http.Request) error {
	if a.stopping.Load() {
		return errStopping
	}
	return healthy(w, r)
}

func ok(w http.ResponseWriter, body any) error {
	web.WriteJSON(w, http.StatusOK, body)
	return nil
}
