package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// This file speaks Dovecot's authentication policy protocol. Dovecot asks "allow"
// before it checks a password, asks again in the very same words after a right
// one, and then sends a "report".
//
// Dovecot's own hash of a password has 12 bits, and the guard remembers three wrong
// ones, so about 3 in 4,096 new guesses are forgiven as repeats. Where there is no
// session id, as from Postfix, a guess made in parallel can pass for the second
// question about another, so up to twice as many get through.
//
// A master user's login counts, and earns trust, under the name that it asks to act as.
// A passdb that changes the name makes Dovecot ask under one name and report under
// another, so the attempt lapses unless the operator sends the original name.

// dovecotMaxWait is under the 2 s after which Dovecot stops waiting and, by
// default, lets the login through.
const dovecotMaxWait = 1200 * time.Millisecond

// A dovecotRequest is the body of either command. Operators can add other fields.
type dovecotRequest struct {
	Login     string `json:"login"`
	Remote    string `json:"remote"`
	PWHash    string `json:"pwhash"`
	SessionID string `json:"session_id"`
	Mech      string `json:"mech"` // not sent by default

	// In a report only.
	Success      bool   `json:"success"`
	PolicyReject bool   `json:"policy_reject"` // deprecated in Dovecot 2.4
	FailType     string `json:"fail_type"`     // since Dovecot 2.4
}

// A dovecotAnswer goes with HTTP status 200. Dovecot takes any other for an error.
type dovecotAnswer struct {
	Status int    `json:"status"` // negative to refuse
	Msg    string `json:"msg"`
}

// A dovecotCall is one request, and the guard that it is for.
type dovecotCall struct {
	dovecotRequest
	notes   // there can be several logins that look alike, since SMTP has no session id
	site    string
	webmail *gate.WebmailLogins
}

// keepsNoToken describes a client of Dovecot or PAM, which has nowhere to keep a device token.
var keepsNoToken = slowdoor.Identity{NoDevice: true}

const dovecotSide = "notes.dovecot"

// countedByProxy takes the place of an attempt's id, for a login that a webmail app makes
// on behalf of one at the proxy.
const countedByProxy = "proxy"

func (a *API) dovecot(w http.ResponseWriter, r *http.Request) error {
	state, params := a.app.Current(), r.URL.Query()
	guard, err := state.Guard(cmp.Or(params.Get("site"), params.Get("users")), params.Get("guard"))
	if err != nil {
		return err
	}
	command := params.Get("command")
	if command != "allow" && command != "report" {
		return badRequest("The parameter command must be allow or report.")
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	c := dovecotCall{site: guard.Site.Name, webmail: state.Webmail}
	if !params.Has("site") && params.Has("users") {
		c.site = "dovecot"
	}
	if json.Unmarshal(body, &c.dovecotRequest) != nil {
		return badRequest("The body is not a request of Dovecot's.")
	}
	c.notes = a.openNotes(dovecotSide, a.dovecotKeys, guard, c.SessionID, c.Login, c.Remote, c.PWHash)

	var answer dovecotAnswer
	if command == "allow" {
		answer, err = c.allow(r.Context())
	} else {
		err = c.report(context.WithoutCancel(r.Context()))
	}
	if err != nil {
		return err
	}
	return ok(w, answer)
}

func (c *dovecotCall) login() slowdoor.Login {
	ip, _ := clientip.Parse(c.Remote) // a local socket has none
	login := slowdoor.Login{Site: c.site, User: c.Login, IP: ip, Secret: c.PWHash, MaxWait: dovecotMaxWait}
	// Other mechanisms never show Dovecot the password, so all guesses have one
	// hash, and would be forgiven as repeats.
	if !slices.Contains([]string{"", "PLAIN", "LOGIN"}, strings.ToUpper(c.Mech)) {
		login.Secret = ""
	}
	return login
}

// allow begins an attempt, unless this is the second question about one.
func (c *dovecotCall) allow(ctx context.Context) (dovecotAnswer, error) {
	var second bool
	err := c.change(ctx, func(f *inFlight) bool {
		second, f.asksMore = f.asksMore, false
		return second
	})
	if err != nil || second {
		return dovecotAnswer{}, err
	}

	login := c.login()
	if announced, err := c.webmail.Take(ctx, login.User, login.IP); announced {
		return dovecotAnswer{}, c.keep(ctx, countedByProxy)
	} else if err != nil {
		return dovecotAnswer{}, err
	}

	attempt, err := c.guard.Begin(ctx, login)
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return dovecotAnswer{Status: -1, Msg: "Too many attempts. Please try again in " + web.InWords(refusal.RetryAfter) + "."}, nil
	}
	if len(c.Login) > ident.LongestName && errors.Is(err, slowdoor.ErrIncomplete) { // after an error, Dovecot would check the password
		return dovecotAnswer{Status: -1, Msg: "The user name is too long."}, nil
	}
	if err != nil {
		return dovecotAnswer{}, err
	}
	return dovecotAnswer{}, c.keep(ctx, attempt.ID())
}

// report settles an attempt.
func (c *dovecotCall) report(ctx context.Context) error {
	if c.PolicyReject || c.FailType == "policy" {
		return nil // it holds no place, and counting it would let a lock feed itself
	}
	id, err := c.take(ctx)
	if err != nil {
		return err
	}

	// Without an attempt, Dovecot has not asked, or has not waited for the answer. Or the proxy
	// has counted the login. The webmail's host then becomes known, for the logins that it
	// makes at every click.
	attempt, notFound := c.guard.Resume(id)
	// After an internal failure, another passdb may still have checked the password.
	switch noVerdict := c.FailType == "internal"; {
	case notFound != nil && c.Success:
		_, err = c.guard.TrustAs(ctx, c.login(), keepsNoToken)
	case notFound != nil && noVerdict, id == countedByProxy:
	case notFound != nil: // Dovecot reports a malformed login without asking first
		err = failUnasked(ctx, c.guard, c.login())
	case c.Success:
		_, err = attempt.SucceedAs(ctx, keepsNoToken)
	case noVerdict:
		_, err = attempt.Inconclusive(ctx)
	case c.FailType == "account":
		_, err = attempt.FailUnknownUser(ctx)
	default:
		_, err = attempt.Fail(ctx)
	}
	return err
}
