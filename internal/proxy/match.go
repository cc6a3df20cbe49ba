package proxy

import (
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A match is what the logins make of a request's method and path.
type match struct {
	login *Login // the one that matches, if any
	exact bool   // the request is spelled as one of its patterns is

	// neighbours are the logins that have this path under another method.
	neighbours []*Login
}

func (p *Proxy) match(r *http.Request, path route.Path) match {
	var m match
	for i := range p.cfg.Logins {
		login := &p.cfg.Logins[i]
		var hasPath, hasMethod, exact bool
		for _, pattern := range login.Match {
			if pattern.HasPath(path) {
				hasPath = true
				hasMethod = hasMethod || pattern.HasMethod(r.Method)
				exact = exact || pattern.IsExactly(r)
			}
		}
		switch {
		case !hasPath:
		case login.Fields.Uses(credential.Basic) && !login.Fields.InBody() && !credential.NewRequest(r).HasBasic():
		case !hasMethod:
			m.neighbours = append(m.neighbours, login)
		case m.login == nil || m.yieldsTo(login, exact):
			m.login, m.exact = login, exact
		}
	}
	if m.login != nil {
		// The login that matched accounts for what is in its own part of the request.
		m.neighbours = slices.DeleteFunc(m.neighbours, func(n *Login) bool {
			return m.login.Fields.InBody() || !n.Fields.InBody()
		})
	}
	return m
}

// yieldsTo reports whether a later login should have the request instead.
func (m *match) yieldsTo(later *Login, exact bool) bool {
	if inBody := later.Fields.InBody(); inBody != m.login.Fields.InBody() {
		// Or any Basic credentials would carry a form's guesses past its guard.
		return inBody
	}
	return exact && !m.exact
}

// A rejection is a login's reason not to forward a request.
type rejection struct {
	*credential.Error
	by *Login
}

// read returns the credentials of the login that matched, if one did.
func (p *Proxy) read(r *http.Request, m match) (user, secret string, rejected *rejection) {
	reject := func(by *Login, err *credential.Error) {
		p.cfg.Log.Info("login_rejected", "guard", by.Guard, "route", by.Match[0].String(),
			"ip", p.cfg.ClientIP.Resolve(r).IP, "status", err.Status, "detail", err.Detail, "dry_run", by.DryRun)
		if rejected == nil || rejected.by.DryRun {
			rejected = &rejection{err, by}
		}
	}
	request := credential.NewRequest(r)
	for _, n := range m.neighbours {
		if err := request.Screen(n.Fields); err != nil {
			reject(n, err)
		}
	}
	if m.login != nil {
		var err *credential.Error
		if user, secret, err = request.Read(m.login.Fields); err != nil {
			reject(m.login, err)
		}
	}
	return user, secret, rejected
}
