package web

import (
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// HeaderKey returns a limit's key for one of a request's headers. See [ident.HeaderKey].
func HeaderKey(r *http.Request, name string) string {
	if strings.EqualFold(name, "Host") { // net/http moves this header to r.Host
		return ident.HeaderKey(name, r.Host)
	}
	return ident.HeaderKey(name, r.Header.Values(name)...)
}
