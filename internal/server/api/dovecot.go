package api

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/dovecot"
)

func (a *API) dovecot(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	policy := dovecot.Policy{Name: cmp.Or(params.Get("guard"), config.DefaultGuard), Notes: a.cfg.DovecotNotes}
	var err error
	if policy.Guard, err = a.guard(policy.Name); err != nil {
		return err
	}
	command := policy.Allow
	if params.Get("command") == "report" {
		command = policy.Report
	} else if params.Get("command") != "allow" {
		return badRequest("The parameter command must be allow or report.")
	}

	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var req dovecot.Request
	if json.Unmarshal(body, &req) != nil {
		return badRequest("The body is not a request of Dovecot's.")
	}
	answer, err := command(r.Context(), &req)
	if err != nil {
		return err
	}
	return ok(w, answer)
}
