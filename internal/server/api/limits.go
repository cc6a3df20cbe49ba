package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// maxCharges bounds one request's charges, all of which the store locks together.
const maxCharges = 32

type chargeRequest struct {
	Key  string    `json:"key"`
	Cost *int      `json:"cost"`
	Rate *rateText `json:"rate"`
}

func (c *chargeRequest) cost() int {
	if c.Cost == nil {
		return 1
	}
	return *c.Cost
}

type takeRequest struct {
	chargeRequest
	Peek bool `json:"peek"`
}

type namedCharge struct {
	Limit string `json:"limit"`
	chargeRequest
}

// rateText takes any JSON value, so that a number is answered as any other bad rate is.
type rateText string

func (t *rateText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = rateText(data)
	}
	return nil
}

// parse returns the zero Rate for a field that was left out.
func (t *rateText) parse() (slowdoor.Rate, error) {
	if t == nil {
		return slowdoor.Rate{}, nil
	}
	if len(*t) > 64 {
		return slowdoor.ParseRate(ident.Clip(string(*t), 64) + "…") // which is no rate
	}
	return slowdoor.ParseRate(string(*t))
}

// explainRate makes a 400 of an error about a rate, and returns any other as it is.
func explainRate(err error) error {
	if bad, ok := errors.AsType[*slowdoor.ConfigError](err); ok {
		return badRequest(fmt.Sprintf("The rate is not accepted: %s; %s.", bad.Problem, bad.Hint))
	}
	return err
}

type takeAnswer struct {
	Allowed    bool            `json:"allowed"`
	Name       string          `json:"name,omitempty"` // among several, the limit that the figures are about
	Limit      int             `json:"limit"`
	Remaining  int             `json:"remaining"`
	Reset      int64           `json:"reset"`
	RetryAfter int64           `json:"retry_after"`
	DelayMS    int64           `json:"delay_ms"`
	Reason     slowdoor.Reason `json:"reason,omitempty"`
}

func (a *API) take(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if _, err := a.app.Current().Limit(name); err != nil {
		return err
	}
	req, err := readJSON[takeRequest](w, r)
	if err != nil {
		return err
	}
	d, _, err := a.charge(r, []namedCharge{{name, req.chargeRequest}}, req.Peek)
	if err == nil {
		a.writeDecision(w, d, "", req.Peek)
	}
	return err
}

func (a *API) takeAll(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		Charges []namedCharge `json:"charges"`
		Peek    bool          `json:"peek"`
	}](w, r)
	if err != nil {
		return err
	}
	if n := len(req.Charges); n < 1 || n > maxCharges {
		return badRequest(fmt.Sprintf("The field charges must have from 1 to %d charges, each with a limit and a key.", maxCharges))
	}
	d, name, err := a.charge(r, req.Charges, req.Peek)
	if err == nil {
		a.writeDecision(w, d, name, req.Peek)
	}
	return err
}

// charge takes all the charges or none. It also returns the name of the limit that the
// decision describes.
func (a *API) charge(r *http.Request, requests []namedCharge, peek bool) (d slowdoor.Decision, name string, err error) {
	state := a.app.Current()
	charges := make([]slowdoor.Charge, 0, len(requests))
	var firstCount int
	for _, req := range requests {
		l, err := state.Limit(req.Limit)
		if err != nil {
			return d, "", err
		}
		c := slowdoor.Charge{Limiter: l.Limiter, Key: l.Key.OfText(req.Key), Cost: req.cost()}
		if c.Rate, err = req.Rate.parse(); err != nil {
			return d, "", explainRate(err)
		}
		if slices.ContainsFunc(charges, func(other slowdoor.Charge) bool { return other.Limiter == c.Limiter && other.Key == c.Key }) {
			return d, "", badRequest("Two charges are to one key of the limit " + req.Limit + ". Send one, with the sum of their costs.")
		}
		if firstCount = cmp.Or(firstCount, c.Rate.Count, l.Limiter.Rate().Count); !isExempt(l, req.Key) {
			charges = append(charges, c)
		}
	}

	decide := slowdoor.TakeAll
	if peek {
		decide = slowdoor.PeekAll
	}
	d, err = decide(r.Context(), charges...)
	switch _, badRate := errors.AsType[*slowdoor.ConfigError](err); {
	case badRate || errors.Is(err, slowdoor.ErrCost):
		return d, "", explainRate(err)
	case err != nil: // the limiter has reported it
		d = slowdoor.Decision{Limit: firstCount, RetryAfter: time.Second, ResetAfter: time.Second}
	case d.Limiter == nil: // a dry run or an exemption must not make callers slow down
		d.Limit, d.Remaining = firstCount, firstCount
	}
	described := slices.IndexFunc(requests, func(req namedCharge) bool { return state.Limits[req.Limit].Limiter == d.Limiter })
	return d, requests[max(0, described)].Limit, nil
}

func isExempt(l *app.Limit, key string) bool {
	ip, _ := clientip.Parse(key) // any other key is no address
	return l.Exempts(ip)
}

func (a *API) writeDecision(w http.ResponseWriter, d slowdoor.Decision, name string, peek bool) {
	status, resetAt := http.StatusOK, d.ResetAt()
	if d.Limiter == nil {
		resetAt = a.app.Now().Add(d.ResetAfter)
	}
	if web.SetBudget(w, d.Limit, d.Remaining, resetAt); !d.Allowed && !peek {
		status = http.StatusTooManyRequests
		web.SetRetryAfter(w, d.RetryAfter)
	}
	web.WriteJSON(w, status, takeAnswer{
		Allowed: d.Allowed, Name: name, Limit: d.Limit, Remaining: d.Remaining, Reset: web.Seconds(d.ResetAfter),
		RetryAfter: web.Seconds(d.RetryAfter), DelayMS: d.Delay.Milliseconds(), Reason: d.Reason,
	})
}

func (a *API) refund(w http.ResponseWriter, r *http.Request) error {
	l, err := a.app.Current().Limit(r.PathValue("name"))
	if err != nil {
		return err
	}
	// It takes a charge's own body. The rate has no bearing on a refund.
	req, err := readJSON[chargeRequest](w, r)
	if err != nil {
		return err
	}
	if _, err := req.Rate.parse(); err != nil {
		return explainRate(err)
	}
	var given int
	if !isExempt(l, req.Key) {
		if given, err = l.Limiter.Refund(r.Context(), l.Key.OfText(req.Key), req.cost()); err != nil {
			return err
		}
	}
	return ok(w, struct {
		Refunded int `json:"refunded"`
	}{given})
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
