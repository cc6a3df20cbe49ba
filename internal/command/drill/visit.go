package drill

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// A visit is what a new browser has after it has got a page.
type visit struct {
	url      *url.URL
	body     []byte
	document *html.Node
	cookies  fields
}

const maxRedirects = 5

// visit gets a page with no cookies. It stops at a redirect to another host.
func (c *client) visit(ctx context.Context, page string) (*visit, error) {
	v := &visit{}
	next, err := c.site.Parse(page)
	if err != nil {
		return nil, err
	}
	for range 1 + maxRedirects {
		v.url = next
		d := &draft{method: http.MethodGet, path: "/" + strings.TrimPrefix(next.EscapedPath(), "/"), query: parseQuery(next.RawQuery)}
		v.addCookies(d)
		r, err := c.send(ctx, d)
		if err != nil {
			return nil, err
		}
		v.body = r.Body
		for _, cookie := range r.LiveCookies() {
			v.cookies.set(field{name: cookie.Name, value: cookie.Value})
		}
		if r.Status/100 != 3 || r.Redirect() == nil || r.Redirect().Host != c.site.Host {
			break
		}
		next = r.Redirect()
	}
	v.document, _ = html.Parse(bytes.NewReader(v.body)) // it takes any bytes
	return v, nil
}

func (v *visit) addCookies(d *draft) {
	var pairs []string
	for _, c := range v.cookies {
		pairs = append(pairs, c.name+"="+c.value)
	}
	if pairs != nil {
		d.setHeader("Cookie", strings.Join(pairs, "; "))
	}
}

// form returns the page's form that has an input with a name.
func (v *visit) form(input string) (f form, found bool) {
	for n := range v.document.Descendants() {
		if n.DataAtom != atom.Form {
			continue
		}
		if f = readForm(n, v.url); f.all.named(input) >= 0 {
			return f, true
		}
	}
	return form{}, false
}

// element returns an attribute of the page's first element with a tag and a name.
func (v *visit) element(tag atom.Atom, name, key string) string {
	for n := range v.document.Descendants() {
		if n.DataAtom == tag && attribute(n, "name") == name {
			return attribute(n, key)
		}
	}
	return ""
}

func (v *visit) cookie(name string) string {
	value := v.cookies.value(name)
	if plain, err := url.PathUnescape(value); err == nil {
		return plain
	}
	return value
}

// scriptTokens returns the headers in which a page's script would send back the
// CSRF tokens of the common frameworks.
func (v *visit) scriptTokens() fields {
	return slices.DeleteFunc(fields{
		{name: "X-Csrftoken", value: v.cookie("csrftoken")},
		{name: "X-Xsrf-Token", value: v.cookie("XSRF-TOKEN")},
		{name: "X-Csrf-Token", value: v.element(atom.Meta, "csrf-token", "content")},
	}, func(f field) bool { return f.value == "" })
}

var placeholder = regexp.MustCompile(`\{(user|(?:cookie|form|json):[^{}]+)\}`)

// expand fills in the placeholders of a hint.
func (v *visit) expand(text, user string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		switch kind, name, _ := strings.Cut(strings.Trim(found, "{}"), ":"); kind {
		case "cookie":
			return v.cookie(name)
		case "form":
			return v.element(atom.Input, name, "value")
		case "json":
			return credential.JSONField(v.body, name)
		}
		return user
	})
}
