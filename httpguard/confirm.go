package httpguard

import (
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor"
)

// HoldIfNeeded is for a right secret, before Succeed. If the guard's [slowdoor.Confirm] calls
// for it, it settles the attempt as [slowdoor.Attempt.Hold] does, with the account's names.
// Those default to what [Login.Account] has found. Log the client in only if both results are nil.
func (a *Attempt) HoldIfNeeded(names ...string) (*slowdoor.Hold, error) {
	needs, err := a.attempt.NeedsConfirmation(a.r.Context())
	if err != nil {
		a.Cancel()
	}
	if !needs || err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = slices.DeleteFunc([]string{a.account.Account, a.account.Email}, func(name string) bool { return name == "" })
	}
	a.decided.Store(true)
	hold, err := a.attempt.Hold(a.r.Context(), names...)
	if err != nil {
		return nil, err
	}
	return &hold, nil
}

// Claim makes the request's client known if the code is right, or if its held login has been
// confirmed. It gives the client its device token. The errors are those of [slowdoor.Guard.Claim].
func (l Login) Claim(w http.ResponseWriter, r *http.Request, waiting, code string) error {
	login, device := l.describe(r, "")
	result, err := l.Guard.Claim(r.Context(), waiting, code, login)
	device.give(w, r, result.Device)
	return err
}
