package web

import (
	"net/http"
	"slices"
)

// CORSOrigins are the origins, such as https://app.example, whose pages may read
// slowdoor's own answers. To any other page a refusal looks like a network error.
// * is every origin, but without credentials.
type CORSOrigins []string

const (
	allowOrigin      = "Access-Control-Allow-Origin"
	allowCredentials = "Access-Control-Allow-Credentials"
	exposeHeaders    = "Access-Control-Expose-Headers"
)

// IsPreflight reports whether a request has the form of a browser's CORS preflight.
func IsPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.ContentLength == 0 &&
		r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}

// Allow sets the headers for a request's origin, if it is listed. They need no
// Vary, since none of slowdoor's own answers may be cached.
func (o CORSOrigins) Allow(w http.ResponseWriter, r *http.Request) {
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
	h.Set(exposeHeaders, "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset")
}

// WithdrawCORS undoes [CORSOrigins.Allow], for an answer that is the app's.
func WithdrawCORS(h http.Header) {
	delete(h, allowOrigin)
	delete(h, allowCredentials)
	delete(h, exposeHeaders)
}
