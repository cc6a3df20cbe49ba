// Package forwardauth answers a front proxy that asks whether a request may
// pass: nginx's auth_request, Caddy's forward_auth or Traefik's ForwardAuth.
// The question has the request's headers but no body, and no answer from the
// app ever follows, so the gate can apply limits and address locks but cannot
// count a login.
package forwardauth

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/server/limits"
	"github.com/slowdoor/slowdoor/internal/web"
)

// TokenHeader carries the API token, since Authorization is the client's own.
const TokenHeader = "X-Slowdoor-Token"

// A Gate holds what the answers depend on.
type Gate struct {
	Limits   *limits.Set
	ClientIP *clientip.Resolver // reads X-Forwarded-For
	Log      *slog.Logger
	CORS     web.CORSOrigins

	// The guards, by name, whose address locks apply on these routes.
	Guards map[string]*slowdoor.Guard
	Locks  []route.Pattern
}

// Serve answers 200, or with the refusal that the client should get.
func (g *Gate) Serve(w http.ResponseWriter, r *http.Request) {
	method, target := r.Header.Get("X-Forwarded-Method"), r.Header.Get("X-Forwarded-Uri")
	if method == "" || target == "" || r.Header.Get("X-Forwarded-For") == "" {
		g.Log.Error("forward_auth_failed", "error", missingHeaders)
		web.WriteDetail(w, http.StatusBadRequest, missingHeaders)
		return
	}
	g.CORS.Allow(w, r)
	path := route.ReadTarget(target)

	if route.Any(g.Locks, method, path) {
		if err := g.checkLocks(r); err != nil {
			httpguard.Error(w, r, err)
			return
		}
	}
	original := r.WithContext(r.Context())
	original.Method, original.Host = method, r.Header.Get("X-Forwarded-Host")
	g.Limits.Around(method, path, g.ClientIP, func(w http.ResponseWriter, _ *http.Request) {
		web.WriteHeader(w, http.StatusOK, "text/plain")
	}).ServeHTTP(w, original)
}

const missingHeaders = "The front proxy must send X-Forwarded-Method, X-Forwarded-Uri and X-Forwarded-For."

// checkLocks returns the refusal with the longest wait, if the address is locked.
func (g *Gate) checkLocks(r *http.Request) error {
	login := slowdoor.Login{IP: g.ClientIP.Resolve(r).IP, Forwarded: true}
	var longest slowdoor.Event
	for name, guard := range g.Guards {
		s, err := guard.Check(r.Context(), login)
		if err != nil && !errors.Is(err, slowdoor.ErrIncomplete) {
			return err
		}
		if (s.Reason == slowdoor.ReasonLocked || s.Reason == slowdoor.ReasonBlocked) && s.RetryAfter > longest.Wait {
			longest = slowdoor.Event{Kind: slowdoor.EventRequestRefused, Guard: name, IP: login.IP, Reason: s.Reason, Rule: s.Rule, Wait: s.RetryAfter}
		}
	}
	if longest.Wait == 0 {
		return nil
	}
	logs.Event(g.Log, slog.LevelInfo, longest)
	return &slowdoor.RefusedError{Reason: longest.Reason, Rule: longest.Rule, RetryAfter: longest.Wait}
}

// ServeNginx is Serve with 403 for every refusal, since nginx turns any other
// into a 500. Retry-After tells its configuration to make that a 429.
func (g *Gate) ServeNginx(w http.ResponseWriter, r *http.Request) { g.Serve(forbidding{w}, r) }

type forbidding struct{ http.ResponseWriter }

func (f forbidding) WriteHeader(status int) {
	if f.Header().Get("Retry-After") != "" {
		status = http.StatusForbidden
	}
	f.ResponseWriter.WriteHeader(status)
}
