package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/web"
)

type takeRequest struct {
	Key  string `json:"key"`
	Cost *int   `json:"cost"`
	Peek bool   `json:"peek"`
}

type takeAnswer struct {
	Allowed    bool            `json:"allowed"`
	Limit      int             `json:"limit"`
	Remaining  int             `json:"remaining"`
	RetryAfter int64           `json:"retry_after"`
	DelayMS    int64           `json:"delay_ms"`
	Reason     slowdoor.Reason `json:"reason,omitempty"`
}

func (a *API) take(w http.ResponseWriter, r *http.Request) error {
	l, err := a.app.Current().Limit(r.PathValue("name"))
	if err != nil {
		return err
	}
	req, err := readJSON[takeRequest](w, r)
	if err != nil {
		return err
	}
	decide, cost := l.Limiter.Take, 1
	if req.Peek {
		decide = l.Limiter.Peek
	}
	if req.Cost != nil {
		cost = *req.Cost
	}

	d := slowdoor.Decision{Allowed: true}
	if ip, _ := clientip.Parse(req.Key); !l.Exempts(ip) { // any other key is no address
		d, err = decide(r.Context(), l.Key.OfText(req.Key), cost)
	}
	switch count := l.Config.Rate.Count; {
	case errors.Is(err, slowdoor.ErrCost):
		return err
	case err != nil: // the limiter has reported it
		d = slowdoor.Decision{Limit: count, RetryAfter: time.Second}
	case d.Limiter == nil: // a dry run or an exemption must not make callers slow down
		d.Limit, d.Remaining = count, count
	}
	status := http.StatusOK
	if web.SetBudget(w, d.Limit, d.Remaining); !d.Allowed && !req.Peek {
		status = http.StatusTooManyRequests
		web.SetRetryAfter(w, d.RetryAfter)
	}
	web.WriteJSON(w, status, takeAnswer{
		Allowed: d.Allowed, Limit: d.Limit, Remaining: d.Remaining,
		RetryAfter: web.Seconds(d.RetryAfter), DelayMS: d.Delay.Milliseconds(), Reason: d.Reason,
	})
	return nil
}

func (a *API) reset(w http.ResponseWriter, r *http.Request) error {
	l, err := a.app.Current().Limit(r.PathValue("name"))
	if err != nil {
		return err
	}
	req, err := readJSON[struct {
		Key string `json:"key"`
	}](w, r)
	if err != nil {
		return err
	}
	if err := a.app.ResetLimit(r.Context(), l, req.Key); err != nil {
		return err
	}
	return ok(w, struct {
		Reset bool `json:"reset"`
	}{true})
}
