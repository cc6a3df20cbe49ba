package api

import (
	"context"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Decision is the answer to an attempt or a check.
type Decision struct {
	Allowed    bool            `json:"allowed"`
	Attempt    string          `json:"attempt,omitempty"`
	Lane       slowdoor.Lane   `json:"lane,omitempty"`
	Remaining  *int            `json:"remaining,omitempty"`
	Reason     slowdoor.Reason `json:"reason,omitempty"`
	Rule       string          `json:"rule,omitempty"`
	RetryAfter int64           `json:"retry_after,omitempty"`

	Challenge *slowdoor.Challenge `json:"challenge,omitempty"`
}

type settlement struct {
	Settled    bool   `json:"settled"`
	Locked     bool   `json:"locked"`
	RetryAfter int64  `json:"retry_after,omitempty"`
	Device     string `json:"device,omitempty"`
	Blocked    bool   `json:"blocked,omitempty"`
	Held       bool   `json:"held,omitempty"`
	Waiting    string `json:"waiting,omitempty"`
}

func newSettlement(r slowdoor.Result) settlement {
	return settlement{Settled: r.Settled, Locked: r.Locked, RetryAfter: web.Seconds(r.RetryAfter), Device: r.Device, Blocked: r.Blocked}
}

func (a *API) begin(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	if a.stopping.Load() {
		return errStopping
	}
	attempt, err := g.Begin(r.Context(), login)
	if err != nil {
		return err
	}
	id := attempt.ID()
	a.open.add(id)
	return ok(w, Decision{Allowed: true, Attempt: id})
}

type settleRequest struct {
	Outcome     string `json:"outcome"`
	UnknownUser bool   `json:"unknown_user"`
	Confirm     bool   `json:"confirm"`
	Language    string `json:"language"`
	Email       string `json:"email"`
	identityRequest
}

func (a *API) settle(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[settleRequest](w, r)
	if err != nil {
		return err
	}
	who, err := req.identity(req.Email)
	if err != nil {
		return err
	}
	var settle func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error)
	switch {
	case req.Outcome == "success":
		settle = func(attempt *slowdoor.Attempt, ctx context.Context) (slowdoor.Result, error) {
			return attempt.SucceedAs(ctx, who)
		}
	case req.Outcome == "failure" && req.UnknownUser:
		settle = (*slowdoor.Attempt).FailUnknownUser
	case req.Outcome == "failure":
		settle = (*slowdoor.Attempt).Fail
	case req.Outcome == "inconclusive":
		settle = (*slowdoor.Attempt).Inconclusive
	case req.Outcome == "pending":
		settle = (*slowdoor.Attempt).Pending
	case req.Outcome == "cancel":
		settle = (*slowdoor.Attempt).Cancel
	default:
		return badRequest("The field outcome must be success, failure, pending, cancel or inconclusive.")
	}

	// Only the guard that made an id can read it.
	state := a.app.Current()
	for _, g := range state.AllGuards() {
		attempt, err := g.Resume(r.PathValue("id"))
		if err != nil {
			continue
		}
		if req.Confirm && req.Outcome == "success" {
			g = state.GuardOf(&slowdoor.Event{Guard: g.Settings.Name, Users: g.Settings.Users, Site: attempt.Login().Site})
			if waiting, err := a.holdIfNeeded(r, g, attempt, who, req.Language); err != nil {
				return err
			} else if waiting != "" {
				a.open.remove(r.PathValue("id"))
				return ok(w, settlement{Settled: true, Held: true, Waiting: waiting})
			}
		}
		result, err := settle(attempt, r.Context())
		if err != nil {
			return err
		}
		a.open.remove(r.PathValue("id"))
		return ok(w, newSettlement(result))
	}
	return notFound("There is no such attempt.")
}

func check(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	s, err := g.Check(r.Context(), login)
	if err != nil {
		return err
	}
	return ok(w, newDecision(s))
}

func newDecision(s slowdoor.Status) Decision {
	d := Decision{Allowed: s.Allowed, Lane: s.Lane, Reason: s.Reason, Rule: s.Rule, RetryAfter: web.Seconds(s.RetryAfter)}
	if s.Remaining >= 0 {
		d.Remaining = &s.Remaining
	}
	return d
}

func record(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	result, err := g.Record(r.Context(), login)
	if err != nil {
		return err
	}
	return ok(w, newSettlement(result))
}
