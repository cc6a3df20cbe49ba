package proxy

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
)

// maxInspected is how much of an answer's body a test can see.
const maxInspected = 1 << 20

// A Test recognises one kind of answer from the app. Every part that is set
// must hold, and within a list any item will do.
type Test struct {
	Status   []int
	Cookie   []CookieGlob    // the answer sets one of them, and it is live
	Location []Glob          // the path that it redirects to
	Header   map[string]Glob // values by header name
	Body     []string        // texts that the body contains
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

// Tests hold if any of them does.
type Tests []Test

func (ts Tests) needsBody() bool {
	return slices.ContainsFunc(ts, func(t Test) bool { return len(t.Body) > 0 })
}

func (ts Tests) holds(resp *http.Response, body []byte) bool {
	return slices.ContainsFunc(ts, func(t Test) bool { return t.holds(resp, body) })
}

func (t *Test) holds(resp *http.Response, body []byte) bool {
	for name, glob := range t.Header {
		if !slices.ContainsFunc(resp.Header.Values(name), glob.re.MatchString) {
			return false
		}
	}
	return noneOrAny(t.Status, func(status int) bool { return status == resp.StatusCode }) &&
		noneOrAny(t.Cookie, func(c CookieGlob) bool { return slices.ContainsFunc(LiveCookies(resp), c.matches) }) &&
		noneOrAny(t.Location, func(path Glob) bool { return redirectsTo(resp, path) }) &&
		noneOrAny(t.Body, func(text string) bool { return bytes.Contains(body, []byte(text)) })
}

func noneOrAny[T any](items []T, holds func(T) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, holds)
}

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

func (g CookieGlob) matches(c *http.Cookie) bool {
	return g.name.re.MatchString(c.Name) && g.value.re.MatchString(c.Value)
}

// LiveCookies returns the cookies that an answer leaves set, the last first. An
// app may set one and delete it again.
func LiveCookies(resp *http.Response) (live []*http.Cookie) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(resp.Cookies()) {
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

func redirectsTo(resp *http.Response, path Glob) bool {
	// An app that uses htmx redirects with a header of its own if the client asks.
	location := cmp.Or(resp.Header.Get("Location"), resp.Header.Get("Hx-Redirect"))
	target, err := url.Parse(location)
	if location == "" || err != nil {
		return false
	}
	target = resp.Request.URL.ResolveReference(target)
	if strings.Contains(path.pattern, "?") {
		return path.re.MatchString(target.RequestURI())
	}
	return path.re.MatchString(cmp.Or(target.Path, "/"))
}

// PeekBody returns the start of an answer's body, and leaves the body whole.
func PeekBody(resp *http.Response) ([]byte, error) {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(resp.Body, maxInspected))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	return start, err
}
