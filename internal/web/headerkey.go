package web

import (
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// HeaderKey returns a limit's key for one of a request's headers. If the request has no
// value there, found is false, and the key is the one that all such requests share.
func HeaderKey(r *http.Request, name string) (key string, found bool) {
	if strings.EqualFold(name, "Host") { // net/http moves this header to r.Host
		return ident.HeaderKey(name, r.Host), r.Host != ""
	}
	lines := r.Header.Values(name)
	return ident.HeaderKey(name, lines...), len(lines) > 0 && lines[0] != ""
}
