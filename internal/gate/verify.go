package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"sync"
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

// verify asks the app about an attempt's credentials, and reports whether the request
// goes on. If the app has not said either way, it returns the attempt unsettled, for
// the request's own answer to settle.
func (x *Exchange) verify(a *attempt) (unsettled *attempt, goesOn bool) {
	g := x.gate
	id := sha256.Sum256(fmt.Appendf(nil, "%p %v %q %q", a.door, a.login.IP, a.user, a.secret))
	if g.verified.has(id) {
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
	isTroubled := answer.Status == http.StatusTooManyRequests || answer.Status >= http.StatusInternalServerError
	if v == Inconclusive && !isTroubled {
		return a, true
	}
	a.settle(v) // a token would go to programs that keep no cookies, so none is set
	if v == Success {
		g.verified.add(id)
	}
	if v == Success || a.DryRun {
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

const (
	recentLife = 10 * time.Second
	maxRecent  = 10_000
)

// recent holds the credentials that were right a moment ago, so that a burst
// such as a clone costs the app one further password check and not three. They
// still have to pass the guard, and they earn nothing anew.
type recent struct {
	mu  sync.Mutex
	ids map[[sha256.Size]byte]bool
}

func (r *recent) has(id [sha256.Size]byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids[id]
}

func (r *recent) add(id [sha256.Size]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ids == nil {
		r.ids = map[[sha256.Size]byte]bool{}
		time.AfterFunc(recentLife, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ids = nil
		})
	}
	if len(r.ids) < maxRecent {
		r.ids[id] = true
	}
}
