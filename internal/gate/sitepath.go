package gate

import (
	"net/http"
	"net/url"

	"github.com/slowdoor/slowdoor/internal/route"
)

// A site can be under a path, such as /git. The gate then takes that off each request,
// so that its routes, like those of a preset, are the same wherever the site is.

// A requestPath is the readings of a request's path.
type requestPath struct {
	onHost route.Path // the whole of it
	inSite route.Path // without the site's own path
}

func (g *Gate) readPath(u *url.URL) requestPath {
	return g.below(u, route.ReadPath(u))
}

func (g *Gate) below(u *url.URL, whole route.Path) requestPath {
	if g.site.Path == "" {
		return requestPath{whole, whole}
	}
	return requestPath{whole, route.ReadBelow(u, whole, g.site.Path)}
}

// enter returns a request without the site's path, or nil if it has answered it.
func (g *Gate) enter(w http.ResponseWriter, r *http.Request) *http.Request {
	if g.site.Path == "" {
		return r
	}
	r = r.WithContext(r.Context())
	if r.URL = route.Below(r.URL, g.site.Path); r.URL.Path != "" {
		return r
	}
	// Without the slash, a page's relative links would lead out of the site.
	home := url.URL{Path: g.site.Pages.Prefix + "/", RawQuery: r.URL.RawQuery}
	w.Header().Set("Location", home.String())
	w.WriteHeader(http.StatusPermanentRedirect)
	return nil
}
