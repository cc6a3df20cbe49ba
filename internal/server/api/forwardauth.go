package api

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/slowdoor/slowdoor/internal/app"
	paths "github.com/slowdoor/slowdoor/internal/route"
)

func (a *API) forwardAuth(w http.ResponseWriter, r *http.Request) error {
	site, err := siteAskedAbout(a.app.Current(), r)
	if err != nil {
		return &problem{http.StatusForbidden, "The request could be for several sites."}
	}
	site.Gate.ServeForwardAuth(w, r)
	return nil
}

// siteAskedAbout returns the site of the request that a front proxy asks about. That is
// the top level's if no other has its host and path.
func siteAskedAbout(state *app.State, r *http.Request) (*app.Site, error) {
	if !state.HasPlaces() {
		return state.Top(), nil
	}
	target, err := url.ParseRequestURI(cmp.Or(r.Header.Get("X-Forwarded-Uri"), "/"))
	if err != nil {
		return nil, err
	}
	site, err := state.SiteAt(r.Header.Get("X-Forwarded-Host"), target)
	if errors.Is(err, paths.ErrNoSite) {
		return state.Top(), nil
	}
	return site, err
}

// nginxForwardAuth answers every refusal with 403, since nginx turns any other
// into a 500. Retry-After tells its configuration to make that a 429.
func (a *API) nginxForwardAuth(w http.ResponseWriter, r *http.Request) error {
	return a.forwardAuth(forbidding{w}, r)
}

type forbidding struct{ http.ResponseWriter }

func (f forbidding) WriteHeader(status int) {
	if f.Header().Get("Retry-After") != "" {
		status = http.StatusForbidden
	}
	f.ResponseWriter.WriteHeader(status)
}
