package httpguard

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Error answers a request for which [slowdoor.Guard.Begin] returned err.
//
// A refusal is 429 with Retry-After. Browsers get a page that says why, how long to
// wait and what else to try, git gets plain text, and others JSON. It never names the
// rule. A login that no rule can count is 400, and any other error is 503.
//
// For a challenge, browsers get a page that solves it and goes back to the form.
// The JSON has the challenge, and the pass goes in the header X-Slowdoor-Pass.
func Error(w http.ResponseWriter, r *http.Request, err error) { Login{}.refuse(w, r, err) }

func (l Login) refuse(w http.ResponseWriter, r *http.Request, err error) {
	web.AnswerError(w, r, err, func() web.WaysIn {
		return web.WaysIn{
			LoginPage: cmp.Or(l.Page, web.FormPage(r), web.OwnAddress(r).String()),
			Devices:   l.Guard != nil && web.KnowsDevices(l.Guard),
		}
	})
}

func asRefusal(err error) *slowdoor.RefusedError {
	refusal, _ := errors.AsType[*slowdoor.RefusedError](err)
	return refusal
}
