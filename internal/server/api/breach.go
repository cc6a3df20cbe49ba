package api

import (
	"encoding/hex"
	"net/http"

	"github.com/slowdoor/slowdoor/breach"
)

func (a *API) breached(w http.ResponseWriter, r *http.Request) error {
	list := a.app.Current().Config.Breach.List
	if list == nil {
		return notFound("No list of breached passwords is set up. Set breach.api or breach.file.")
	}
	req, err := readJSON[struct {
		Password string `json:"password"`
		SHA1     string `json:"sha1"`
	}](w, r)
	if err != nil {
		return err
	}
	hash := breach.HashOf(req.Password)
	switch given, err := hex.DecodeString(req.SHA1); {
	case (req.Password == "") == (req.SHA1 == ""):
		return badRequest("Send either password or sha1.")
	case req.Password != "":
	case err != nil || len(given) != len(hash):
		return badRequest("The field sha1 must be 40 hex digits.")
	default:
		hash = breach.Hash(given)
	}

	count, err := list.Count(r.Context(), hash)
	if err != nil {
		a.app.Log.Warn("breach_check_failed", "error", err)
		return &problem{http.StatusServiceUnavailable, "The password could not be checked."}
	}
	return ok(w, struct {
		Breached bool `json:"breached"`
		Count    int  `json:"count"`
	}{count > 0, count})
}
