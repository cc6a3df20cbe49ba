package httpguard

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Trust makes the request's browser and address known for a user who has proved
// themselves in another way, such as by a second factor or a password reset. It
// sets the device cookie, so call it before writing the response.
func (l Login) Trust(w http.ResponseWriter, r *http.Request, user string) error {
	_, err := l.TrustAs(w, r, user, slowdoor.Identity{})
	return err
}

// TrustAs is Trust, and also says whose account it is, as [Attempt.SucceedAs] does.
func (l Login) TrustAs(w http.ResponseWriter, r *http.Request, user string, who slowdoor.Identity) (slowdoor.Result, error) {
	login, https := l.describe(r)
	login.User, who.DeviceName = user, cmp.Or(who.DeviceName, web.DeviceName(r))
	result, err := l.Guard.TrustAs(r.Context(), login, who)
	web.SetDevice(w, r, result.Device, https)
	return result, err
}

// Forget voids a user's device tokens and known addresses, in the request's
// realm. After a password reset, call it and then [Login.Trust].
//
// A *[slowdoor.SpellingError] goes to OnError and is not returned, or anyone could stop a
// newcomer's reset by logging in under a name that looks like theirs.
func (l Login) Forget(r *http.Request, user string) error {
	login, _ := l.describe(r)
	login.User = user
	err := l.Guard.Forget(r.Context(), login)
	if _, isMisspelt := errors.AsType[*slowdoor.SpellingError](err); isMisspelt {
		l.report(r, err)
		return nil
	}
	return err
}
