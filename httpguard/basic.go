package httpguard

import (
	"net/http"
	"strconv"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Basic returns middleware that requires HTTP Basic authentication. The prompt
// is the realm that browsers show.
//
// Check reports whether the password is that user's. An error from it means
// that it could not tell: nothing is counted, and the answer is 503. The
// attempt is settled before the next handler runs, however long that takes.
//
// [ByUser] then keys by the realm and the name as it was typed. If an account has
// several spellings, call [WithUser] with its id, or each has its own budget.
func (l Login) Basic(prompt string, check func(r *http.Request, user, password string) (bool, error)) func(http.Handler) http.Handler {
	challenge := "Basic realm=" + strconv.Quote(prompt) + `, charset="UTF-8"`
	deny := func(w http.ResponseWriter) {
		w.Header().Set("WWW-Authenticate", challenge)
		web.WriteDetail(w, http.StatusUnauthorized, "A valid user name and password are required.")
	}

	// authenticate returns the writer for the next handler, or nil if it has answered.
	authenticate := func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		user, password, ok := r.BasicAuth()
		if !ok {
			deny(w)
			return nil
		}
		a, ok := l.Begin(w, r, user, password)
		if !ok {
			return nil
		}
		defer a.Fail()
		switch right, err := check(r, user, password); {
		case err != nil:
			a.Cancel()
			l.report(r, err)
			web.Message(r, "busy.title", "busy.detail").WithLinks(r, web.AgainLink(r)).Answer(w, r, http.StatusServiceUnavailable)
			return nil
		case !right:
			a.Fail()
			deny(w)
			return nil
		case a.attempt.Lane() == slowdoor.LaneDevice:
			// The client already has the device cookie. Setting it again on every request would keep
			// every response out of caches.
			a.settle(a.attempt.Succeed)
			return w
		case a.Succeed().Device != "":
			return uncached{w}
		default:
			return w
		}
	}

	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if out := authenticate(w, r); out != nil {
				next.ServeHTTP(out, WithUser(r, l.basicUser(r)))
				keepUncached(out) // for a handler that wrote nothing
			}
		})
	}
}

func (l Login) basicUser(r *http.Request) string {
	user, _, _ := r.BasicAuth()
	if l.Realm == nil {
		return user
	}
	return strconv.Quote(l.Realm(r)) + user // the quotes keep the two apart
}
