package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// logins reads lists of logins as one.
func (r *reader) logins(guards map[string]slowdoor.Config, refusal *gate.Refusal, lists ...*node) []gate.Login {
	var (
		items  []*node
		logins []gate.Login
	)
	for _, list := range lists {
		items = append(items, r.items(list)...)
	}
	for _, item := range items {
		login := r.login(item, guards)
		if login.Fields.InBody() { // git and API clients should not be told what browsers are
			login.Refusal = cmp.Or(login.Refusal, refusal)
		}
		logins = append(logins, login)
	}
	for i, login := range logins {
		user := login.Fields.User
		if user.Kind == credential.Session && !slices.ContainsFunc(logins, func(l gate.Login) bool {
			return l.Session == user.Name && l.Fields.User.Kind != credential.Session
		}) {
			r.fail(items[i].nearest("user"), "add session: "+user.Name+" to the login that checks the password", "no login begins this session")
		}
	}
	return logins
}

func (r *reader) login(n *node, guards map[string]slowdoor.Config) gate.Login {
	login := gate.Login{Guard: gate.DefaultGuard}
	f := &login.Fields
	r.section(n, fields{
		"match":        into(&login.Match, each(r, r.pattern)),
		"when":         into(&f.When, r.conditions),
		"guard":        func(n *node) { login.Guard = r.guardName(n, guards) },
		"user":         into(&f.User, r.source),
		"secret":       into(&f.Secrets, each(r, r.source)),
		"drop_cookies": into(&login.DropCookies, each(r, r.text)),
		"neutral":      into(&login.Neutral, r.tests),
		"pending":      into(&login.Pending, r.tests),
		"failure":      into(&login.Failure, r.tests),
		"success":      into(&login.Success, r.tests),
		"verify":       into(&login.Verify, r.verify),
		"session":      into(&login.Session, r.text),
		"refusal":      into(&login.Refusal, r.refusal),
		"drill":        into(&login.Drill, r.drill),
	})
	if f.User.Kind == credential.Basic && len(f.Secrets) == 0 {
		f.Secrets = []credential.Source{f.User}
	}
	guard := guards[login.Guard]
	// A disabled guard keeps its routes, which would otherwise fall to a later login.
	login.DryRun, login.Names = guard.DryRun || guard.Disabled, Names(guard)
	r.checkFields(n, &login)
	r.checkTests(n, &login)
	return login
}

func (r *reader) checkFields(n *node, login *gate.Login) {
	switch f := &login.Fields; {
	case len(login.Match) == 0:
		r.fail(n, "add a method and a path, such as match: POST /login", "has no match")
	case f.User == credential.Source{} && len(f.Secrets) == 0:
		r.fail(n, "say where they are, such as user: form:username and secret: form:password", "has neither user nor secret")
	case f.Uses(credential.Form) && f.Uses(credential.JSON):
		r.fail(n.nearest("secret"), "use form: for all fields, or json: for all", "one body cannot be both a form and JSON")
	case f.User.Optional:
		r.fail(n.nearest("user"), "remove the ?, and use when for requests that are not logins", "cannot be optional, or leaving it out would lift the ceiling")
	case slices.ContainsFunc(f.Secrets, func(s credential.Source) bool { return s.Kind == credential.Session }):
		r.fail(n.nearest("secret"), "write it as the user", "a session is not a secret")
	case f.User.Kind == credential.Session && slices.Contains(login.DropCookies, f.User.Name):
		r.fail(n.nearest("drop_cookies"), "the app needs it to know the user", "has the session's own cookie")
	}
}

func (r *reader) checkTests(n *node, login *gate.Login) {
	unused := cmp.Or(n.get("neutral"), n.get("pending"), n.get("failure"), n.get("success"), n.get("session"), n.get("drop_cookies"))
	switch {
	case login.Verify == nil && login.Success == nil && login.Pending == nil:
		r.fail(n, "say how the app answers a right password, such as success: {status: [302], cookie: session}",
			"has no success test, so every login would count as a failure")
	case slices.ContainsFunc(login.Success, func(t gate.Test) bool { return slices.ContainsFunc(t.Status, gate.MeansDown) }):
		r.fail(n.nearest("success.status"), "name the status of a login", "502, 503 and 504 always mean that the app is down")
	case login.Verify == nil:
	case unused != nil:
		r.fail(unused, "remove one of them", "has no effect beside verify, which settles the login before the app answers it")
	case login.Fields.InBody() || login.Fields.Uses(credential.Session):
		r.fail(n.nearest("verify"), "use success for this login", "works only for credentials in basic or a header")
	}
}

func (r *reader) conditions(n *node) []credential.Condition {
	var conditions []credential.Condition
	for _, item := range r.entries(n) {
		source := r.source(&node{where: item.where, path: item.path, kind: scalar, text: item.key})
		pattern, err := regexp.Compile(r.text(item))
		if err != nil {
			r.fail(item, "write a regular expression in single quotes, such as '^password$', or . for any value", "%v", err)
		}
		conditions = append(conditions, credential.Condition{Source: source, Pattern: pattern})
	}
	return conditions
}

func (r *reader) verify(n *node) *gate.Verify {
	v := &gate.Verify{}
	r.section(n, fields{
		"get": func(n *node) {
			if u, err := url.ParseRequestURI(r.text(n)); err == nil && strings.HasPrefix(r.text(n), "/") {
				v.Target = u
			}
		},
		"user": into(&v.User, each(r, func(n *node) string {
			src := r.source(n)
			if src.Kind != credential.JSON {
				r.fail(n, "write where the answer has the name, such as json:login", "must be in the answer's JSON")
			}
			return src.Name
		})),
	})
	if v.Target == nil {
		r.fail(n.nearest("get"), "name a path that answers 401 to wrong credentials, such as get: /api/v1/user", "needs a path to get")
	}
	return v
}

func (r *reader) pattern(n *node) route.Pattern {
	p, err := route.Parse(r.text(n))
	if err != nil {
		r.fail(n, `write it like POST /login, GET /reports/{id}/pdf or "* /api/{rest...}"`, "%q %v", n.text, err)
	}
	return p
}

func (r *reader) source(n *node) credential.Source {
	const hint = "write form:NAME, json:a.b, header:NAME, session:COOKIE or basic, with no space after the colon"
	if n.kind == mapping {
		r.fail(n, hint, "is not a source")
	}
	src, err := credential.ParseSource(r.text(n))
	if err != nil {
		r.fail(n, hint, "%q %v", n.text, err)
	}
	return src
}
