package api

import (
	"maps"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

type limitRate struct {
	Name       string `json:"name"`
	Rate       string `json:"rate"`
	Configured string `json:"configured"`
}

func rateOf(l *app.Limit) limitRate {
	return limitRate{l.Config.Name, l.Limiter.Rate().String(), l.Config.Rate.String()}
}

func (a *API) listRates(w http.ResponseWriter, _ *http.Request) error {
	limits, rates := a.app.Current().Limits, []limitRate{}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		rates = append(rates, rateOf(limits[name]))
	}
	return ok(w, struct {
		Limits []limitRate `json:"limits"`
	}{rates})
}

func (a *API) setRate(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		Rate rateText `json:"rate"`
	}](w, r)
	if err != nil {
		return err
	}
	rate, err := req.Rate.parse()
	if err != nil {
		return explainRate(err)
	}
	return a.changeRate(w, r, rate)
}

func (a *API) restoreRate(w http.ResponseWriter, r *http.Request) error {
	return a.changeRate(w, r, slowdoor.Rate{})
}

func (a *API) changeRate(w http.ResponseWriter, r *http.Request, rate slowdoor.Rate) error {
	l, err := a.app.Current().Limit(r.PathValue("name"))
	if err != nil {
		return err
	}
	if err := a.app.SetRate(r.Context(), l, rate); err != nil {
		return explainRate(err)
	}
	return ok(w, rateOf(l))
}
