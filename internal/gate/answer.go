package gate

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// maxInspected is how much of an answer's body a test can see.
const maxInspected = 1 << 20

// An Answer is what the app has said to a request.
type Answer struct {
	Status  int
	Header  http.Header
	Body    []byte        // its start, if it has been read
	Request *http.Request // as the app got it

	// SitePath is the path that the site is under. A test's location need not have it.
	SitePath string

	attempt *attempt // that it settles, if any
}

// ReadAnswer describes a response, and leaves its body whole for the client.
func ReadAnswer(resp *http.Response, withBody bool) (answer Answer, err error) {
	answer = Answer{Status: resp.StatusCode, Header: resp.Header, Request: resp.Request}
	if !withBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return answer, nil
	}
	answer.Body, err = io.ReadAll(io.LimitReader(resp.Body, maxInspected))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(answer.Body), resp.Body), resp.Body}
	return answer, err
}

// LiveCookies returns the cookies that an answer leaves set, the last first. An
// app may set one and delete it again.
func (a *Answer) LiveCookies() (live []*http.Cookie) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(setCookies(a.Header)) {
		expired := c.MaxAge < 0 || c.MaxAge == 0 && !c.Expires.IsZero() && c.Expires.Before(time.Now())
		if id := c.Name + ";" + c.Path; !seen[id] {
			seen[id] = true
			if strings.TrimSpace(c.Value) != "" && !expired {
				live = append(live, c)
			}
		}
	}
	return live
}

// setCookies reads them as browsers do. net/http would drop one whose name or value
// has a character that the standard forbids, such as the quotes of JSON.
func setCookies(h http.Header) (cookies []*http.Cookie) {
	for _, line := range h["Set-Cookie"] {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, hasValue := strings.Cut(pair, "=")
		if c, err := http.ParseSetCookie("name=value;" + attributes); err == nil && hasValue {
			c.Name, c.Value = strings.TrimSpace(name), strings.Trim(value, "\" \t")
			c.Quoted = strings.HasPrefix(strings.TrimSpace(value), `"`)
			cookies = append(cookies, c)
		}
	}
	return cookies
}

// cookies returns those of the live cookies that fit the patterns for a session.
func (a *Answer) cookies(patterns string) (found []credential.Cookie) {
	for _, c := range a.LiveCookies() {
		if pattern := credential.MatchCookie(patterns, c.Name); pattern != "" && len(found) < credential.MaxCookies {
			found = append(found, credential.Cookie{Pattern: pattern, Name: c.Name, Value: c.Value})
		}
	}
	return found
}

// Redirect returns where an answer sends the client, or nil. Its path is not empty.
func (a *Answer) Redirect() *url.URL {
	// An app that uses htmx redirects with a header of its own if the client asks.
	location := cmp.Or(a.Header.Get("Location"), a.Header.Get("Hx-Redirect"))
	target, err := (&url.URL{Path: a.Request.URL.Path, RawQuery: a.Request.URL.RawQuery}).Parse(location)
	if location == "" || err != nil {
		return nil
	}
	target.Path = cmp.Or(target.Path, "/")
	return target
}

func (a *Answer) redirectsTo(path Glob) bool {
	target := a.Redirect()
	if target == nil {
		return false
	}
	text := target.Path
	if strings.Contains(path.pattern, "?") {
		text = target.RequestURI()
	}
	return path.re.MatchString(text) || route.IsUnder(text, a.SitePath) && path.re.MatchString(text[len(a.SitePath):])
}

// A Test recognises one kind of answer from the app. Every part that is set
// must hold, and within a list any item will do.
type Test struct {
	Status   []int
	Cookie   []CookieGlob    // the answer sets one of them, and it is live
	Location []Glob          // the path that it redirects to
	Header   map[string]Glob // values by header name
	Body     []string        // texts that the body contains
}

func (t *Test) holds(a *Answer) bool {
	for name, glob := range t.Header {
		if !slices.ContainsFunc(a.Header.Values(name), glob.re.MatchString) {
			return false
		}
	}
	return noneOrAny(t.Status, func(status int) bool { return status == a.Status }) &&
		noneOrAny(t.Cookie, func(c CookieGlob) bool { return c.isSetBy(a) }) &&
		noneOrAny(t.Location, a.redirectsTo) &&
		noneOrAny(t.Body, func(text string) bool { return bytes.Contains(a.Body, []byte(text)) })
}

func (t *Test) isOnlyStatus() bool {
	return len(t.Cookie)+len(t.Location)+len(t.Header)+len(t.Body) == 0
}

func noneOrAny[T any](items []T, holds func(T) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, holds)
}

// Tests hold if any of them does.
type Tests []Test

func (ts Tests) needsBody() bool {
	return slices.ContainsFunc(ts, func(t Test) bool { return len(t.Body) > 0 })
}

// A Glob is a text in which * stands for anything.
type Glob struct {
	pattern string
	re      *regexp.Regexp
}

// NewGlob compiles a glob.
func NewGlob(pattern string) Glob {
	return Glob{
		re:      regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"),
		pattern: pattern,
	}
}

func (g Glob) String() string { return g.pattern }

// A CookieGlob is a glob for a cookie's name, and one for its value.
type CookieGlob struct{ name, value Glob }

// NewCookieGlob compiles "NAME" or "NAME=VALUE".
func NewCookieGlob(pattern string) CookieGlob {
	name, value, _ := strings.Cut(pattern, "=")
	return CookieGlob{NewGlob(name), NewGlob(cmp.Or(value, "*"))}
}

func (g CookieGlob) String() string {
	return strings.TrimSuffix(g.name.pattern+"="+g.value.pattern, "=*")
}

func (g CookieGlob) isSetBy(a *Answer) bool {
	return slices.ContainsFunc(a.LiveCookies(), func(c *http.Cookie) bool {
		if !g.name.re.MatchString(c.Name) {
			return false
		}
		if g.NamesUser() {
			return a.namesUser(g.value.pattern, c.Value)
		}
		return g.value.re.MatchString(c.Value)
	})
}
