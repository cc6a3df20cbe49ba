package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A route is what one path does.
type route struct {
	needs    role
	handlers methods
}

type methods map[string]action

// An action is a handler, and the names of its query parameters.
type action struct {
	handle handler
	params string // with spaces between them, or anyParams
}

// anyParams is for callers that add to the query on their own, as Caddy does.
const anyParams = "*"

// routes are also described in openapi.yaml.
func (a *API) routes() map[string]route {
	get := func(h handler) methods { return methods{http.MethodGet: {h, anyParams}} }
	probe := func(h handler) methods {
		return methods{http.MethodGet: {h, anyParams}, http.MethodHead: {h, anyParams}}
	}
	post := func(h handler) methods { return methods{http.MethodPost: {h, ""}} }
	return map[string]route{
		"/healthz":      {anyone, probe(healthy)},
		"/readyz":       {anyone, probe(a.ready)},
		"/metrics":      {anyone, get(a.serveMetrics)},
		"/openapi.json": {anyone, get(openAPI)},

		"/api/v0/attempts":      {caller, post(a.withLogin(a.begin))},
		"/api/v0/attempts/{id}": {caller, post(a.settle)},
		"/api/v0/check":         {caller, post(a.withLogin(check))},
		"/api/v0/record":        {caller, post(a.withLogin(record))},
		"/api/v0/trust":         {caller, post(a.trust)},
		"/api/v0/forget":        {caller, post(a.journaled(a.withLogin(forget)))},
		"/api/v0/unlock-links":  {caller, post(a.journaled(a.withLogin(unlockLink)))},
		"/api/v0/unlock":        {caller, post(a.unlock)},
		"/api/v0/confirm":       {caller, post(a.confirm)},
		"/api/v0/claim":         {caller, post(a.claim)},
		"/api/v0/breached":      {caller, post(a.breached)},
		"/api/v0/dovecot":       {caller, methods{http.MethodPost: {a.dovecot, "command site users guard"}}},
		"/api/v0/pam":           {caller, post(a.pam)},

		"/api/v0/limits":               {caller, post(a.takeAll)},
		"/api/v0/limits/{name}":        {caller, post(a.take)},
		"/api/v0/limits/{name}/refund": {caller, post(a.refund)},
		"/api/v0/forward-auth":         {caller, get(a.forwardAuth)},
		"/api/v0/forward-auth/nginx":   {caller, get(a.nginxForwardAuth)},

		"/api/v0/limits/{name}/reset": {admin, post(a.reset)},
		"/api/v0/limits/{name}/rate":  {admin, methods{http.MethodPut: {a.setRate, ""}, http.MethodDelete: {a.restoreRate, ""}}},
		"/api/v0/rates":               {admin, methods{http.MethodGet: {a.listRates, ""}}},
		"/api/v0/guards":              {admin, methods{http.MethodGet: {a.listGuards, "site"}}},
		"/api/v0/sites":               {admin, methods{http.MethodGet: {a.listSites, ""}}},
		"/api/v0/backup":              {admin, methods{http.MethodGet: {a.backup, ""}}},
		"/api/v0/bans":                {admin, methods{http.MethodGet: {a.listBans, ""}}},
		"/api/v0/account":             {admin, methods{http.MethodGet: {a.account, "site guard user realm ip other_sites"}}},
		"/api/v0/revoke":              {admin, post(a.revoke)},
		"/api/v0/report":              {admin, methods{http.MethodGet: {a.report, "since until site guard limit"}}},
		"/api/v0/release":             {admin, post(a.withLogin(release))},
		"/api/v0/blocks": {admin, methods{
			http.MethodGet:    {a.listBlocks, "site guard user realm ip"},
			http.MethodPost:   {a.block, ""},
			http.MethodDelete: {a.unblock, "site user realm ip"},
		}},
		"/api/v0/meta/login-rate-limit": {admin, methods{
			http.MethodGet:    {a.list, "site guard include scope q user realm ip limit cursor"},
			http.MethodDelete: {a.clear, "site guard"},
		}},
		"/api/v0/meta/login-rate-limit/{id}": {admin, methods{http.MethodDelete: {a.releaseEntry, "site guard"}}},
	}
}

func (a *API) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := a.answer(w, r, rt); err != nil {
			a.fail(w, r, err)
		}
	}
}

func (a *API) answer(w http.ResponseWriter, r *http.Request, rt route) error {
	if !a.app.IsEmbedded() {
		if err := a.tokens.authorize(w, r, rt.needs); err != nil {
			return err
		}
	}
	act := rt.handlers[r.Method]
	if act.handle == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(rt.handlers)), ", ")
		w.Header().Set("Allow", allowed)
		return &problem{http.StatusMethodNotAllowed, "This route takes " + allowed + "."}
	}
	if err := act.checkQuery(r.URL.RawQuery); err != nil {
		return err
	}
	if rt.needs == admin {
		r = a.withOrigin(r)
	}
	return act.handle(w, r)
}

// checkQuery rejects whatever the handler would ignore. A lost filter or guard
// would release, clear or count something other than the caller meant.
func (act action) checkQuery(query string) error {
	if query == "" || act.params == anyParams {
		return nil
	}
	if act.params == "" {
		return badRequest("This route takes no query. Any fields go in the body.")
	}
	given, err := url.ParseQuery(query)
	if err != nil {
		return badRequest("The query is not properly URL-encoded.")
	}
	known := strings.Fields(act.params)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch {
		case !slices.Contains(known, name):
			return badRequest(fmt.Sprintf("There is no parameter %q. This route takes %s.", ident.Clip(name, 64), strings.Join(known, ", ")))
		case len(given[name]) > 1:
			return badRequest("The parameter " + name + " is repeated.")
		}
	}
	return nil
}
