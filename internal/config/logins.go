package config

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/proxy"
	"github.com/slowdoor/slowdoor/internal/route"
)

// An app preset is a config file with guards and logins.
//
//go:embed apps/*.yaml
var apps embed.FS

// Apps returns the names of the app presets.
func Apps() []string {
	names, _ := fs.Glob(apps, "apps/*.yaml") // the pattern is valid
	for i, file := range names {
		names[i] = strings.TrimSuffix(path.Base(file), ".yaml")
	}
	return names
}

// app returns the settings of the preset that n names, or nil.
func (r *reader) app(n *node) *node {
	if n == nil {
		return nil
	}
	file := "apps/" + r.oneOf(Apps()...)(n) + ".yaml"
	data, err := apps.ReadFile(file)
	if err != nil {
		return nil // oneOf has reported it
	}
	root, parseErr := parse(file, data)
	if parseErr != nil {
		r.err = parseErr
	}
	return root
}

func (r *reader) logins(n *node, guards map[string]slowdoor.Config) []proxy.Login {
	var logins []proxy.Login
	for _, item := range r.items(n) {
		if login := r.login(item, guards); !guards[login.Guard].Disabled {
			logins = append(logins, login)
		}
	}
	return logins
}

func (r *reader) login(n *node, guards map[string]slowdoor.Config) proxy.Login {
	login := proxy.Login{Guard: DefaultGuard}
	f := &login.Fields
	r.section(n, fields{
		"match":        into(&login.Match, each(r, r.pattern)),
		"guard":        func(n *node) { login.Guard = r.guardName(n, guards) },
		"user":         into(&f.User, r.source),
		"secret":       into(&f.Secrets, each(r, r.source)),
		"drop_cookies": into(&login.DropCookies, each(r, r.text)),
		"neutral":      into(&login.Neutral, r.test),
		"pending":      into(&login.Pending, r.test),
		"success":      into(&login.Success, r.test),
	})
	if f.User.Kind == credential.Basic && len(f.Secrets) == 0 {
		f.Secrets = []credential.Source{f.User}
	}
	login.DryRun = guards[login.Guard].DryRun
	switch {
	case len(login.Match) == 0:
		r.fail(n, "add a method and a path, such as match: POST /login", "has no match")
	case f.User == credential.Source{} && len(f.Secrets) == 0:
		r.fail(n, "say where they are, such as user: form:username and secret: form:password", "has neither user nor secret")
	case f.Uses(credential.Form) && f.Uses(credential.JSON):
		r.fail(n.nearest("secret"), "use form: for all fields, or json: for all", "one body cannot be both a form and JSON")
	case login.Success == nil && login.Pending == nil:
		r.fail(n, "say how the app answers a right password, such as success: {status: [302], cookie: session}",
			"has no success test, so every login would count as a failure")
	case login.Success != nil && slices.ContainsFunc(login.Success.Status, proxy.MeansDown):
		r.fail(n.nearest("success.status"), "name the status of a login", "502, 503 and 504 always mean that the app is down")
	}
	return login
}

func (r *reader) pattern(n *node) route.Pattern {
	p, err := route.Parse(r.text(n))
	if err != nil {
		r.fail(n, `write it like POST /login, GET /reports/{id}/pdf or "* /api/{rest...}"`, "%q %v", n.text, err)
	}
	return p
}

func (r *reader) source(n *node) credential.Source {
	const hint = "write form:NAME, json:a.b, header:NAME or basic, with no space after the colon"
	if n.kind == mapping {
		r.fail(n, hint, "is not a source")
	}
	src, err := credential.ParseSource(r.text(n))
	if err != nil {
		r.fail(n, hint, "%q %v", n.text, err)
	}
	return src
}

func (r *reader) test(n *node) *proxy.Test {
	t := &proxy.Test{}
	r.section(n, fields{
		"status":   into(&t.Status, each(r, r.status)),
		"cookie":   into(&t.Cookie, each(r, r.glob)),
		"location": into(&t.Location, each(r, r.location)),
		"header":   into(&t.Header, r.headers),
		"body":     into(&t.Body, each(r, r.text)),
	})
	if len(n.items) == 0 {
		r.fail(n, "give at least one of status, cookie, location, header and body", "is empty, so it would hold for every answer")
	}
	return t
}

func (r *reader) status(n *node) int {
	status := r.number(n)
	if status < 100 || status > 599 {
		r.fail(n, "write a number from 100 to 599", "%s is not an HTTP status", n.text)
	}
	return status
}

func (r *reader) glob(n *node) proxy.Glob { return proxy.NewGlob(r.text(n)) }

func (r *reader) location(n *node) proxy.Glob {
	if text := r.text(n); !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "*") {
		r.fail(n, "leave out the scheme and the host, as in /home or /home/*", "%q is not a path", text)
	}
	return r.glob(n)
}

// headers reads {Name: value}, "Name: value", or a name that must be present.
func (r *reader) headers(n *node) map[string]proxy.Glob {
	if n.kind == mapping && len(n.items) > 0 {
		globs := map[string]proxy.Glob{}
		for _, item := range n.items {
			globs[item.key] = r.glob(item)
		}
		return globs
	}
	name, value, found := strings.Cut(r.text(n), ":")
	if !found {
		value = "*"
	}
	return map[string]proxy.Glob{strings.TrimSpace(name): proxy.NewGlob(strings.TrimSpace(value))}
}
