// Package cors lets pages on other origins read slowdoor's own answers. Without
// it a refusal looks to them like a network error.
package cors

import (
	"net/http"
	"slices"
)

// Origins are those whose pages may read a refusal, such as
// https://app.example. * is every origin, but without credentials.
type Origins []string

const (
	allowOrigin      = "Access-Control-Allow-Origin"
	allowCredentials = "Access-Control-Allow-Credentials"
	exposeHeaders    = "Access-Control-Expose-Headers"
)

// Allow sets the headers for a request's origin, if it is listed. They need no
// Vary, since none of slowdoor's own answers may be cached.
func (o Origins) Allow(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	switch origin := r.Header.Get("Origin"); {
	case origin == "":
		return
	case slices.Contains(o, origin):
		h.Set(allowOrigin, origin)
		h.Set(allowCredentials, "true")
	case slices.Contains(o, "*"):
		h.Set(allowOrigin, "*")
	default:
		return
	}
	h.Set(exposeHeaders, "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining")
}

// Withdraw undoes [Origins.Allow], for an answer that is the app's.
func Withdraw(h http.Header) {
	delete(h, allowOrigin)
	delete(h, allowCredentials)
	delete(h, exposeHeaders)
}
