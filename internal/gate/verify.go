package gate

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/web"
)

// Verify says how to ask the app about a request's credentials before it is
// forwarded. The request's own answer may come only after a long upload, may be
// the same for a wrong password and a missing right, and may not be about the
// named user at all.
type Verify struct {
	Target *url.URL // a path that answers 401 to wrong credentials, and 200 to right ones

	// User is where that answer may name the user, as paths in its JSON. If it
	// is set, a 200 that names someone else earns nothing.
	User []string

	// Bearer asks about the token in Basic credentials as a bearer token. The app
	// might otherwise also try it as a password, with no ceiling on the name.
	Bearer bool
}

// verifyGap is how long right credentials are not asked about again, so that a burst such
// as a clone costs the app one further password check and not three. They still have to
// pass the guard, and they earn nothing anew.
const verifyGap = 10 * time.Second

// verify asks the app about an attempt's credentials, and reports whether the request
// goes on. If the app has not said either way, it returns the attempt unsettled, for
// the request's own answer to settle.
func (x *Exchange) verify(a *attempt) (unsettled *attempt, goesOn bool) {
	g := x.gate
	id := a.fingerprint()
	if _, found := g.verified.find(id); found {
		a.settle(Neutral)
		return nil, true
	}

	var reached atomic.Bool
	ctx, cancel := context.WithTimeoutCause(notingConnection(a.ctx, &reached), a.guard.LapseAfter()-lapseMargin, errNoAnswer)
	defer cancel()
	defer context.AfterFunc(g.opts.Work.stopping, cancel)()
	answer, err := x.askAbout(ctx, a.claim)
	if err != nil {
		if a.settleUnanswered(reached.Load()); !a.DryRun {
			x.answerAppFailure(ctx, err)
		}
		return nil, a.DryRun
	}

	v := a.JudgeVerification(&answer, a.user)
	if answer.Status != http.StatusForbidden { // which a token with few rights gets every time
		a.noteVerdict(g.opts.Log, v, a.exact)
	}
	if v == Inconclusive && !isTroubled(answer.Status) {
		return a, true
	}
	if v == Success {
		who := a.identifyByVerification(&answer)
		who.NoDevice = true // a token would go to programs that keep no cookies
		if result := a.succeed(who); result.Blocked {
			web.PauseUntil(x.Request.Context(), a.earliest)
			x.refuse(a.claim, blocked(result))
			return nil, false
		}
		g.verified.add(id, who, verifyGap)
		return nil, true
	}
	if a.settle(v); a.DryRun {
		return nil, true
	}
	web.PauseUntil(x.Request.Context(), a.earliest)
	for _, name := range []string{"Www-Authenticate", "Retry-After"} {
		x.w.Header()[name] = answer.Header[name]
	}
	web.WriteHeader(x.w, answer.Status, answer.Header.Get("Content-Type"))
	_, _ = x.w.Write(answer.Body) // fails only if the client has left
	return nil, false
}

// askAbout sends the app a request with nothing of the client's but its credentials.
func (x *Exchange) askAbout(ctx context.Context, c *claim) (Answer, error) {
	question := &http.Request{Method: http.MethodGet, URL: new(*c.Verify.Target), Host: x.Request.Host, Header: http.Header{}}
	question.Header.Set("User-Agent", "slowdoor")
	for _, name := range c.Fields.Headers() {
		question.Header[name] = x.Request.Header[name]
	}
	if c.Verify.Bearer {
		question.Header.Set("Authorization", "Bearer "+tokenInBasic(x.Request))
	}
	resp, err := x.ask(x, question.WithContext(ctx))
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	return ReadAnswer(resp, true)
}

// tokenInBasic follows git hosts, which take the name for the token if the password
// is empty or a filler. Escaping changes no real token, and makes any other fit a header.
func tokenInBasic(r *http.Request) string {
	name, token, _ := r.BasicAuth()
	if token == "" || token == "x-oauth-basic" {
		token = name
	}
	return url.PathEscape(token)
}
