package httpguard

import (
	"errors"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor"
)

// Trust makes the request's client and address known for a user who has proved
// themselves in another way, such as by a second factor or a password reset. It
// gives the client its device token, so call it before writing the response.
//
// If [Login.Account] shows the account to be blocked, the error is a *[slowdoor.RefusedError].
func (l Login) Trust(w http.ResponseWriter, r *http.Request, user string) error {
	result, err := l.TrustAs(w, r, user, slowdoor.Identity{})
	if result.Blocked {
		return blocked(result)
	}
	return err
}

func blocked(result slowdoor.Result) error {
	return &slowdoor.RefusedError{Reason: slowdoor.ReasonBlocked, RetryAfter: result.RetryAfter}
}

// TrustAs is Trust, and also says whose account it is, as [Attempt.SucceedAs] does.
func (l Login) TrustAs(w http.ResponseWriter, r *http.Request, user string, who slowdoor.Identity) (slowdoor.Result, error) {
	login, device := l.describe(r, user)
	found, err := l.lookUp(r, &login)
	if err != nil {
		return slowdoor.Result{}, err
	}
	who = complete(who, found, r)
	login.Email = who.Email
	result, err := l.Guard.TrustAs(r.Context(), login, who)
	device.give(w, r, result.Device)
	return result, err
}

// Forget voids a user's device tokens and known addresses, in the request's realm, also
// under the name that [Login.Account] gives. After a password reset, call it and then
// [Login.Trust].
//
// A *[slowdoor.SpellingError] goes to OnError and is not returned, or anyone could stop a
// newcomer's reset by logging in under a name that looks like theirs.
func (l Login) Forget(r *http.Request, user string) error {
	login, _ := l.describe(r, user)
	who, err := l.lookUp(r, &login)
	if err != nil {
		return err
	}
	names := []string{user}
	if who.Account != "" {
		names = append(names, who.Account)
	}
	for _, login.User = range slices.Compact(names) {
		err := l.Guard.Forget(r.Context(), login)
		if _, isMisspelt := errors.AsType[*slowdoor.SpellingError](err); isMisspelt {
			l.report(r, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
