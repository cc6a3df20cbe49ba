package drill

import (
	"net/http"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

// wasAdmitted reports whether a plain login has passed its guard. An HTTP server's
// own 400 for a malformed request cannot be told from the app's.
func (r *reply) wasAdmitted() bool { return r.origin == fromApp && r.Status != http.StatusBadRequest }

// end returns when a refusal ends, or zero if it does not say.
func (r *reply) end() time.Time {
	if r.wait() == 0 {
		return time.Time{}
	}
	return time.Now().Add(r.wait())
}

// passes reports whether the door's tests take an answer for a right password.
func (t *target) passes(r *reply) bool {
	switch {
	case r.origin != fromApp:
		return false
	case t.Drill.Success != nil:
		return (&gate.Login{Success: t.Drill.Success}).Judge(&r.Answer) == gate.Success
	case t.Verify != nil:
		// The drill sees the answer to the request itself, for which there are no tests.
		return r.Status/100 == 2 || r.Status == t.rightStatus
	}
	verdict := t.Judge(&r.Answer)
	return verdict == gate.Success || verdict == gate.Pending
}

// loginCookies learns which cookies the app sets only for a right password. They
// show that a disguise got in even if the answer is not the one that the tests expect.
type loginCookies struct{ right, other []string }

func (c *loginCookies) learn(r *reply, isRight bool) {
	for _, cookie := range r.LiveCookies() {
		if isRight && cookie.Name != web.DeviceCookie {
			c.right = append(c.right, cookie.Name)
		} else {
			c.other = append(c.other, cookie.Name)
		}
	}
}

func (c *loginCookies) areSetBy(r *reply) bool {
	return r.origin == fromApp && slices.ContainsFunc(r.LiveCookies(), func(cookie *http.Cookie) bool {
		return slices.Contains(c.right, cookie.Name) && !slices.Contains(c.other, cookie.Name)
	})
}

// looksIn reports whether an answer may be a login's. Only a wrong password in the
// same disguise can show that it is one.
func (a *accountDrill) looksIn(t *target, r *reply) bool { return t.passes(r) || a.cookies.areSetBy(r) }
