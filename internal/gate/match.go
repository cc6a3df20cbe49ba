package gate

import (
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
)

// matches are the doors that have a request's path.
type matches struct {
	candidates   []claim // with its method too; those spelled exactly come first
	otherMethods []*door
	newPassword  *NewPassword
	closed       []*Closed
}

func (m *matches) isEmpty() bool {
	return len(m.candidates) == 0 && len(m.otherMethods) == 0 && m.newPassword == nil && len(m.closed) == 0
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
	m.closed = g.matchClosed(r, path)
	return m
}

// A rejection is a door's reason not to forward a request that it cannot read safely.
type rejection struct {
	*credential.Error
	by *door
}

// reject logs a rejection, and enforces it unless the door is in a dry run.
func (x *Exchange) reject(by *door, err *credential.Error) {
	x.gate.opts.Log.Info("login_invalid", "guard", by.Guard, "route", by.Match[0].String(),
		"ip", x.Client.IP, "status", err.Status, "detail", err.Detail, "dry_run", by.DryRun)
	if by.DryRun {
		x.dryRejection.CompareAndSwap(nil, &rejection{err, by})
	} else {
		x.rejection.CompareAndSwap(nil, err)
	}
}

// cutoffFor returns what to do if a door's secret turns up in a large body.
func (x *Exchange) cutoffFor(d *door) credential.Cutoff {
	return func(err *credential.Error) (cut bool) {
		x.reject(d, err)
		return !d.DryRun
	}
}

// watchCall sees to it that the rest of a large XML-RPC call cannot make it another
// call than the one by which the doors have judged it.
func (x *Exchange) watchCall(request *credential.Request, m matches) {
	isEnforced := func(c claim) bool { return c.Fields.Uses(credential.XMLRPC) && !c.DryRun }
	enforced := slices.ContainsFunc(m.candidates, isEnforced) || len(m.closed) > 0 && !x.gate.site.DryRun
	x.streamsCall = request.WatchCall(func(err *credential.Error) (cut bool) {
		x.gate.opts.Log.Info("login_invalid", "ip", x.Client.IP, "status", err.Status, "detail", err.Detail, "dry_run", !enforced)
		if enforced {
			x.rejection.CompareAndSwap(nil, err)
		}
		return enforced
	})
}

// answerRejection reports whether the request has been rejected, and if so tells the client why.
func (x *Exchange) answerRejection() bool {
	err := x.rejection.Load()
	switch {
	case err == errName:
		x.answer(err.Status, web.Message(x.Request, "invalid.title", "invalid.name"))
	case err != nil:
		web.WriteDetail(x.w, err.Status, err.Detail)
	}
	return err != nil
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

var (
	errTwoLogins = &credential.Error{Status: http.StatusBadRequest, Detail: "The request has credentials for two logins."}
	errName      = &credential.Error{Status: http.StatusBadRequest, Detail: "No account can have that name. Check it for stray characters."}
)

// readLogins returns the login in a request's headers, and the one in its body or
// query. Either may be nil.
func (x *Exchange) readLogins(request *credential.Request, m matches) (inHeaders, inFields *claim) {
	var readHeaders, readFields []claim
	for _, c := range m.candidates {
		if c.Fields.InBody() {
			readFields = append(readFields, c)
		} else {
			readHeaders = append(readHeaders, c)
		}
	}
	inHeaders, inFields = x.readOne(request, readHeaders), x.readOne(request, readFields)

	for _, d := range m.otherMethods {
		switch {
		case inHeaders != nil && !d.Fields.InBody(): // the headers have been counted
		case inFields != nil && d.Fields.InBody():
			if request.HasOtherSecret(inFields.Fields, d.Fields) {
				x.reject(d, errTwoLogins)
			}
		default:
			if err := request.Screen(d.Fields, x.cutoffFor(d)); err != nil {
				x.reject(d, err)
			}
		}
	}
	if inHeaders != nil && inHeaders.Verify == nil && inFields != nil && !inFields.exact {
		// The app may take it for another route, and check the headers there.
		x.reject(inHeaders.door, errTwoLogins)
	}
	return inHeaders, inFields
}

// readOne reads the first of the candidates whose conditions the request meets.
//
// A door that cannot read the request, or cannot tell whether it is meant, rejects it
// unless the app is sure to find nothing there but what has been counted. That is so
// for an upload on a login's path, and for a form at a door that takes JSON.
func (x *Exchange) readOne(request *credential.Request, candidates []claim) (chosen *claim) {
	var unread []rejection
	for i := range candidates {
		c := &candidates[i]
		meets, err := request.Meets(c.Fields)
		if meets && chosen == nil {
			c.user, c.secret, err = request.Read(c.Fields)
		}
		switch {
		case err != nil:
			unread = append(unread, rejection{err, c.door})
		case meets && chosen == nil:
			chosen = c
		case meets && c.Fields.InBody() && request.HasOtherSecret(chosen.Fields, c.Fields):
			x.reject(c.door, errTwoLogins)
		}
	}

	for _, r := range unread {
		var harmless bool
		if f := r.by.Fields; chosen != nil {
			harmless = !request.HasOtherSecret(chosen.Fields, f) && !request.HasOtherUser(chosen.Fields, f)
		} else {
			harmless = len(f.When) > 0 && request.Exclude(f, x.cutoffFor(r.by))
		}
		if !harmless {
			x.reject(r.by, r.Error)
			return nil
		}
	}
	if chosen == nil {
		return nil
	}
	return x.vet(request, chosen)
}

// vet returns nil for a claim that is not to be put to its guard.
func (x *Exchange) vet(request *credential.Request, c *claim) *claim {
	switch {
	case c.Fields.User.Kind == credential.Basic && credential.IsEmpty(c.secret):
		// git sends the name alone first, and asks for a password only after a 401.
		return nil
	case c.Fields.NamesUser() && len(c.user) > ident.LongestName, c.NamePattern != nil && !c.NamePattern.MatchString(c.user):
		x.reject(c.door, errName)
		return nil
	case c.Fields.InBody() && c.Fields.NamesUser() && len(c.Fields.Secrets) > 0 && x.gate.site.Breach.List != nil:
		c.password = request.Value(c.Fields.Secrets[0])
	}
	return c
}
