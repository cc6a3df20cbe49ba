package httpguard

import (
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

var sameOrigin http.CrossOriginProtection

// Unlock serves unlock links: its own URL, with ?token= and a token from
// [slowdoor.Guard.UnlockToken].
//
//	mux.HandleFunc("/account/unlock", login.Unlock)
//
// Fetching a link only shows a button, so a mail scanner that follows the link does not
// use it up. Pressing the button sets the device cookie.
func (l Login) Unlock(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		web.ConfirmUnlockPage(w, r.URL.Query().Get("token"))
		return
	}
	if sameOrigin.Check(r) != nil {
		web.MessagePage(w, http.StatusForbidden, "This came from another site", "Open the link itself. If you did, a proxy in front is changing the Host header.")
		return
	}
	const maxForm = 4 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	login, https := l.describe(r)
	switch result, err := l.Guard.Unlock(r.Context(), r.FormValue("token"), login); {
	case err == nil:
		web.SetDevice(w, result.Device, https)
		web.MessagePage(w, http.StatusOK, "This browser is known", "You can now log in from here.")
	case errors.Is(err, slowdoor.ErrNotFound):
		web.MessagePage(w, http.StatusGone, "This link does not work", "It has been used, has expired, or is incomplete. Ask for a new one.")
	default:
		l.report(r, err)
		web.MessagePage(w, http.StatusServiceUnavailable, "Please try again later", "The link cannot be checked right now.")
	}
}
