package api

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/server/limits"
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

func (a *API) limit(r *http.Request) (*limits.Limit, error) {
	if l := a.cfg.Limits.Named(r.PathValue("name")); l != nil {
		return l, nil
	}
	return nil, notFound(fmt.Sprintf("There is no limit named %q.", ident.Clip(r.PathValue("name"), 64)))
}

func (a *API) take(w http.ResponseWriter, r *http.Request) error {
	l, err := a.limit(r)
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
	if ip, _ := clientip.Parse(req.Key); !l.Key.Exempts(a.cfg.Settings.Allow, ip) { // any other key is no address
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
	l, err := a.limit(r)
	if err != nil {
		return err
	}
	req, err := readJSON[struct {
		Key string `json:"key"`
	}](w, r)
	if err != nil {
		return err
	}
	key := l.Key.OfText(req.Key)
	if err := l.Limiter.Reset(r.Context(), key); err != nil {
		return err
	}
	a.cfg.Log.Info("limit_reset", "limit", l.Config.Name, "key", ident.KeyForLog(key))
	return ok(w, struct {
		Reset bool `json:"reset"`
	}{true})
}
