package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// logins reads lists of logins as one. The refusal and identify are the site's.
func (r *reader) logins(guards map[string]slowdoor.Config, refusal *gate.Refusal, identify *node, lists ...*node) []gate.Login {
	var (
		items  []*node
		logins []gate.Login
	)
	for _, list := range lists {
		items = append(items, r.items(list)...)
	}
	questions := r.identify(identify, false)
	var from []*node // the item of each login
	for _, item := range items {
		for _, login := range r.login(item, guards) {
			if login.Fields.InBody() { // git and API clients should not be told what browsers are
				login.Refusal = cmp.Or(login.Refusal, refusal)
			}
			login.Identify = r.identifyAt(&login, item.get("identify"), identify, questions)
			logins, from = append(logins, login), append(from, item)
		}
	}
	for i, login := range logins {
		user := login.Fields.User
		if user.Kind == credential.Session && !slices.ContainsFunc(logins, func(l gate.Login) bool {
			return l.Session == user.Name && l.Fields.User.Kind != credential.Session
		}) {
			r.fail(from[i].nearest("user"), "add session: "+user.Name+" to the login that checks the password", "no login begins this session")
		}
		if r.stepsUp(from[i].get("step_up"), &login, logins, guards[login.Guard]) {
			logins[i].StepUp = new(r.stepUps[login.Guard])
		}
	}
	return logins
}

// proxyMaxWait is how long a login waits for those in flight, unless its guard has a
// max_wait. An office's logins at a slow app take turns, and a person would rather
// wait than be refused. It is under the minute after which nginx gives up.
const proxyMaxWait = 50 * time.Second

// login reads one entry. If that takes both a form and JSON, it is a login for each.
func (r *reader) login(n *node, guards map[string]slowdoor.Config) []gate.Login {
	var users []credential.Source
	login := gate.Login{Guard: gate.DefaultGuard}
	f := &login.Fields
	r.section(n, fields{
		"match":        into(&login.Match, r.routes),
		"when":         into(&f.When, r.conditions),
		"guard":        func(n *node) { login.Guard = r.guardName(n, guards) },
		"user":         into(&users, each(r, r.source)),
		"names":        into(&login.NamePattern, r.namePattern),
		"secret":       into(&f.Secrets, each(r, r.source)),
		"drop_cookies": into(&login.DropCookies, each(r, r.text)),
		"neutral":      into(&login.Neutral, r.tests),
		"pending":      into(&login.Pending, r.tests),
		"failure":      into(&login.Failure, r.tests),
		"success":      into(&login.Success, r.tests),
		"verify":       into(&login.Verify, r.verify),
		"session":      into(&login.Session, r.text),
		"page":         into(&login.Page, r.loginPage),
		"refusal":      into(&login.Refusal, r.refusal),
		"drill":        into(&login.Drill, r.drill),
		"step_up":      ignore,
		"identify":     ignore,
	})
	guard := guards[login.Guard]
	// A disabled guard keeps its routes, which would otherwise fall to a later login.
	login.DryRun, login.Names = guard.DryRun || guard.Disabled, Names(guard)
	login.MaxWait = cmp.Or(guard.MaxWait, proxyMaxWait)

	var logins []gate.Login
	for _, login.Fields = range r.byEncoding(n, users, *f) {
		if f.User.Kind == credential.Basic && len(f.Secrets) == 0 {
			f.Secrets = []credential.Source{f.User}
		}
		r.checkFields(n, &login)
		r.checkTests(n, &login)
		logins = append(logins, login)
	}
	return logins
}

// byEncoding returns a login's fields as they are, or if its sources are all given
// for both a form and JSON, once for each.
func (r *reader) byEncoding(n *node, users []credential.Source, f credential.Fields) (each []credential.Fields) {
	// Each pass leaves one of the encodings out.
	omitted := []credential.Kind{""}
	if all := (credential.Fields{Secrets: slices.Concat(users, f.Secrets), When: f.When}); all.Uses(credential.Form) && all.Uses(credential.JSON) {
		omitted = []credential.Kind{credential.JSON, credential.Form}
	}
	for _, kind := range omitted {
		isOmitted := func(s credential.Source) bool { return s.Kind == kind }
		one := credential.Fields{
			Secrets: slices.DeleteFunc(slices.Clone(f.Secrets), isOmitted),
			When:    slices.DeleteFunc(slices.Clone(f.When), func(c credential.Condition) bool { return isOmitted(c.Source) }),
		}
		user := slices.DeleteFunc(slices.Clone(users), isOmitted)
		switch {
		case len(user) > 1:
			r.fail(n.nearest("user"), "name one source, or one form: and one json:", "has several sources for one body")
		case len(user) == 0 && len(users) > 0 || len(one.Secrets) == 0 && len(f.Secrets) > 0:
			r.fail(n.nearest("secret"), "use form: for all fields, or json: for all; to take either, list both for the user and for the secret",
				"one body cannot be both a form and JSON")
		case len(user) == 1:
			one.User = user[0]
		}
		each = append(each, one)
	}
	return each
}

// namePattern reads a regular expression that has to match the whole of a name.
func (r *reader) namePattern(n *node) *regexp.Regexp {
	_, err := r.compile(r.text(n)) // alone first, or a stray ) could undo the anchors
	if err != nil {
		r.fail(n, `write a regular expression in single quotes, such as '[\w.@+-]+'`, "%v", err)
		return nil
	}
	pattern, _ := r.compile(`^(?:` + r.text(n) + `)$`)
	return pattern
}

func (r *reader) checkFields(n *node, login *gate.Login) {
	switch f := &login.Fields; {
	case len(login.Match) == 0:
		r.fail(n, "add a method and a path, such as match: POST /login", "has no match")
	case f.User == credential.Source{} && len(f.Secrets) == 0:
		r.fail(n, "say where they are, such as user: form:username and secret: form:password", "has neither user nor secret")
	case f.Uses(credential.XMLRPC) && f.BodyKind() != credential.XMLRPC:
		r.fail(n.nearest("secret"), "give XML-RPC a login of its own", "one body cannot be both XML-RPC and something else")
	case f.User.Kind == credential.Fixed && len(f.Secrets) == 0:
		r.fail(n, "add one, such as secret: form:password", "has no secret")
	case slices.ContainsFunc(f.Secrets, func(s credential.Source) bool { return s.Kind == credential.Fixed }):
		r.fail(n.nearest("secret"), "write it as the user", "a fixed name is not a secret")
	case login.NamePattern != nil && !f.NamesUser():
		r.fail(n.nearest("names"), "put it on the login in which the name is typed", "has no effect, since the request has no name")
	case f.User.Optional:
		r.fail(n.nearest("user"), "remove the ?, and use when for requests that are not logins", "cannot be optional, or leaving it out would lift the ceiling")
	case slices.ContainsFunc(f.Secrets, func(s credential.Source) bool { return s.Kind == credential.Session }):
		r.fail(n.nearest("secret"), "write it as the user", "a session is not a secret")
	case f.User.Kind == credential.Session && credential.Drops(login.DropCookies, f.User.Name):
		r.fail(n.nearest("drop_cookies"), "the app needs it to know the user", "has the session's own cookie")
	}
}

func (r *reader) checkTests(n *node, login *gate.Login) {
	unused := cmp.Or(n.get("neutral"), n.get("pending"), n.get("failure"), n.get("success"), n.get("session"), n.get("drop_cookies"))
	switch {
	case login.Verify == nil && login.Success == nil && login.Pending == nil:
		r.fail(n, "say how the app answers a right password, such as success: {status: [302], cookie: session}",
			"has no success test, so every login would count as a failure")
	case slices.ContainsFunc(login.Success, func(t gate.Test) bool {
		return slices.ContainsFunc(t.Status, func(status int) bool { return status >= 500 })
	}):
		r.fail(n.nearest("success.status"), "name the status of a login", "a 5xx always means that the app is down or broken")
	case login.Verify == nil:
	case unused != nil:
		r.fail(unused, "remove one of them", "has no effect beside verify, which settles the login before the app answers it")
	case login.Fields.InBody() || login.Fields.Uses(credential.Session):
		r.fail(n.nearest("verify"), "use success for this login", "works only for credentials in basic or a header")
	case login.Verify.Bearer && !login.Fields.Uses(credential.Basic):
		r.fail(n.nearest("verify.bearer"), "remove it, or write secret: basic", "works only for a token in basic")
	}
}

func (r *reader) conditions(n *node) []credential.Condition {
	var conditions []credential.Condition
	for _, item := range r.entries(n) {
		source := r.source(&node{where: item.where, path: item.path, kind: scalar, text: item.key})
		if source.Kind == credential.Fixed || source.Kind == credential.Header && source.Name == "Transfer-Encoding" {
			r.fail(item, "test a field or another header", "is the same for every request")
		}
		c := credential.Condition{Source: source, Not: item.get("not") != nil}
		if c.Not {
			r.section(item, fields{"not": into(&c.Pattern, r.anyExpression)})
		} else {
			c.Pattern = r.anyExpression(item)
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// anyExpression reads a regular expression, or a list of which any may match.
func (r *reader) anyExpression(n *node) *regexp.Regexp {
	texts := each(r, func(n *node) string {
		if _, err := r.compile(r.text(n)); err != nil {
			r.fail(n, "write a regular expression in single quotes, such as '^password$', or . for any value", "%v", err)
		}
		return r.text(n)
	})(n)
	text := strings.Join(texts, ")|(?:")
	if len(texts) > 1 {
		text = "(?:" + text + ")"
	}
	pattern, err := r.compile(text)
	if err != nil || len(texts) == 0 {
		r.fail(n, "give one or more regular expressions", "cannot be read as one expression")
	}
	return pattern
}

func (r *reader) verify(n *node) *gate.Verify {
	v := &gate.Verify{}
	r.section(n, fields{
		"get":    into(&v.Target, r.target),
		"bearer": into(&v.Bearer, r.boolean),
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
	const hint = "write form:NAME, json:a.b, query:NAME, xmlrpc:N, header:NAME, session:COOKIE, fixed:NAME or basic, with no space after the colon"
	if n.kind == mapping {
		r.fail(n, hint, "is not a source")
	}
	src, err := credential.ParseSource(r.text(n))
	if err != nil {
		r.fail(n, hint, "%q %v", n.text, err)
	}
	return src
}
