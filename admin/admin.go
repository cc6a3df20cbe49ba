// Package admin serves the dashboard and the admin API for a program's own guards and
// limiters, behind the program's own authentication. The pages and routes are the server's,
// which docs/dashboard.md and internal/server/api/openapi.yaml describe, except that there
// is no list of bans.
//
//	handler, err := admin.New(admin.Config{
//		Prefix: "/admin/logins",
//		Guards: []*slowdoor.Guard{guard},
//		Authorize: func(r *http.Request) admin.Access {
//			if user := currentUser(r); user.IsStaff {
//				return admin.Access{Role: admin.Editor, Name: user.Name}
//			}
//			return admin.Access{} // a 403
//		},
//	})
//	if err != nil {
//		return err
//	}
//	defer handler.Close()
//	mux.Handle("/admin/logins/", handler)
//
// Commands such as "slowdoor why" work on such a program too. Serve a handler with no prefix
// on loopback, have Authorize check their bearer token, and run them with
// SLOWDOOR_API_LISTEN and SLOWDOOR_ADMIN_TOKEN set.
package admin

import (
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/server/dashboard"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Access is what the sender of a request may do. The zero value is nothing.
type Access struct {
	Role Role

	// Name is shown on the pages, and kept in the history with each change. It may be empty.
	Name string
}

// A Role is a level of access.
type Role int

// The roles.
const (
	Nobody Role = iota // gets a 403
	Viewer             // sees every user's name, addresses and devices, and changes nothing
	Editor             // can also release, block, trust and revoke, and download a backup
)

// A Handler serves the dashboard at its prefix, and the API below that at /api/v0/. It refuses
// changes that a browser sends from another origin, so the program may authenticate by cookie.
type Handler struct {
	authorize  func(*http.Request) Access
	prefix     string
	api, pages http.Handler
	detach     func()
}

// New returns a handler, or a *[slowdoor.ConfigError].
//
// From now until Close, the guards refuse the users and addresses that an administrator has
// blocked on any replica. So call New in every process that has the guards, even in one that
// does not serve the handler.
func New(cfg Config) (*Handler, error) {
	parts, err := cfg.parts()
	if err != nil {
		return nil, err
	}
	a, detach, err := app.Embed(parts)
	if err != nil {
		return nil, err
	}
	h := &Handler{authorize: cfg.Authorize, prefix: strings.TrimSuffix(cfg.Prefix, "/"), api: api.NewEmbedded(a), detach: sync.OnceFunc(detach)}
	if h.pages = h.api; len(cfg.Guards) > 0 { // every page is about guards
		h.pages = dashboard.NewEmbedded(a)
	}
	return h, nil
}

// Close ends the handler's background work, and the guards stop heeding its blocks. It closes
// nothing that is in the [Config]. Call it before closing the store.
func (h *Handler) Close() error {
	h.detach()
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	access := h.authorize(r)
	below, isBelow := strings.CutPrefix(r.URL.Path, h.prefix)
	switch why := whyForbidden(r, below, access.Role); {
	case why != "":
		web.WriteDetail(w, http.StatusForbidden, why)
	case !isBelow || below != "" && below[0] != '/':
		web.WriteDetail(w, http.StatusNotFound, "This path is not below the handler's Prefix.")
	case below == "":
		addSlash(w, r)
	default:
		next := h.pages
		if strings.HasPrefix(below, "/api/") {
			next = h.api
		}
		operator := app.Operator{Name: access.Name, ReadOnly: access.Role == Viewer}
		http.StripPrefix(h.prefix, next).ServeHTTP(w, r.WithContext(app.WithOperator(r.Context(), operator)))
	}
}

var sameOrigin http.CrossOriginProtection

// whyForbidden returns a sentence for the sender of a request, or nothing if it may go on.
func whyForbidden(r *http.Request, below string, role Role) string {
	onlyLooks := (r.Method == http.MethodGet || r.Method == http.MethodHead) && below != "/api/v0/backup"
	switch {
	case role != Viewer && role != Editor:
		return "You do not have access to this."
	case role == Viewer && !onlyLooks:
		return "Your access is read-only, so nothing has changed."
	case sameOrigin.Check(r) != nil:
		return "This request has come from another site, so nothing has changed."
	}
	return ""
}

// addSlash sends a browser from /admin to /admin/, which the pages' relative links need. The
// redirection is relative too, since a proxy in front may have removed a further prefix.
func addSlash(w http.ResponseWriter, r *http.Request) {
	asSent, _, _ := strings.Cut(r.RequestURI, "?")
	w.Header().Set("Location", "./"+path.Base(asSent)+"/")
	web.WriteHeader(w, http.StatusSeeOther, "text/plain")
}
