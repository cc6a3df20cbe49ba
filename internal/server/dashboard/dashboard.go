// Package dashboard serves the administrator's pages. The server renders them,
// their forms post to the page itself, and a small script keeps them current.
package dashboard

import (
	"cmp"
	"embed"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/blocks"
	"github.com/slowdoor/slowdoor/internal/web"
)

// root is where the pages are, and where / leads. Cookies ignore ports, so with
// pages at the root, a guarded app on the same host would be sent the session.
// Every link is relative, so a front proxy may add a prefix.
const root = "/slowdoor/"

const (
	maxForm = 8 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed templates static
var files embed.FS

// Options are what a dashboard needs for as long as the server runs.
type Options struct {
	Store   *slowdoor.Store
	Blocks  *blocks.Set
	Secrets config.Secrets
	Log     *slog.Logger
	Now     func() time.Time // the default is time.Now
}

// A Dashboard holds what outlives a reload of the settings.
type Dashboard struct {
	opts       Options
	door       *door
	sessions   *sessions
	walker     *walker
	activities sync.Map // of *activity, by guard name
}

// New returns a dashboard. Close it when the server stops.
func New(opts Options) *Dashboard {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Dashboard{opts: opts, door: newDoor(opts), sessions: newSessions(opts), walker: newWalker(opts.Now)}
}

// Close ends the dashboard's background work.
func (d *Dashboard) Close() error {
	d.walker.reset()
	return d.door.store.Close()
}

// An Observer takes in one guard's events.
type Observer struct {
	activity *activity
	cfg      *slowdoor.Config
}

// Observer returns a guard's.
func (d *Dashboard) Observer(cfg *slowdoor.Config) Observer {
	return Observer{d.activity(cfg.Name), cfg}
}

// Observe keeps no reference to the event.
func (o Observer) Observe(e *slowdoor.Event) { o.activity.observe(o.cfg, e) }

func (d *Dashboard) activity(guard string) *activity {
	a, ok := d.activities.Load(guard)
	if !ok {
		a, _ = d.activities.LoadOrStore(guard, &activity{})
	}
	return a.(*activity)
}

// Config is what one version of the settings gives the pages.
type Config struct {
	Settings *config.Config
	Guards   map[string]*slowdoor.Guard
	ClientIP *clientip.Resolver
}

type site struct {
	*Dashboard
	Config
}

// Handler serves the dashboard, and leaves all other paths to next.
func (d *Dashboard) Handler(cfg Config, next http.Handler) http.Handler {
	s := &site{d, cfg}
	mux := http.NewServeMux()
	for _, entrance := range []string{"/{$}", strings.TrimSuffix(root, "/")} {
		mux.HandleFunc("GET "+entrance, func(w http.ResponseWriter, _ *http.Request) { redirect(w, "."+root) })
	}
	mux.HandleFunc("GET "+root+"static/{file}", serveStatic)
	for _, p := range []page{
		{"overview", "{$}", (*visit).overview, nil},
		{"locks", "locks", (*visit).locks, actions{"release": (*visit).releaseEntry}},
		{"blocks", "blocks", (*visit).blocks, actions{"lift": (*visit).lift}},
		{"user", "user", (*visit).user, actions{
			"release": (*visit).releaseEntry, "release-user": (*visit).releaseUser, "release-address": (*visit).releaseUserAtAddress,
			"unlock-link": (*visit).unlockLink, "forget": (*visit).forget,
		}},
	} {
		serve := func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, p) }
		mux.HandleFunc("GET "+root+p.pattern, serve)
		mux.HandleFunc("POST "+root+p.pattern, serve)
	}
	protected := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && !strings.HasPrefix(r.URL.Path, root) && r.URL.Path+"/" != root {
			next.ServeHTTP(w, r)
			return
		}
		web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		// Under no-referrer, browsers would hide the Origin that the protection reads.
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

// serve is the one way to a page, and to any change.
func (s *site) serve(w http.ResponseWriter, r *http.Request, p page) {
	v := &visit{site: s, w: w, r: r, params: r.URL.Query(), client: s.ClientIP.Resolve(r), Page: p.name}
	v.GuardName = cmp.Or(v.params.Get("guard"), config.DefaultGuard)
	v.guard, v.cfg = s.Guards[v.GuardName], s.Settings.Guards[v.GuardName]

	do := r.PostFormValue("do")
	switch {
	case do == "sign-in":
		v.signIn()
	case !s.sessions.isValid(r.Context(), v.cookie(sessionCookie)):
		v.askToSignIn()
	case do == "sign-out":
		v.signOut()
	case v.guard == nil:
		v.fail(http.StatusNotFound, "There is no such guard.")
	case r.Method != http.MethodPost:
		v.render(http.StatusOK, p.name, p.show(v))
	case p.actions[do] == nil:
		v.fail(http.StatusBadRequest, "This page has no such action.")
	default:
		status := v.act(p.actions[do])
		v.render(status, p.name, p.show(v))
	}
}
