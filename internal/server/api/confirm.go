package api

import (
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// holdIfNeeded is for a caller that has asked for confirmation with a success. It
// returns what the waiting client has to keep, or "" if the success stands.
func (a *API) holdIfNeeded(r *http.Request, g *app.Guard, attempt *slowdoor.Attempt, who slowdoor.Identity, language string) (waiting string, err error) {
	if needs, err := attempt.NeedsConfirmation(r.Context()); !needs {
		return "", err
	}
	waiting, err = a.app.Hold(r.Context(), gate.HoldRequest{
		Guard: g.Settings.Name, Attempt: attempt, Language: g.Site.Pages.Wording.Match(language), Who: who, FromAPI: true,
	})
	if _, tooMany := errors.AsType[*slowdoor.RefusedError](err); err == nil || tooMany {
		return waiting, err
	}
	_, _ = attempt.Cancel(r.Context()) // or else it lapses
	if errors.Is(err, gate.ErrAmbiguous) {
		return "", badRequest("Several accounts have names that look like this one. Send the account's own name, or its email.")
	}
	return "", &problem{http.StatusServiceUnavailable, "The login has to be confirmed, and no mail can be sent. Do not log the user in."}
}

var errNoHeldLogin = notFound("The held login is wrong, has been used, or has expired.")

type confirmation struct {
	Confirmed bool   `json:"confirmed"`
	Device    string `json:"device,omitempty"`
}

func (a *API) confirm(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		Site  string `json:"site"`
		Guard string `json:"guard"`
		Token string `json:"token"`
	}](w, r)
	if err != nil {
		return err
	}
	g, err := a.app.Current().Guard(req.Site, req.Guard)
	if err != nil {
		return err
	}
	if err := g.Confirm(r.Context(), req.Token); errors.Is(err, slowdoor.ErrNotFound) {
		return errNoHeldLogin
	} else if err != nil {
		return err
	}
	return ok(w, confirmation{Confirmed: true})
}

func (a *API) claim(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		loginRequest
		Waiting string `json:"waiting"`
		Code    string `json:"code"`
	}](w, r)
	if err != nil {
		return err
	}
	g, login, err := a.readLogin(&req.loginRequest)
	if err != nil {
		return err
	}
	switch result, err := g.Claim(r.Context(), req.Waiting, req.Code, login); {
	case errors.Is(err, slowdoor.ErrNotFound):
		return errNoHeldLogin
	case err != nil && !errors.Is(err, slowdoor.ErrUnconfirmed):
		return err
	default:
		return ok(w, confirmation{result.Settled, result.Device})
	}
}
