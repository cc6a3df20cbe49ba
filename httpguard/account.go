package httpguard

import (
	"cmp"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// In returns a copy of the Login for one tenant, whatever its Realm says. It is for a
// tenant that only the handler can tell, such as one that is named in the body:
//
//	attempt, ok := login.In(body.Tenant).Begin(w, r, body.Name, body.Password)
func (l Login) In(realm string) Login {
	l.Realm = func(*http.Request) string { return realm }
	return l
}

// lookUp asks [Login.Account] whose name a login has.
func (l Login) lookUp(r *http.Request, login *slowdoor.Login) (slowdoor.Identity, error) {
	if l.Account == nil || login.User == "" {
		return slowdoor.Identity{}, nil
	}
	return l.Account(r, login.Realm, login.User)
}

// complete returns the identity that a handler has given, with what it lacks filled in from
// the one that was looked up, and from the request.
func complete(given, found slowdoor.Identity, r *http.Request) slowdoor.Identity {
	if given.Account == "" && given.ID == "" && given.Email == "" {
		given.Account, given.ID, given.Email, given.Unique = found.Account, found.ID, found.Email, found.Unique
	}
	given.DeviceName = cmp.Or(given.DeviceName, found.DeviceName, web.DeviceName(r))
	given.NoDevice = given.NoDevice || found.NoDevice
	return given
}
