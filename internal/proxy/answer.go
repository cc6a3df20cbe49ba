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
	Cookie   []Glob          // names, of which the answer sets one that is live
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

func (t *Test) needsBody() bool { return t != nil && len(t.Body) > 0 }

// holds is false for a nil test.
func (t *Test) holds(resp *http.Response, body []byte) bool {
	if t == nil {
		return false
	}
	for name, glob := range t.Header {
		if !slices.ContainsFunc(resp.Header.Values(name), glob.re.MatchString) {
			return false
		}
	}
	return noneOrAny(t.Status, func(status int) bool { return status == resp.StatusCode }) &&
		noneOrAny(t.Cookie, func(name Glob) bool { return setsCookie(resp, name) }) &&
		noneOrAny(t.Location, func(path Glob) bool { return redirectsTo(resp, path) }) &&
		noneOrAny(t.Body, func(text string) bool { return bytes.Contains(body, []byte(text)) })
}

func noneOrAny[T any](items []T, holds func(T) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, holds)
}

func setsCookie(resp *http.Response, name Glob) bool {
	live := false
	seen := map[string]bool{}
	// The last word on each cookie counts: an app may set one and delete it again.
	for _, c := range slices.Backward(resp.Cookies()) {
		if id := c.Name + ";" + c.Path; !seen[id] && name.re.MatchString(c.Name) {
			seen[id] = true
			expired := c.MaxAge < 0 || c.MaxAge == 0 && !c.Expires.IsZero() && c.Expires.Before(time.Now())
			live = live || strings.TrimSpace(c.Value) != "" && !expired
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

// peekBody returns the start of an answer's body, and leaves the body whole.
func peekBody(resp *http.Response) ([]byte, error) {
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
