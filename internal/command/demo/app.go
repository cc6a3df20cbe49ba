package demo

import (
	"embed"
	"errors"
	"html/template"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

var (
	//go:embed page.html static
	files embed.FS
	pages = template.Must(template.ParseFS(files, "page.html"))
)

const sessionCookie = "demo_session"

// A sampleApp checks passwords with no limit of its own. It knows of slowdoor only to
// show what it decides, to lead to the dashboard and to start over.
type sampleApp struct {
	session   string
	feed      feed
	guard     *slowdoor.Guard
	stepUp    gate.StepUp
	attack    *attack
	dashboard string
}

type view struct {
	User, Password string
	Dashboard      string
	SignedIn       bool
	Wrong          bool
	Outlook        string
	Decisions      []decision
}

func (a *sampleApp) handler() http.Handler {
	page := func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie(sessionCookie)
		a.render(w, r, http.StatusOK, "page.html", view{SignedIn: err == nil && cookie.Value == a.session})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", page)
	mux.HandleFunc("GET /login", page)
	mux.HandleFunc("POST /login", a.login)
	mux.HandleFunc("POST /logout", a.logout)
	mux.HandleFunc("POST /reset", a.reset)
	mux.HandleFunc("POST /attack", a.playAttack)
	mux.HandleFunc("GET /decisions", func(w http.ResponseWriter, r *http.Request) {
		a.render(w, r, http.StatusOK, "decisions", view{})
	})
	mux.Handle("GET /static/", http.FileServerFS(files))
	return mux
}

func (a *sampleApp) render(w http.ResponseWriter, r *http.Request, status int, name string, v view) {
	v.User, v.Password, v.Dashboard, v.Decisions = User, Password, a.dashboard, a.feed.newestFirst()
	v.Outlook = a.outlook(r)
	w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
	web.WriteHeader(w, status, "text/html; charset=utf-8")
	_ = pages.ExecuteTemplate(w, name, v) // fails only if the client has left
}

func (a *sampleApp) login(w http.ResponseWriter, r *http.Request) {
	user, password := r.PostFormValue("username"), r.PostFormValue("password")
	if (user != User || password != Password) && password != a.attack.staffPassword {
		// The guard counts this failure only after the page is rendered, so the page's script
		// fetches that decision.
		a.render(w, r, http.StatusUnauthorized, "page.html", view{Wrong: true})
		return
	}
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: a.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (a *sampleApp) logout(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (a *sampleApp) playAttack(w http.ResponseWriter, r *http.Request) {
	a.attack.start()
	http.Redirect(w, r, a.dashboard, http.StatusSeeOther)
}

func (a *sampleApp) reset(w http.ResponseWriter, r *http.Request) {
	a.attack.stop()
	_, err := a.guard.ReleaseAll(r.Context())
	if err = errors.Join(err, a.guard.Forget(r.Context(), slowdoor.Login{User: User})); err != nil {
		web.WriteDetail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	a.feed.clear()
	a.logout(w, r)
}
