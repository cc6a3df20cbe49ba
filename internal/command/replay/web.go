package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/authlog"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Limit is what one limit would have done.
type Limit struct {
	Name     string `json:"name"`
	Requests int    `json:"requests"`
	Refused  int    `json:"refused"`

	spec    gate.Limit
	limiter *slowdoor.Limiter
}

// A webLog finds the logins among a web server's requests. Such a log has no bodies and no
// headers, so only the route and the status can be used.
type webLog struct {
	run      *run
	logins   []gate.Login
	sitePath string
	hosts    route.Sites[bool] // the site's
}

func newWebLog(r *run, policies []trial.Policy) (*webLog, error) {
	hasRoutes := func(cfg *config.Config) bool { return len(cfg.Logins)+len(cfg.Limits) > 0 }
	routes := r.settings
	if i := slices.IndexFunc(policies, func(p trial.Policy) bool { return hasRoutes(p.Settings) }); i < 0 {
		return nil, &config.Error{Problem: "a web server's log does not say which requests are logins", Hint: "give --app, or --config with logins or limits, and --site if they are a site's"}
	} else if !hasRoutes(routes) {
		routes = policies[i].Settings
	}
	w := &webLog{run: r, sitePath: routes.Path}
	for _, host := range routes.Hosts {
		w.hosts.Add(strings.TrimPrefix(host, "*"), "", true)
	}
	if len(routes.Hosts) == 0 {
		w.hosts.Add("", "", true)
	}
	for _, l := range routes.Logins {
		byHeader := len(l.Fields.When) > 0 && !l.Fields.InBody()
		switch l.Success = successInLog(&l); {
		case (l.Verify != nil || byHeader) && l.Fields.User.Kind != credential.Basic: // the log does not show which requests have a token
		case l.Verify != nil || slices.ContainsFunc(l.Success, func(t gate.Test) bool { return len(t.Status) > 0 }):
			w.logins = append(w.logins, l)
		default:
			r.Notes = append(r.Notes, fmt.Sprintf("%v is left out: the log shows only statuses, and none of them shows that this login succeeded.", l.Match[0]))
		}
	}
	r.Notes = slices.Compact(r.Notes) // several logins can share a route
	if len(w.logins) > 0 {
		r.Notes = append(r.Notes, "A web server's log has no names from forms, so those logins meet only the rules by address and subnet.")
	}
	for _, spec := range r.settings.Limits {
		if _, byHeader := spec.Key.Header(); byHeader || len(spec.Match) == 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("The limit %s is left out: the log does not show its key.", spec.Config.Name))
			continue
		}
		if hidden := conditionsNotInLog(spec); hidden != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("The log does not show whether %s, so the limit %s counts requests as if that were so.",
				strings.Join(hidden, " or "), spec.Config.Name))
		}
		spec.Config.Store, spec.Config.DryRun = r.Store, false
		limiter, err := slowdoor.NewLimiter(spec.Config)
		if err != nil {
			return nil, err
		}
		r.Limits = append(r.Limits, &Limit{Name: spec.Config.Name, spec: spec, limiter: limiter})
	}
	return w, nil
}

func conditionsNotInLog(l gate.Limit) (hidden []string) {
	for _, scope := range l.Scopes {
		for _, c := range scope.When {
			if c.Source.Kind != credential.Query && !slices.Contains(hidden, c.String()) {
				hidden = append(hidden, c.String())
			}
		}
	}
	return hidden
}

// successInLog returns a login's success tests without the status 200 where a wrong password
// is likely to get that too. That is in a test that needs the body, and in one that needs a
// cookie or a header and also accepts a redirect, which is then the usual answer to a right one.
func successInLog(l *gate.Login) []gate.Test {
	isRedirect := func(status int) bool { return status/100 == 3 }
	tests := slices.Clone(l.Success)
	for i, t := range tests {
		if len(t.Body) > 0 || len(t.Cookie)+len(t.Header) > 0 && slices.ContainsFunc(t.Status, isRedirect) {
			tests[i].Status = slices.DeleteFunc(slices.Clone(t.Status), func(status int) bool { return status == http.StatusOK })
		}
	}
	return tests
}

// decide applies the limits to a request. If the request is a login, it also returns its
// outcome and the guard that counts it.
func (w *webLog) decide(ctx context.Context, rec *authlog.Record) (_ authlog.Outcome, guard string, _ *slowdoor.RefusedError, _ error) {
	if rec.Host != "" {
		if _, err := w.hosts.Find(rec.Host, nil); errors.Is(err, route.ErrNoSite) {
			w.run.note("Requests to hosts that are not the site's are left out.")
			return authlog.Request, "", nil, nil
		}
	}
	whole := route.ReadTarget(rec.Target)
	path := whole.Below(w.sitePath) // which is empty for a request to another site
	refusal, err := w.limit(ctx, rec, whole, path)
	for _, l := range w.logins {
		if route.Any(l.Match, rec.Method, path) && (rec.Credentials || l.Fields.User.Kind != credential.Basic) {
			return outcomes[l.JudgeStatus(rec.Status)], l.Guard, refusal, err
		}
	}
	return authlog.Request, "", refusal, err
}

func (w *webLog) limit(ctx context.Context, rec *authlog.Record, whole, inSite route.Path) (*slowdoor.RefusedError, error) {
	var charges []slowdoor.Charge
	for _, l := range w.run.Limits {
		if l.spec.Counts(rec.Method, whole, inSite, rec.IP) && (l.spec.Scopes == nil || !l.spec.Spares(seen(rec), whole, inSite, rec.IP)) {
			l.Requests++
			charges = append(charges, slowdoor.Charge{Limiter: l.limiter, Key: l.spec.Key.OfAddress(rec.IP), Cost: 1})
		}
	}
	d, err := slowdoor.TakeAll(ctx, charges...)
	if err != nil || d.Allowed {
		return nil, err
	}
	l := w.run.Limits[slices.IndexFunc(w.run.Limits, func(l *Limit) bool { return l.limiter == d.Limiter })]
	l.Refused++
	return &slowdoor.RefusedError{Reason: d.Reason, Rule: l.Name, RetryAfter: d.RetryAfter}, nil
}

func seen(rec *authlog.Record) *gate.SeenRequest {
	if rec.TargetMayBeCut() {
		return gate.SeenInLog(rec.Method, "")
	}
	return gate.SeenInLog(rec.Method, rec.Target)
}

// outcomes treats a login that neither failed nor succeeded as an ordinary request.
var outcomes = map[gate.Verdict]authlog.Outcome{
	gate.Neutral: authlog.Request, gate.Pending: authlog.Request, gate.Inconclusive: authlog.Request,
	gate.Failure: authlog.Failure, gate.Success: authlog.Success,
}
