package proxy

import (
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A site is where a request goes.
type site app.Site

// findSite returns a request's site, and the request as that site's gate takes it.
// If there is no site, it answers the client and returns nil.
func (p *Proxy) findSite(w http.ResponseWriter, r *http.Request) (*site, *http.Request) {
	state := p.app.Current()
	share.TakeTurn(r.Context()) // reading a path costs what its client likes; the gate ends the turn
	found, err := state.SiteAt(r.Host, r.URL)
	if err == nil && found.Upstream != nil {
		return (*site)(found), withinSite(r, state, found)
	}

	share.EndTurn(r.Context())
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	switch {
	case errors.Is(err, route.ErrBadHost):
		web.WriteDetail(w, http.StatusBadRequest, "The host is not a name or an address.")
	case errors.Is(err, route.ErrUnclear):
		web.WriteDetail(w, http.StatusBadRequest, "The path could be read as another site's. Write it plainly, with no dots, doubled slashes or needless escapes.")
	default:
		web.WriteDetail(w, http.StatusNotFound, "There is no site at this address.")
	}
	return nil, nil
}

// withinSite drops an X-Forwarded-Host that names another site. A front proxy may have
// passed the client's own on, and a server behind several sites may go by it.
func withinSite(r *http.Request, state *app.State, own *app.Site) *http.Request {
	const header = "X-Forwarded-Host"
	if r.Header[header] == nil {
		return r
	}
	if other, _ := state.SiteAt(r.Header.Get(header), r.URL); other != own {
		r = r.Clone(r.Context())
		delete(r.Header, header)
	}
	return r
}

// describe gives a request that is about to go to the app the site's path, which the gate
// has taken off. An app that wants its paths without it is told of it in headers.
func (s *site) describe(out *http.Request) {
	switch u := out.URL; {
	case s.Path == "":
	case s.StripPath:
		prefix := []string{s.Pages.Prefix}
		out.Header["X-Forwarded-Prefix"], out.Header["X-Script-Name"] = prefix, prefix
	default:
		u.Path = s.Path + u.Path
		for _, text := range []*string{&u.RawPath, &u.Opaque} {
			if *text != "" {
				*text = s.Path + *text
			}
		}
	}
}
