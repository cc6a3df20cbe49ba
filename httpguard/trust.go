package httpguard

import (
	"net/http"

	"github.com/slowdoor/slowdoor/internal/web"
)

// Trust makes the request's browser and address known for a user who has proved
// themselves in another way, such as by a second factor or a password reset. It
// sets the device cookie, so call it before writing the response.
func (l Login) Trust(w http.ResponseWriter, r *http.Request, user string) error {
	login, https := l.describe(r)
	login.User = user
	result, err := l.Guard.Trust(r.Context(), login)
	web.SetDevice(w, r, result.Device, https)
	return err
}

// Forget voids a user's device tokens and known addresses, in the request's
// realm. After a password reset, call it and then [Login.Trust].
func (l Login) Forget(r *http.Request, user string) error {
	login, _ := l.describe(r)
	login.User = user
	return l.Guard.Forget(r.Context(), login)
}
