package httpguard

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Refusal is what [Login.Refuse] has to tell a client whose login may not go on.
type Refusal struct {
	// Status is 429 for the guard's refusal, 400 for a login that no rule can count, and
	// 503 for any other error.
	Status int

	// With a 429, RetryAfter is how long to wait, in whole seconds. If Challenge is set, the
	// client can solve that instead, and send the login again with the pass in [PassHeader].
	RetryAfter time.Duration
	Challenge  *slowdoor.Challenge

	// Err is the cause, such as a *[slowdoor.RefusedError]. Keep it from the client, since
	// the rule that it names would tell a guesser what to change. [Error] gives the
	// default answer for it.
	Err error `json:"-"`
}

// Error answers a request for which [slowdoor.Guard.Begin] returned err.
//
// A refusal is 429 with Retry-After. Browsers get a page that says why, how long to
// wait and what else to try, git gets plain text, and others JSON. It never names the
// rule. A login that no rule can count is 400, and any other error is 503.
//
// For a challenge, browsers get a page that solves it and goes back to the form.
// The JSON has the challenge, and the pass goes in [PassHeader].
func Error(w http.ResponseWriter, r *http.Request, err error) { Login{}.refuse(w, r, err) }

// unconfirmedWait is the wait for a client that has to confirm a login, and cannot.
const unconfirmedWait = time.Minute

func newRefusal(err error) Refusal {
	switch refused := asRefusal(err); {
	case refused != nil:
		return Refusal{http.StatusTooManyRequests, refused.RetryAfter, refused.Challenge, err}
	case errors.Is(err, slowdoor.ErrUnconfirmed):
		return Refusal{Status: http.StatusTooManyRequests, RetryAfter: unconfirmedWait, Err: err}
	case errors.Is(err, slowdoor.ErrIncomplete):
		return Refusal{Status: http.StatusBadRequest, Err: err}
	}
	return Refusal{Status: http.StatusServiceUnavailable, Err: err}
}

func (l Login) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := newRefusal(err)
	if refusal.Status == http.StatusTooManyRequests {
		web.SetRetryAfter(w, refusal.RetryAfter)
	}
	switch {
	case l.Refuse != nil:
		w.Header().Set("Cache-Control", "no-store")
		l.Refuse(w, r, refusal)
	case errors.Is(err, slowdoor.ErrUnconfirmed):
		web.Message(r, "held.title", "held.program").Answer(w, r, refusal.Status)
	default:
		web.AnswerError(w, r, err, func() web.WaysIn {
			return web.WaysIn{
				LoginPage: cmp.Or(l.Page, web.FormPage(r), web.OwnAddress(r).String()),
				Devices:   l.Guard != nil && web.KnowsDevices(l.Guard),
			}
		})
	}
}

func asRefusal(err error) *slowdoor.RefusedError {
	refusal, _ := errors.AsType[*slowdoor.RefusedError](err)
	return refusal
}
