package httpguard

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

var sameOrigin http.CrossOriginProtection

// UnlockToken is [slowdoor.Guard.UnlockToken] for a user in the request's realm.
func (l Login) UnlockToken(r *http.Request, user string) (string, error) {
	login, _ := l.describe(r, user)
	return l.Guard.UnlockToken(r.Context(), login)
}

// Unlock serves unlock links: its own URL, with ?token= and a token from
// [Login.UnlockToken]. The token knows its realm.
//
//	mux.HandleFunc("/account/unlock", login.Unlock)
//
// Fetching a link only shows a button, so a mail scanner that follows the link does not
// use it up. Pressing the button sets the device cookie. A link that is used or expired
// gets 410 at once, and one for a blocked user or address gets 403.
//
// An app posts to the link with [DeviceHeader], and is answered in JSON.
func (l Login) Unlock(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && sameOrigin.Check(r) != nil {
		web.Message(r, "unlock.foreign.title", "unlock.foreign.text").WithLinks(r).Write(w, r, http.StatusForbidden)
		return
	}
	const maxForm = 4 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	login, device := l.describe(r, "")
	token, back := r.FormValue("token"), web.LoginLink(r, l.Page)

	answer := web.Page.Write
	if device.inHeader {
		answer = web.Page.Answer
	}

	var result slowdoor.Result
	err := l.Guard.CheckUnlock(r.Context(), token, login)
	if err == nil && r.Method == http.MethodPost {
		result, err = l.Guard.Unlock(r.Context(), token, login)
	}
	switch {
	case err == nil && r.Method != http.MethodPost:
		// The random text lets a double click succeed twice, in this browser alone.
		token, _, _ = strings.Cut(token, ".")
		page, say := web.Message(r, "unlock.title", "unlock.text"), web.LanguageOf(r)
		page.Form = &web.Form{Hidden: map[string]string{"token": token + "." + rand.Text()}, Button: say.Text("unlock.button")}
		page.Write(w, r, http.StatusOK)
	case err == nil:
		device.give(w, r, result.Device)
		answer(web.Message(r, "unlock.done.title", "unlock.done.text").WithLinks(r, back), w, r, http.StatusOK)
	case errors.Is(err, slowdoor.ErrNotFound):
		answer(web.Message(r, "unlock.gone.title", "unlock.gone.text").WithLinks(r, back), w, r, http.StatusGone)
	case asRefusal(err) != nil:
		answer(web.BlockedPage(r), w, r, http.StatusForbidden)
	default:
		l.report(r, err)
		answer(web.Message(r, "later.title", "unlock.unavailable").WithLinks(r, web.AgainLink(r)), w, r, http.StatusServiceUnavailable)
	}
}
