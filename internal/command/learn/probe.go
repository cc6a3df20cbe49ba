package learn

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
)

const (
	probeTimeout = 20 * time.Second
	maxRedirects = 5
)

// A prober sends the app requests of its own. They go to the upstream and nowhere else.
type prober struct {
	ctx       context.Context
	transport http.RoundTripper
	upstream  *url.URL
	model     *submission // the operator's, whose Host and User-Agent it uses
}

// A jar is a client's cookies, by name. It is for one login, so it has no need of paths.
type jar map[string]string

func (j jar) header() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(j)) {
		pairs = append(pairs, name+"="+j[name])
	}
	return strings.Join(pairs, "; ")
}

func (j jar) update(a *answer) {
	for _, line := range a.Header["Set-Cookie"] {
		pair, _, _ := strings.Cut(line, ";")
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if j[name] = value; !a.setsCookie(name) {
			delete(j, name)
		}
	}
}

// send returns nil if the app does not answer. The cookies that fit a glob in drop are held back.
func (pr *prober) send(s *submission, cookies jar, drop []string) *answer {
	ctx, cancel := context.WithTimeout(pr.ctx, probeTimeout)
	defer cancel()
	r := s.request().WithContext(ctx)
	r.URL.Scheme, r.URL.Host, r.Host = pr.upstream.Scheme, pr.upstream.Host, pr.model.host
	if r.ContentLength == 0 {
		r.Body = http.NoBody
	}
	for _, name := range []string{"Cookie", "Accept-Encoding", "Connection", "Upgrade"} {
		r.Header.Del(name)
	}
	sent := maps.Clone(cookies)
	maps.DeleteFunc(sent, func(name, _ string) bool {
		return slices.ContainsFunc(drop, func(glob string) bool { return fits(glob, name) })
	})
	if len(sent) > 0 {
		r.Header.Set("Cookie", sent.header())
	}
	resp, err := pr.transport.RoundTrip(r)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	a, err := readAnswer(resp)
	if err != nil {
		return nil
	}
	cookies.update(a)
	return a
}

// get fetches a page and follows its redirects within the app. It returns each answer.
func (pr *prober) get(target *url.URL, authorization string, cookies jar) (answers []*answer) {
	header := http.Header{"Accept": {"text/html, */*"}, "User-Agent": pr.model.header["User-Agent"]}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	for range maxRedirects {
		a := pr.send(&submission{method: http.MethodGet, target: target, header: header}, cookies, nil)
		if a == nil {
			break
		}
		answers = append(answers, a)
		if target = a.Redirect(); target == nil || !slices.Contains([]string{"", pr.model.host, pr.upstream.Host}, target.Host) {
			break
		}
	}
	return answers
}

// A retry is the right login once more, with some changes.
type retry struct {
	cookies jar // nil for a new client's
	drop    []string
	values  map[credential.Source]string
	path    string // in place of the login's own
	referer string
	// remember ticks the form's box for staying logged in.
	remember bool
}

var rememberBox = regexp.MustCompile(`(?i)remember|stay|keep|persist`)

// logIn does what a client would: it gets the pages that hand out the login's
// tokens, and sends the login with the new ones.
func (l *lesson) logIn(r retry) *answer {
	if r.cookies == nil {
		r.cookies = jar{}
	}
	fields, headers := l.tokens()
	var answers []*answer
	for _, page := range l.pagesBefore(slices.Concat(slices.Collect(maps.Values(fields)), slices.Collect(maps.Values(headers)))) {
		answers = append(answers, l.app.get(page, l.right.authorization(), r.cookies)...)
	}
	renew := func(from place, old string) string {
		for _, a := range slices.Backward(answers) {
			if i := slices.IndexFunc(a.handouts, func(h handout) bool { return h.place == from }); i >= 0 {
				return a.handouts[i].value
			}
		}
		if from.kind != inCookie {
			return old
		}
		if r.cookies[from.name] == "" {
			r.cookies[from.name] = old // a client may make up a token that is only compared with a cookie
		}
		return r.cookies[from.name]
	}

	login := *l.right
	if r.remember && l.form != nil && l.secret().Kind == credential.Form {
		for _, in := range l.form.inputs {
			if box := (credential.Source{Kind: credential.Form, Name: in.name}); in.kind == "checkbox" && rememberBox.MatchString(in.name+in.id) && login.value(box) == "" {
				login.fields = append(slices.Clip(login.fields), field{box, in.valueIfTicked()})
			}
		}
	}
	values := map[credential.Source]string{}
	for source, from := range fields {
		values[source] = renew(from, login.value(source))
	}
	maps.Copy(values, r.values)
	s := login.with(values)
	for name, from := range headers {
		s.header.Set(name, renew(from, s.header.Get(name)))
	}
	for _, a := range answers {
		// The form's address may have a token in its path.
		if f := a.loginForm(l.secret().Name); f != nil && l.hide.path(f.action.Path, "*") == l.hide.path(s.target.Path, "*") {
			s.target.Path, s.target.RawPath = f.action.Path, f.action.RawPath
		}
	}
	if r.path != "" {
		s.target.Path, s.target.RawPath = r.path, ""
	}
	if r.referer != "" {
		s.header.Set("Referer", r.referer)
	}
	return l.app.send(s, r.cookies, r.drop)
}

// tokens returns the right login's fields and headers that held a token, each with
// the place where the app hands that out.
func (l *lesson) tokens() (fields map[credential.Source]place, headers map[string]place) {
	fields, headers = map[credential.Source]place{}, map[string]place{}
	for _, f := range l.right.fields {
		from, handedOut := l.handedOut(f.value, l.right)
		if l.form != nil && f.source.Kind != credential.Query {
			if in, _ := l.form.input(f.source.Name); in.kind == "hidden" && in.value != "" {
				from = place{inInput, in.name}
			}
		}
		if handedOut && !l.hide.hides(f.value) && !notAName.MatchString(f.value) {
			fields[f.source] = from
		}
	}
	for name, values := range l.right.header {
		if from, handedOut := l.handedOut(values[0], l.right); handedOut && (strings.HasPrefix(name, "X-") || looksRandom(values[0])) {
			headers[name] = from
		}
	}
	return fields, headers
}

// pagesBefore returns the pages to get before a login that needs tokens from some places.
func (l *lesson) pagesBefore(places []place) (pages []*url.URL) {
	add := func(page *url.URL) {
		if page != nil && !slices.ContainsFunc(pages, func(p *url.URL) bool { return p.RequestURI() == page.RequestURI() }) {
			pages = append(pages, page)
		}
	}
	if l.form != nil {
		add(l.formPage())
	}
	for _, from := range places {
		if l.form == nil || from.kind != inInput && from.kind != inQuery {
			add(l.pages[from])
		}
	}
	for _, c := range l.right.cookies() {
		if len(pages) == 0 {
			add(l.pages[place{inCookie, c.Name}])
		}
	}
	return pages
}

// formPage returns the address at which a client gets the login's form.
func (l *lesson) formPage() *url.URL {
	for _, f := range slices.Backward(l.forms) {
		if in, _ := f.input(l.secret().Name); in.isPassword() && f.wasFetched {
			return f.page
		}
	}
	return &url.URL{Path: l.right.target.Path}
}
