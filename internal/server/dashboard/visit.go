package dashboard

import (
	"bytes"
	"errors"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
)

var templates = template.Must(template.New("").Funcs(wording).ParseFS(files, "templates/*.html"))

// A page is a template, what fills it, and the changes that its forms can ask for.
type page struct {
	name, pattern string
	show          func(*visit) any
	actions       actions
}

// An action changes something about the subject of its form, and says what it has done.
type action func(*visit, subject) (answer, error)

type actions map[string]action

// A visit is one request. Its exported names are for the templates.
type visit struct {
	*Dashboard
	state  *app.State
	w      http.ResponseWriter
	r      *http.Request
	params url.Values
	client clientip.Client
	guard  *app.Guard // nil if the one asked for does not exist

	Page, SiteName, GuardName string
	Answer                    answer // to an action
	Body                      template.HTML
}

// isRefresh reports whether the request is the page's automatic refresh.
func (v *visit) isRefresh() bool { return v.r.Header.Get("X-Refresh") != "" }

// HasSignIn is false where an embedding program does the authentication.
func (v *visit) HasSignIn() bool { return !v.app.IsEmbedded() }

func (v *visit) HasHistory() bool { return !v.app.LacksHistory() }

func (v *visit) Operator() app.Operator { return app.OperatorOf(v.r) }

// AtMainGuard reports whether links need not name the guard.
func (v *visit) AtMainGuard() bool {
	site, err := v.state.Site(v.SiteName)
	return v.GuardName == mainGuard || err == nil && v.GuardName == site.MainGuardName()
}

// Link returns the URL of a page for this guard. The pairs are query parameters: a name,
// its value, the next name, and so on. Those with an empty value are left out.
func (v *visit) Link(page string, pairs ...string) string {
	params := url.Values{}
	if v.SiteName != "" {
		params.Set("site", v.SiteName)
	}
	if !v.AtMainGuard() {
		params.Set("guard", v.GuardName)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if params.Del(pair[0]); pair[1] != "" {
			params.Set(pair[0], pair[1])
		}
	}
	return pageURL(page, params)
}

func pageURL(page string, params url.Values) string {
	if page == "overview" {
		page = "./"
	}
	if len(params) == 0 {
		return page
	}
	return page + "?" + params.Encode()
}

// URL is this page's own address.
func (v *visit) URL() string { return pageURL(v.Page, v.params) }

// OtherSiteParams are the parameters that this page keeps when another site is chosen.
func (v *visit) OtherSiteParams() url.Values {
	params := maps.Clone(v.params)
	params.Del("site")
	params.Del("guard")
	return params
}

// GuardLink is this page's address for another guard.
func (v *visit) GuardLink(guard string) string {
	params := maps.Clone(v.params)
	params.Set("guard", guard)
	return pageURL(v.Page, params)
}

// Now is the time that countdowns start from, in Unix milliseconds.
func (v *visit) Now() int64 { return v.app.Now().UnixMilli() }

func (v *visit) GuardNames() []string {
	if v.guard == nil {
		return v.state.Top().GuardNames()
	}
	return v.guard.Site.GuardNames()
}

func (v *visit) Health() slowdoor.Health { return v.app.Store.Health() }

// Warnings are the reasons why the guard is not doing its usual work.
func (v *visit) Warnings() (warnings []string) {
	switch {
	case !v.Health().Down:
	case !v.state.Config.Store.IsShared():
		warnings = append(warnings, "The state file cannot be written. Decisions go on in memory, and a restart would lose them.")
	case v.guard != nil:
		warnings = append(warnings, "The store is down. "+outages[v.guard.Settings.Policy.OnOutage])
	}
	switch {
	case v.guard == nil:
	case v.guard.Settings.Disabled:
		warnings = append(warnings, "This guard is turned off. It admits every attempt, and counts none.")
	case v.guard.Settings.DryRun:
		warnings = append(warnings, "This guard is in a dry run. It shows what it would do, and refuses nobody.")
	}
	return warnings
}

var outages = map[slowdoor.Outage]string{
	slowdoor.OutageLocal:  "Each replica decides from its own memory until it is back.",
	slowdoor.OutageRefuse: "This guard refuses every attempt until it is back.",
	slowdoor.OutageAllow:  "This guard admits every attempt until it is back.",
}

func (v *visit) explain(err error) string {
	if m, ok := errors.AsType[*app.Mistake](err); ok {
		return m.Text
	}
	if errors.Is(err, slowdoor.ErrUnavailable) { // the store has logged that, once
		return "The store is unavailable."
	}
	if !v.isRefresh() {
		logs.GuardError(v.app.Log, err)
	}
	return "The guard cannot answer right now."
}

func (v *visit) act(do action) (status int) {
	v.r = v.app.WithOrigin(v.r, "the dashboard")
	var err error
	if v.Answer, err = do(v, decodeSubject(v.r.PostFormValue("subject"))); err == nil {
		return http.StatusOK
	}
	v.Answer = answer{Tone: bad, Text: v.explain(err)}
	if _, ok := errors.AsType[*app.Mistake](err); ok {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func (v *visit) fail(status int, problem string) {
	v.Answer, v.SiteName, v.GuardName = answer{Tone: bad, Text: problem}, "", mainGuard
	v.write(status, "frame", v)
}

// render answers with a page in its frame.
func (v *visit) render(status int, name string, data any) {
	if to, ok := data.(redirection); ok {
		redirect(v.w, string(to))
		return
	}
	v.Body = execute(name, data)
	v.write(status, "frame", v)
}

func (v *visit) write(status int, name string, data any) {
	html := execute(name, data)
	web.WriteHeader(v.w, status, "text/html; charset=utf-8")
	_, _ = v.w.Write([]byte(html)) // fails only if the client has left
}

func execute(name string, data any) template.HTML {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name, data); err != nil {
		panic(err) // a fault in a template; net/http logs it
	}
	return template.HTML(out.String()) // the template has escaped it
}
