package config

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// tests reads a test of the app's answer, or a list of which any will do.
func (r *reader) tests(n *node) gate.Tests { return each(r, r.test)(n) }

func (r *reader) test(n *node) gate.Test {
	var t gate.Test
	r.section(n, fields{
		"status":   into(&t.Status, each(r, r.status)),
		"cookie":   into(&t.Cookie, each(r, r.cookieGlob)),
		"location": into(&t.Location, each(r, r.location)),
		"header":   into(&t.Header, r.headers),
		"body":     into(&t.Body, each(r, r.text)),
	})
	if len(n.items) == 0 {
		r.fail(n, "give at least one of status, cookie, location, header and body", "is empty, so it would hold for every answer")
	}
	return t
}

func (r *reader) status(n *node) int {
	status := r.number(n)
	if status < 100 || status > 599 {
		r.fail(n, "write a number from 100 to 599", "%s is not an HTTP status", n.text)
	}
	return status
}

func (r *reader) glob(n *node) gate.Glob { return gate.NewGlob(r.text(n)) }

func (r *reader) cookieGlob(n *node) gate.CookieGlob { return gate.NewCookieGlob(r.text(n)) }

func (r *reader) location(n *node) gate.Glob {
	if text := r.text(n); !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "*") {
		r.fail(n, "leave out the scheme and the host, as in /home or /home/*", "%q is not a path", text)
	}
	return r.glob(n)
}

// headers reads {Name: value}, "Name: value", or a name that must be present.
func (r *reader) headers(n *node) map[string]gate.Glob {
	if n.kind == mapping && len(n.items) > 0 {
		globs := map[string]gate.Glob{}
		for _, item := range n.items {
			globs[item.key] = r.glob(item)
		}
		return globs
	}
	name, value, found := strings.Cut(r.text(n), ":")
	if !found {
		value = "*"
	}
	return map[string]gate.Glob{strings.TrimSpace(name): gate.NewGlob(strings.TrimSpace(value))}
}

// refusal reads the answer that replaces a login's 429.
func (r *reader) refusal(n *node) *gate.Refusal {
	f := &gate.Refusal{Status: http.StatusTooManyRequests, Header: http.Header{}}
	r.section(n, fields{
		"status": into(&f.Status, r.status),
		"body":   into(&f.Body, r.body),
		"file":   into(&f.Body, r.file),
		"headers": func(n *node) {
			for _, item := range r.entries(n) {
				if !httpguts.ValidHeaderFieldName(item.key) || !httpguts.ValidHeaderFieldValue(item.text) || strings.EqualFold(item.key, "Content-Length") {
					r.fail(item, "write Name: value on one line, and leave out Content-Length", "is not a header that can be sent")
				}
				f.Header.Set(item.key, r.text(item))
			}
		},
	})
	switch {
	case n.get("body") != nil && n.get("file") != nil:
		r.fail(n.get("file"), "keep one of them", "is set along with body")
	case f.Status < http.StatusOK:
		r.fail(n.nearest("status"), "write a number from 200 to 599", "%d is not a final status", f.Status)
	case len(n.items) == 0:
		r.fail(n, "give at least one of status, body, file and headers", "is empty")
	}
	return f
}

// body keeps the white space, which may be a part of the disguise.
func (r *reader) body(n *node) string {
	r.text(n)
	return n.text
}

func (r *reader) file(n *node) string {
	data, err := textfile.ReadSmall(r.text(n))
	if err != nil {
		r.fail(n, "give the path of a file that this user can read", "%s: %v", n.text, err)
	}
	return string(data)
}
