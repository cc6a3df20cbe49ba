// Package api serves the decision API, the admin API and the health checks.
package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/server/blocks"
	"github.com/slowdoor/slowdoor/internal/server/forwardauth"
	"github.com/slowdoor/slowdoor/internal/server/limits"
	"github.com/slowdoor/slowdoor/internal/server/notes"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Config configures the APIs.
type Config struct {
	Settings *config.Config
	Secrets  config.Secrets
	Guards   map[string]*slowdoor.Guard
	Limits   *limits.Set
	Blocks   *blocks.Set
	ClientIP *clientip.Resolver
	Log      *slog.Logger
	Drain    *Drain
	Metrics  http.Handler

	// DovecotNotes hold Dovecot's attempts between its calls.
	DovecotNotes *notes.Book

	// ForwardAuth answers a front proxy that has shown a token.
	ForwardAuth *forwardauth.Gate
}

// An API is the handler for api_listen.
type API struct {
	cfg                  Config
	mux                  *http.ServeMux
	apiToken, adminToken [sha256.Size]byte
}

// A role is what a token allows. Each role includes those before it.
type role int

const (
	anyone role = iota
	app
	admin
)

// A handler answers a request, or returns the error to answer it with.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the APIs.
func New(cfg Config) *API {
	a := &API{
		cfg:        cfg,
		mux:        http.NewServeMux(),
		apiToken:   sha256.Sum256([]byte(cfg.Secrets.APIToken)),
		adminToken: sha256.Sum256([]byte(cfg.Secrets.AdminToken)),
	}
	for path, rt := range a.routes() {
		a.mux.Handle(path, a.serve(rt))
	}
	a.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { a.fail(w, r, notFound("There is no such route.")) })
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	a.mux.ServeHTTP(w, r)
}

func (a *API) role(r *http.Request) role {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if own := r.Header.Get(forwardauth.TokenHeader); own != "" {
		scheme, token = "Bearer", own
	}
	// Comparing hashes hides the tokens' lengths as well as their contents.
	sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
		return anyone
	case subtle.ConstantTimeCompare(sum[:], a.adminToken[:]) == 1:
		return admin
	case subtle.ConstantTimeCompare(sum[:], a.apiToken[:]) == 1:
		return app
	}
	return anyone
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
	a.cfg.Log.Warn("api_call_invalid", about...)
}

func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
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
	if !errors.Is(err, context.Canceled) {
		a.cfg.Log.Warn("guard_failed", "error", err)
	}
	web.WriteDetail(w, http.StatusServiceUnavailable, "The guard cannot decide right now.")
}

func (a *API) guard(name string) (*slowdoor.Guard, error) {
	if g := a.cfg.Guards[cmp.Or(name, config.DefaultGuard)]; g != nil {
		return g, nil
	}
	return nil, notFound(fmt.Sprintf("There is no guard named %q. There are: %s.", ident.Clip(name, 64), ident.Clip(strings.Join(a.guardNames(), ", "), 200)))
}

func (a *API) guardNames() []string { return slices.Sorted(maps.Keys(a.cfg.Guards)) }

type health struct {
	Status string `json:"status"`
}

func healthy(w http.ResponseWriter, _ *http.Request) error { return ok(w, health{"ok"}) }

func (a *API) ready(w http.ResponseWriter, r *http.Request) error {
	if a.cfg.Drain.stopping.Load() {
		return errStopping
	}
	return healthy(w, r)
}

func ok(w http.ResponseWriter, body any) error {
	web.WriteJSON(w, http.StatusOK, body)
	return nil
}
