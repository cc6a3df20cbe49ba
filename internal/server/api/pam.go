package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// This file answers "slowdoor pam", which PAM runs as a new process for each step of a login.

// The steps of a login through PAM.
const (
	PAMBegin   = "begin"
	PAMFailure = "failure"
	PAMSuccess = "success"
	PAMSession = "session" // a login of any kind has succeeded, perhaps with a key
)

// PAMMaxWait is how long a login waits for those in flight. The command waits for longer,
// since it lets a login through if it gets no answer.
const PAMMaxWait = 3 * time.Second

const pamSide = "notes.pam"

// A PAMRequest has no password. For a name that has no account, sshd replaces the password
// with a filler, so forgiving repeated ones would tell real names from invented ones.
type PAMRequest struct {
	Step  string `json:"step"`
	Site  string `json:"site,omitempty"`
	Users string `json:"users,omitempty"`
	Guard string `json:"guard,omitempty"`
	User  string `json:"user"`
	IP    string `json:"ip,omitempty"`
}

func (a *API) pam(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[PAMRequest](w, r)
	if err != nil {
		return err
	}
	guard, err := a.app.Current().Guard(cmp.Or(req.Site, req.Users, config.PAMSite), req.Guard)
	if err != nil {
		return err
	}
	ip, err := clientip.Parse(req.IP)
	if err != nil && req.IP != "" {
		return badRequest("The field ip is not an IP address.")
	}
	login := slowdoor.Login{Site: cmp.Or(req.Site, config.PAMSite), User: req.User, IP: ip, MaxWait: PAMMaxWait}
	notes := a.openNotes(pamSide, a.pamKeys, guard, req.User, req.IP)

	decision := Decision{Allowed: true}
	switch ctx := context.WithoutCancel(r.Context()); req.Step {
	case PAMBegin:
		decision, err = beginForPAM(r.Context(), notes, login)
	case PAMFailure, PAMSuccess:
		err = settleForPAM(ctx, notes, login, req.Step == PAMSuccess)
	case PAMSession:
		_, err = guard.TrustAs(ctx, login, keepsNoToken)
	default:
		err = badRequest("The field step must be begin, failure, success or session.")
	}
	if err != nil {
		return err
	}
	return ok(w, decision)
}

func beginForPAM(ctx context.Context, n notes, login slowdoor.Login) (Decision, error) {
	if len(login.User) > ident.LongestName { // after an error, the password would be checked
		return Decision{}, nil
	}
	attempt, err := n.guard.Begin(ctx, login)
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return Decision{Reason: refusal.Reason, Rule: refusal.Rule, RetryAfter: web.Seconds(refusal.RetryAfter)}, nil
	}
	if err != nil {
		return Decision{}, err
	}
	return Decision{Allowed: true}, n.keep(ctx, attempt.ID())
}

func settleForPAM(ctx context.Context, n notes, login slowdoor.Login, wasRight bool) error {
	id, err := n.take(ctx)
	if err != nil {
		return err
	}
	// Without an attempt, the first step has not reached any server.
	switch attempt, notFound := n.guard.Resume(id); {
	case notFound != nil && wasRight:
		_, err = n.guard.TrustAs(ctx, login, keepsNoToken)
	case notFound != nil:
		err = failUnasked(ctx, n.guard, login)
	case wasRight:
		_, err = attempt.SucceedAs(ctx, keepsNoToken)
	default:
		_, err = attempt.Fail(ctx)
	}
	return err
}
