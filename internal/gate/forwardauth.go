package gate

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// ForwardAuth says where a front proxy's question meets address locks, and whose.
type ForwardAuth struct {
	Guards []string
	Locks  []route.Pattern
}

const missingHeaders = "The front proxy must send X-Forwarded-Method, X-Forwarded-Uri and X-Forwarded-For."

// ServeForwardAuth tells a front proxy whether a request may pass, for nginx's
// auth_request, Caddy's forward_auth or Traefik's ForwardAuth. It answers 200, or
// with the refusal that the client should get.
//
// The question has the request's headers but no body, and no answer from the app
// ever follows. So it can apply limits and address locks, but cannot count a login.
//
// X-Forwarded-For is read whatever client_ip.header says. A leaky bucket's delay passes
// before the answer, so it has to be under the front proxy's timeout. Front proxies pass
// on only a refusal's headers, and nginx drops those for CORS. A request that looks like
// a preflight uses the budget for preflights, since the question shows no body.
func (g *Gate) ServeForwardAuth(w http.ResponseWriter, r *http.Request) {
	method, target := r.Header.Get("X-Forwarded-Method"), r.Header.Get("X-Forwarded-Uri")
	if method == "" || target == "" || r.Header.Get("X-Forwarded-For") == "" {
		g.opts.Log.Error("forward_auth_failed", "error", missingHeaders)
		web.WriteDetail(w, http.StatusBadRequest, missingHeaders)
		return
	}
	g.site.CORSOrigins.Allow(w, r)
	share.TakeTurn(r.Context())
	defer share.EndTurn(r.Context())

	// A page's links have to fit the request that is asked about, and not the question.
	original := g.site.Pages.Attach(r.WithContext(r.Context()))
	original.Method, original.Host = method, r.Header.Get("X-Forwarded-Host")
	if asked, err := url.ParseRequestURI(target); err == nil {
		original.URL = asked
	}
	path, ip := g.below(original.URL, route.ReadTarget(target)), g.opts.ForwardAuthIP.IP(r)
	if route.Any(g.site.ForwardAuth.Locks, method, path.inSite) {
		share.EndTurn(r.Context())
		if err := g.checkLocks(r.Context(), ip); err != nil {
			web.AnswerError(w, original, err, func() web.WaysIn { return web.WaysIn{LoginPage: web.FormPage(original)} })
			return
		}
	}
	if g.chargeLimits(w, original, path, ip, func() *SeenRequest { return seenByFrontProxy(original, target) }) != nil {
		web.WriteHeader(w, http.StatusOK, "text/plain")
	}
}

// checkLocks returns the refusal with the longest wait, if the address is locked.
func (g *Gate) checkLocks(ctx context.Context, ip netip.Addr) error {
	var longest slowdoor.Event
	for _, name := range g.site.ForwardAuth.Guards {
		s, err := g.opts.Guards[name].Check(ctx, slowdoor.Login{IP: ip, Forwarded: true})
		if err != nil && !errors.Is(err, slowdoor.ErrIncomplete) {
			return err
		}
		if (s.Reason == slowdoor.ReasonLocked || s.Reason == slowdoor.ReasonBlocked) && s.RetryAfter > longest.Wait {
			longest = slowdoor.Event{Kind: slowdoor.EventRequestRefused, Guard: name, IP: ip, Reason: s.Reason, Rule: s.Rule, Wait: s.RetryAfter}
		}
	}
	if longest.Wait == 0 {
		return nil
	}
	logs.Event(g.opts.Log, slog.LevelInfo, longest)
	return &slowdoor.RefusedError{Reason: longest.Reason, Rule: longest.Rule, RetryAfter: longest.Wait}
}
