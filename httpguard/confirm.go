package httpguard

import (
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// HoldIfNeeded is for a right secret, before Succeed. If the guard's [slowdoor.Confirm] calls
// for it, it settles the attempt as [slowdoor.Attempt.Hold] does, with the account's names.
// Log the client in only if both results are nil.
func (a *Attempt) HoldIfNeeded(names ...string) (*slowdoor.Hold, error) {
	needs, err := a.attempt.NeedsConfirmation(a.r.Context())
	if err != nil {
		a.Cancel()
	}
	if !needs || err != nil {
		return nil, err
	}
	a.decided.Store(true)
	hold, err := a.attempt.Hold(a.r.Context(), names...)
	if err != nil {
		return nil, err
	}
	return &hold, nil
}

// Claim makes the request's browser known if the code is right, or if its held login has been
// confirmed. It sets the device cookie. The errors are those of [slowdoor.Guard.Claim].
func (l Login) Claim(w http.ResponseWriter, r *http.Request, waiting, code string) error {
	login, https := l.describe(r)
	result, err := l.Guard.Claim(r.Context(), waiting, code, login)
	web.SetDevice(w, r, result.Device, https)
	return err
}
