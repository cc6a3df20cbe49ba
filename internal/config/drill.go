package config

import (
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// drill reads the hints for "slowdoor drill" on a login or a closed door.
func (r *reader) drill(n *node) gate.Drill {
	var d gate.Drill
	r.section(n, fields{
		"page":    into(&d.Page, r.drillPage),
		"request": into(&d.Requests, each(r, r.drillRequest)),
		"fields":  into(&d.Fields, r.drillValues),
		"headers": into(&d.Headers, r.drillValues),
		"user":    into(&d.User, r.source),
		"secret":  into(&d.Secret, r.source),
		"success": into(&d.Success, r.tests),
		"skip":    into(&d.Skip, r.text),
	})
	for _, header := range r.entries(n.get("headers")) {
		if !httpguts.ValidHeaderFieldName(header.key) || !httpguts.ValidHeaderFieldValue(header.text) {
			r.fail(header, "write Name: value on one line", "is not a header that can be sent")
		}
	}
	return d
}

// isLocalTarget reports whether a text is a path with an optional query, and so
// cannot lead to another host.
func isLocalTarget(text string) bool {
	_, err := url.ParseRequestURI(text)
	return err == nil && strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//") && !strings.Contains(text, " ")
}

func (r *reader) drillPage(n *node) string {
	page := r.text(n)
	if !isLocalTarget(page) {
		r.fail(n, "leave out the scheme and the host, as in /login?next=/", "%q is not a path", page)
	}
	return r.targetInSite(n, page)
}

func (r *reader) drillRequest(n *node) string {
	method, target, _ := strings.Cut(r.text(n), " ")
	target = strings.TrimSpace(target)
	if method == "*" || !httpguts.ValidHeaderFieldName(method) || !isLocalTarget(target) {
		r.fail(n, "write one real request, such as POST /api.php?format=json", "%q is not a method and a path", n.text)
	}
	return strings.ToUpper(method) + " " + r.targetInSite(n, target)
}

// drillValues reads names and their values, which may be empty.
func (r *reader) drillValues(n *node) map[string]string {
	values := map[string]string{}
	for _, item := range r.entries(n) {
		if item.kind == list || item.kind == mapping {
			r.fail(item, `put a placeholder in quotes, as in "{cookie:csrftoken}"`, "must be a single value")
		}
		values[item.key] = item.text
	}
	return values
}
