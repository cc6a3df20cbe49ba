package server

import (
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slowdoor/slowdoor/internal/web"
)

// asStrictAsHTTP1 lets through only those HTTP/2 requests that HTTP/1.1 could have carried.
//
// net/http checks less in HTTP/2, where a space or a second host cannot break the framing.
// But the request may go on over HTTP/1.1, and the app must read there what the gate has read.
func asStrictAsHTTP1(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			trimValues(r.Header)
			if flaw := findFlaw(r); flaw != "" {
				web.WriteDetail(w, http.StatusBadRequest, flaw)
				return
			}
			delete(r.Header, "Host")
		}
		next.ServeHTTP(w, r)
	})
}

// trimValues does what HTTP/1.1 would on the way to the app. Otherwise " Basic ..." would be
// no login to the gate, and would be one to the app.
func trimValues(h http.Header) {
	for _, values := range h {
		for i, value := range values {
			values[i] = strings.Trim(value, " \t")
		}
	}
}

// findFlaw returns what is wrong with a request, or "".
func findFlaw(r *http.Request) string {
	hosts, lengths := r.Header["Host"], r.Header["Content-Length"]
	switch {
	case !httpguts.ValidHeaderFieldName(r.Method): // both are tokens
		return "The method is malformed."
	case !strings.HasPrefix(r.RequestURI, "/"):
		return "The request must be for a path."
	case strings.Contains(r.RequestURI, " "):
		return "The path and the query must not have spaces."
	case r.Host == "" || !httpguts.ValidHostHeader(r.Host):
		return "The authority is missing or malformed."
	case len(hosts) > 1 || len(hosts) == 1 && !strings.EqualFold(hosts[0], r.Host):
		return "The Host header differs from the authority."
	case len(lengths) > 1 || len(lengths) == 1 && !isLength(lengths[0], r.ContentLength):
		return "The Content-Length is malformed, or is not the body's."
	}
	return ""
}

func isLength(text string, length int64) bool {
	n, err := strconv.ParseUint(text, 10, 63)
	return err == nil && int64(n) == length
}
