// Package dashboard serves the administrator's pages. The server renders them,
// their forms post to the page itself, and a small script keeps them current.
package dashboard

import (
	"embed"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// root is where the pages are, and where / redirects to. Cookies ignore ports, so if the
// pages were at /, a guarded app on the same host would be sent the session cookie. Every
// link is relative, so a front proxy may add a prefix.
const root = "/slowdoor/"

const (
	maxForm = 8 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed templates static
var files embed.FS

// A Dashboard is the pages of one app.
type Dashboard struct {
	app      *app.App
	tokens   *tokenCheck // nil in an embedded app, and so are the sessions
	sessions *sessions
	reports  reportCache
	walking  chan struct{} // holds a value while a page reads a whole store
}

// New returns a dashboard. Close it when the server stops.
func New(a *app.App) *Dashboard {
	return &Dashboard{app: a, tokens: newTokenCheck(a), sessions: newSessions(a), walking: make(chan struct{}, 1)}
}

// Close ends the dashboard's background work.
func (d *Dashboard) Close() error { return d.tokens.store.Close() }

// Handler serves the dashboard, and leaves all other paths to next.
func (d *Dashboard) Handler(next http.Handler) http.Handler {
	mux := d.pagesAt(root)
	for _, entrance := range []string{"/{$}", strings.TrimSuffix(root, "/")} {
		mux.HandleFunc("GET "+entrance, func(w http.ResponseWriter, _ *http.Request) { redirect(w, "."+root) })
	}
	pages := protect(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && !strings.HasPrefix(r.URL.Path, root) && r.URL.Path+"/" != root {
			next.ServeHTTP(w, r)
			return
		}
		pages.ServeHTTP(w, r)
	})
}

// NewEmbedded returns the pages of an embedded app, at /. They have no sign-in, so whatever
// calls them has to authorize each request, and to refuse a read-only operator's changes.
func NewEmbedded(a *app.App) http.Handler {
	d := &Dashboard{app: a, walking: make(chan struct{}, 1)}
	return protect(d.pagesAt("/"))
}

func (d *Dashboard) pagesAt(root string) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+root+"static/{file}", serveStatic)
	for _, p := range []page{
		{"overview", "{$}", (*visit).overview, nil},
		{"history", "history", (*visit).history, nil},
		{"locks", "locks", (*visit).locks, actions{"release-entry": (*visit).releaseEntry}},
		{"blocks", "blocks", (*visit).blocks, actions{"block": (*visit).block, "lift": (*visit).lift}},
		{"block", "block", (*visit).newBlock, nil},
		{"find", "find", (*visit).find, nil},
		{"user", "user", (*visit).account, actions{
			"trust": onAccount((*request).trust), "unlock-link": onAccount((*request).unlockLink),
			"revoke": onAccount((*request).revoke), "forget": onAccount((*request).forget),
			"release": (*visit).release, "release-entry": (*visit).releaseEntry, "lift": (*visit).lift,
		}},
	} {
		serve := func(w http.ResponseWriter, r *http.Request) { d.serve(w, r, p) }
		mux.HandleFunc("GET "+root+p.pattern, serve)
		mux.HandleFunc("POST "+root+p.pattern, serve)
	}
	return mux
}

// protect keeps other sites from posting to the pages, framing them or running scripts in them.
func protect(pages http.Handler) http.Handler {
	protected := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(pages, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		// Under no-referrer, browsers would hide the Origin header, which the CSRF check needs.
		w.Header().Set("Referrer-Policy", "same-origin")
		protected.ServeHTTP(w, r)
	})
}

// redirect keeps its target relative, which [http.Redirect] does not.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	web.WriteHeader(w, http.StatusSeeOther, "text/plain")
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}

// serve handles every page and every form, so that none can skip the check of the session.
func (d *Dashboard) serve(w http.ResponseWriter, r *http.Request, p page) {
	state := d.app.Current()
	v := &visit{Dashboard: d, state: state, w: w, r: r, params: r.URL.Query(), client: state.ClientIP.Resolve(r), Page: p.name}
	v.SiteName, v.GuardName = v.params.Get("site"), v.params.Get("guard")
	// A guard that does not exist is reported below, after the check of the session.
	if v.guard, _ = state.Guard(v.SiteName, v.GuardName); v.guard != nil {
		v.SiteName, v.GuardName = v.guard.Site.Name, v.guard.Settings.Name // the URL may have had the name of its users
	}
	do := r.PostFormValue("do")
	switch {
	case v.HasSignIn() && do == "sign-in":
		v.signIn()
	case v.HasSignIn() && !d.sessions.isValid(r.Context(), v.cookie(sessionCookie)):
		v.askToSignIn()
	case v.HasSignIn() && do == "sign-out":
		v.signOut()
	case v.guard == nil:
		v.fail(http.StatusNotFound, "There is no such guard or site.")
	case p.name == "history" && !v.HasHistory():
		v.fail(http.StatusNotFound, "This program keeps no history.")
	case r.Method != http.MethodPost:
		v.render(http.StatusOK, p.name, p.show(v))
	case p.actions[do] == nil:
		v.fail(http.StatusBadRequest, "This page has no such action.")
	default:
		status := v.act(p.actions[do])
		v.render(status, p.name, p.show(v))
	}
}
