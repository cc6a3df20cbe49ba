package api

import (
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/app"
)

// NewEmbedded returns the admin API of an embedded app. It checks no token, so whatever
// calls it has to authorize each request, and to refuse a read-only operator's changes.
func NewEmbedded(running *app.App) http.Handler {
	a := &API{app: running}
	hasGuards := len(running.Current().AllGuards()) > 0
	a.mount(func(path string, rt route) bool {
		switch strings.TrimPrefix(path, "/api/v0/") {
		case "trust", "forget", "unlock-links": // the server lets callers use these, and not only administrators
			return hasGuards
		case "limits/{name}/reset", "limits/{name}/rate", "rates":
			return true
		case "bans": // the list could have the program's own proxies, which are not known here
			return false
		}
		return rt.needs == admin && hasGuards
	})
	return a
}
