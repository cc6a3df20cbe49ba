package api

import (
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// An UnlockLink has a URL only if public_url is set.
type UnlockLink struct {
	Token     string `json:"token"`
	URL       string `json:"url,omitempty"`
	ExpiresIn int64  `json:"expires_in"`

	// If the name has never logged in, those like it that have. The link is not for them.
	Alike []string `json:"alike,omitempty"`
}

func unlockLink(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	link, err := g.UnlockLink(r.Context(), login)
	if err != nil {
		return err
	}
	return ok(w, UnlockLink{link.Token, link.URL, web.Seconds(slowdoor.UnlockLife), link.Alike})
}

func (a *API) unlock(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		loginRequest
		Token string `json:"token"`
	}](w, r)
	if err != nil {
		return err
	}
	g, login, err := a.readLogin(&req.loginRequest)
	if err != nil {
		return err
	}
	result, err := g.Unlock(r.Context(), req.Token, login)
	if errors.Is(err, slowdoor.ErrNotFound) {
		return notFound("The token is wrong, has been used, or has expired.")
	}
	if err != nil {
		return err
	}
	return ok(w, struct {
		Unlocked bool   `json:"unlocked"`
		Device   string `json:"device"`
	}{true, result.Device})
}
