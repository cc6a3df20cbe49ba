package proxy

import (
	"net/http"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// matches are the logins that have a request's path.
type matches struct {
	candidates []claim // with its method; those spelled exactly come first
	neighbours []*door // with another

	newPassword *NewPassword
}

// A claim is a request as one login reads it.
type claim struct {
	*door
	exact        bool // the request is spelled as one of the patterns is
	user, secret string
	password     string // if it is to be looked up once it proves right
}

func (p *Proxy) match(r *http.Request, path route.Path) (m matches) {
	var loose []claim
	for _, d := range p.doors {
		var hasPath, hasMethod, exact bool
		for _, pattern := range d.Match {
			if pattern.HasPath(path) {
				hasPath = true
				hasMethod = hasMethod || pattern.HasMethod(r.Method)
				exact = exact || pattern.IsExactly(r)
			}
		}
		switch {
		case !hasPath:
		case d.Fields.Uses(credential.Basic) && !d.Fields.InBody() && !credential.NewRequest(r).HasBasic():
		case !hasMethod:
			m.neighbours = append(m.neighbours, d)
		case exact:
			m.candidates = append(m.candidates, claim{door: d, exact: true})
		default:
			loose = append(loose, claim{door: d})
		}
	}
	m.candidates, m.newPassword = append(m.candidates, loose...), p.cfg.Breach.match(r.Method, path)
	return m
}

// A rejection is a login's reason not to forward a request.
type rejection struct {
	*credential.Error
	by *door
}

var errTwoLogins = &credential.Error{Status: http.StatusBadRequest, Detail: "The request has credentials for two logins."}

// A reading is the finding of a request's logins.
type reading struct {
	proxy    *Proxy
	http     *http.Request
	request  *credential.Request
	rejected *rejection
}

func (rd *reading) reject(by *door, err *credential.Error) {
	cfg := &rd.proxy.cfg
	cfg.Log.Info("login_invalid", "guard", by.Guard, "route", by.Match[0].String(),
		"ip", cfg.ClientIP.Resolve(rd.http).IP, "status", err.Status, "detail", err.Detail, "dry_run", by.DryRun)
	if rd.rejected == nil || rd.rejected.by.DryRun {
		rd.rejected = &rejection{err, by}
	}
}

// first reads the first login for one part of the request, unless that rejects it.
func (rd *reading) first(candidates []claim, inBody bool) *claim {
	for _, c := range candidates {
		if c.Fields.InBody() != inBody {
			continue
		}
		meets, err := rd.request.Meets(c.Fields)
		if meets {
			c.user, c.secret, err = rd.request.Read(c.Fields)
		}
		switch {
		case err != nil:
			rd.reject(c.door, err)
			return nil
		case !meets:
			continue
		case c.Fields.User.Kind == credential.Basic && credential.IsEmpty(c.secret):
			// git sends the name alone first, and asks for a password only after a 401.
			return nil
		case inBody && c.Fields.NamesUser() && len(c.Fields.Secrets) > 0 && rd.proxy.cfg.Breach.List != nil:
			c.password = rd.request.Value(c.Fields.Secrets[0])
		}
		return &c
	}
	return nil
}

// logins returns the login that has to be verified ahead, and the one that the
// app's answer settles. Either may be nil.
func (rd *reading) logins(m matches) (ahead, login *claim) {
	inHeaders, inBody := rd.first(m.candidates, false), rd.first(m.candidates, true)
	for _, n := range m.neighbours {
		// A login that matched accounts for what is in its own part of the request.
		if inBody != nil || inHeaders != nil && !n.Fields.InBody() {
			continue
		}
		if err := rd.request.Screen(n.Fields); err != nil {
			rd.reject(n, err)
		}
	}
	switch {
	case inHeaders == nil || inHeaders.Verify != nil:
		return inHeaders, inBody
	case inBody == nil:
		return nil, inHeaders
	case !inBody.exact:
		// The app may take it for another route, and check the headers there.
		rd.reject(inHeaders.door, errTwoLogins)
	}
	// One answer cannot settle two logins, and the route is the form's own.
	return nil, inBody
}
