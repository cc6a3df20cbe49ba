package httpguard

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Basic returns middleware that requires HTTP Basic authentication. The prompt
// is the realm that browsers show.
//
// Check reports whether the password is that user's. An error from it means
// that it could not tell: nothing is counted, and the answer is 503. The
// attempt is settled before the next handler runs, however long that takes.
//
// A request does its work along with its login, so none can be held for the owner. One
// that [slowdoor.Config.Confirm] would hold is refused unchecked, with [slowdoor.ErrUnconfirmed].
//
// [ByUser] then keys by the realm and the account that [Login.Account] has found. Without
// that it goes by the name as it was typed, and each spelling has its own budget.
func (l Login) Basic(prompt string, check func(r *http.Request, user, password string) (bool, error)) func(http.Handler) http.Handler {
	b := basic{l, "Basic realm=" + strconv.Quote(prompt) + `, charset="UTF-8"`, check}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if out, user := b.authenticate(w, r); out != nil {
				next.ServeHTTP(out, WithUser(r, user))
				keepUncached(out) // for a handler that wrote nothing
			}
		})
	}
}

type basic struct {
	login     Login
	challenge string
	check     func(r *http.Request, user, password string) (bool, error)
}

// authenticate returns the writer for the next handler and the key for [ByUser]. The
// writer is nil if it has answered.
func (b basic) authenticate(w http.ResponseWriter, r *http.Request) (_ http.ResponseWriter, key string) {
	user, password, ok := r.BasicAuth()
	if !ok {
		b.deny(w)
		return nil, ""
	}
	a, ok := b.login.Begin(w, r, user, password)
	if !ok {
		return nil, ""
	}
	defer a.Fail()

	var right bool
	unconfirmed, err := a.attempt.NeedsConfirmation(r.Context())
	if unconfirmed {
		err = slowdoor.ErrUnconfirmed
	} else if err == nil {
		right, err = b.check(r, user, password)
	}
	switch {
	case err != nil:
		a.Cancel()
		a.refuse(err)
		return nil, ""
	case !right:
		a.Fail()
		b.deny(w)
		return nil, ""
	}

	result := a.succeed(slowdoor.Identity{})
	if result.Blocked {
		a.refuse(blocked(result))
		return nil, ""
	}
	// Renewing a device's token on every request would keep every response out of caches.
	if result.Device != "" && a.attempt.Lane() != slowdoor.LaneDevice {
		a.device.give(w, r, result.Device)
		w = uncached{w}
	}
	return w, b.userKey(r, cmp.Or(a.account.Account, user))
}

func (b basic) deny(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", b.challenge)
	web.WriteDetail(w, http.StatusUnauthorized, "A valid user name and password are required.")
}

func (b basic) userKey(r *http.Request, user string) string {
	if b.login.Realm == nil {
		return user
	}
	return strconv.Quote(ident.CountedRealm(b.login.Realm(r))) + user // the quotes keep the two apart
}
