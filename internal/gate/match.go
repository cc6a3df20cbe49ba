package gate

import (
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
)

// matches are the doors that have a request's path.
type matches struct {
	candidates   []claim // with its method too; those spelled exactly come first
	otherMethods []*door
	newPassword  *NewPassword
}

func (m *matches) isEmpty() bool {
	return len(m.candidates) == 0 && len(m.otherMethods) == 0 && m.newPassword == nil
}

// takesForm reports whether the request could be a form that an enforced door reads.
func (m *matches) takesForm() bool {
	return slices.ContainsFunc(m.candidates, func(c claim) bool { return c.Fields.Uses(credential.Form) && !c.DryRun })
}

// A claim is a request as one door reads it: who is logging in, and with what.
type claim struct {
	*door
	exact        bool // the request is spelled as one of the patterns is
	user, secret string
	password     string // set if it is to be looked up among leaked ones once it proves right
}

func (g *Gate) match(r *http.Request, path route.Path) (m matches) {
	var loose []claim
	for _, d := range g.doors {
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
			m.otherMethods = append(m.otherMethods, d)
		case exact:
			m.candidates = append(m.candidates, claim{door: d, exact: true})
		default:
			loose = append(loose, claim{door: d})
		}
	}
	m.candidates, m.newPassword = append(m.candidates, loose...), g.site.Breach.match(r.Method, path)
	return m
}

// reject logs that a door cannot read the request safely. The first such reason
// of a door that is not in a dry run keeps the request from the app.
func (x *Exchange) reject(by *door, err *credential.Error) {
	x.gate.opts.Log.Info("login_invalid", "guard", by.Guard, "route", by.Match[0].String(),
		"ip", x.Client.IP, "status", err.Status, "detail", err.Detail, "dry_run", by.DryRun)
	if x.rejection == nil && !by.DryRun {
		x.rejection = err
	}
}

// answerRejection reports whether the request has been rejected, and if so tells the client why.
func (x *Exchange) answerRejection() bool {
	if x.rejection != nil {
		web.WriteDetail(x.w, x.rejection.Status, x.rejection.Detail)
	}
	return x.rejection != nil
}

// checkAuthorization reports whether a request may go on as far as that header is
// concerned. It covers every path, since an app may take Basic on more than it says.
func (x *Exchange) checkAuthorization() bool {
	if d := x.gate.basicDoor; d != nil {
		if err := credential.NewRequest(x.Request).CheckAuthorization(); err != nil {
			x.reject(d, err)
		}
	}
	return !x.answerRejection()
}

var errTwoLogins = &credential.Error{Status: http.StatusBadRequest, Detail: "The request has credentials for two logins."}

// readLogins returns the login that has to be verified before the request is
// forwarded, and the one that the app's answer settles. Either may be nil.
func (x *Exchange) readLogins(request *credential.Request, m matches) (verifyFirst, login *claim) {
	inHeaders, inBody := x.readFirst(request, m.candidates, false), x.readFirst(request, m.candidates, true)
	for _, d := range m.otherMethods {
		// A login that matched has already counted its own part of the request.
		if inBody != nil || inHeaders != nil && !d.Fields.InBody() {
			continue
		}
		if err := request.Screen(d.Fields); err != nil {
			x.reject(d, err)
		}
	}
	switch {
	case inHeaders == nil || inHeaders.Verify != nil:
		return inHeaders, inBody
	case inBody == nil:
		return nil, inHeaders
	case !inBody.exact:
		// The app may take it for another route, and check the headers there.
		x.reject(inHeaders.door, errTwoLogins)
	}
	// One answer cannot settle two logins, and the route is the form's own.
	return nil, inBody
}

// readFirst reads the first of the candidates that looks at the body, or else at
// the headers, and whose conditions the request meets.
func (x *Exchange) readFirst(request *credential.Request, candidates []claim, inBody bool) *claim {
	for _, c := range candidates {
		if c.Fields.InBody() != inBody {
			continue
		}
		meets, err := request.Meets(c.Fields)
		if meets {
			c.user, c.secret, err = request.Read(c.Fields)
		}
		switch {
		case err != nil:
			x.reject(c.door, err)
			return nil
		case !meets:
			continue
		case c.Fields.User.Kind == credential.Basic && credential.IsEmpty(c.secret):
			// git sends the name alone first, and asks for a password only after a 401.
			return nil
		case inBody && c.Fields.NamesUser() && len(c.Fields.Secrets) > 0 && x.gate.site.Breach.List != nil:
			c.password = request.Value(c.Fields.Secrets[0])
		}
		return &c
	}
	return nil
}
