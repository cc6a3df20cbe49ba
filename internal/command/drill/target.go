package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

var encodings = map[credential.Kind]encoding{credential.Form: asForm, credential.JSON: asJSON, credential.XMLRPC: asXMLRPC}

// A target is one concrete request to a door.
type target struct {
	*door
	user, secret credential.Source // where the name and the password go, if anywhere
	method, uri  string
	sitePath     string         // comes before uri
	pattern      *route.Pattern // that the request was made from; nil if it was given

	page        string // to get first; empty if the request needs none
	visit       *visit // to that page, while the app has not spent its tokens
	rightStatus int    // of the app's answer to the plain right password

	tried    int // disguises that were kept out
	findings []Finding
}

// String names the door, and so has no value from a page.
func (t *target) String() string {
	name := t.method + " " + t.sitePath + t.uri
	if t.secret.Kind != "" {
		name += " (" + strings.TrimSuffix(t.secret.String(), "?") + ")"
	}
	if method := t.Drill.Fields["method"]; method != "" {
		name += " " + method
	}
	return name
}

func (t *target) inHeaders() bool {
	return t.secret.Kind == credential.Basic || t.secret.Kind == credential.Header
}

// findPage looks for the page that has the door's form. If there is none, the first
// that it has looked at will do for its cookies.
func (t *target) findPage(ctx context.Context, c *client, user string) (err error) {
	if t.Drill.Page != "" {
		t.page = t.sitePath + t.Drill.Page
	}
	if t.page != "" || t.secret.Kind != credential.Form && t.secret.Kind != credential.JSON {
		return nil
	}
	own := t.sitePath + strings.ReplaceAll(t.uri, "{user}", url.PathEscape(user))
	for _, page := range slices.Compact([]string{own, c.site.RequestURI(), t.sitePath + "/"}) {
		v, err := c.visit(ctx, page)
		if err != nil {
			return err
		}
		if _, found := v.form(t.secret.Name); found {
			t.page, t.visit = page, v
			return nil
		}
		if t.page == "" && len(v.cookies)+len(v.scriptTokens()) > 0 {
			t.page, t.visit = page, v
		}
	}
	return nil
}

// draft returns the plain login. The account's real name goes into placeholders,
// and the given one into the user's field.
func (t *target) draft(v *visit, site *url.URL, account, user, password string) *draft {
	d := &draft{sitePath: t.sitePath, method: t.method, user: user, password: password}
	d.encoding = encodings[t.secret.Kind]
	path, query, _ := strings.Cut(t.uri, "?")
	d.path, d.query = v.expand(path, url.PathEscape(account)), parseQuery(query)
	for i, f := range d.query {
		d.query[i].value = v.expand(f.value, account)
	}

	if f, found := v.form(t.secret.Name); found && d.encoding == asForm {
		d.body = f.all
		if a := f.action; t.pattern != nil && a != nil && a.Host == site.Host && t.pattern.HasPath(route.ReadPath(a).Below(t.sitePath)) {
			d.path, d.query = "/"+strings.TrimPrefix(a.EscapedPath(), t.sitePath+"/"), parseQuery(a.RawQuery)
		}
	} else {
		d.header = v.scriptTokens()
	}
	v.addCookies(d)
	if !t.inHeaders() {
		d.setHeader("Origin", site.Scheme+"://"+site.Host)
		d.setHeader("Referer", cmp.Or(v.url, site).String())
	}

	t.addHints(d, v, account)
	for _, s := range t.Fields.Secrets {
		if !s.Optional && s.Kind == t.secret.Kind {
			d.put(s, "", roleOther)
		}
	}
	d.put(t.user, user, roleUser)
	d.put(t.secret, password, roleSecret)
	for _, c := range t.Fields.When {
		d.meet(c)
	}
	return d
}

func (t *target) addHints(d *draft, v *visit, account string) {
	for _, name := range slices.Sorted(maps.Keys(t.Drill.Headers)) {
		d.setHeader(http.CanonicalHeaderKey(name), v.expand(t.Drill.Headers[name], account))
	}
	if d.encoding == noBody && d.method == http.MethodPost && len(t.Drill.Fields) > 0 {
		d.encoding = asForm
		if t.Drill.Fields["method"] != "" {
			d.encoding = asXMLRPC
		}
	}
	to := &d.body
	if d.encoding == noBody {
		to = &d.query
	}
	for _, name := range slices.Sorted(maps.Keys(t.Drill.Fields)) {
		to.set(field{name: name, value: v.expand(t.Drill.Fields[name], account)})
	}
}

// part returns the fields that a source reads, or nil if this request has none.
func (d *draft) part(s credential.Source) *fields {
	in := encodings[s.Kind]
	switch {
	case s.Kind == credential.Query:
		return &d.query
	case s.Kind == credential.Header && s.Name != "Host":
		return &d.header
	case in != noBody && (d.encoding == in || d.encoding == noBody):
		d.encoding = in
		return &d.body
	}
	return nil
}

func (d *draft) put(s credential.Source, value string, r role) {
	if s.Kind == credential.Basic {
		d.header.set(field{"Authorization", "Basic " + basicToken(d.user, d.password), roleSecret})
	} else if part := d.part(s); part != nil {
		part.set(field{s.Name, value, r})
	}
}

// meet gives a field a value that a condition asks for, unless it has one.
func (d *draft) meet(c credential.Condition) {
	part := d.part(c.Source)
	if part == nil {
		return
	}
	if i := part.named(c.Source.Name); i >= 0 && (*part)[i].role != roleOther {
		return
	}
	value := part.value(c.Source.Name)
	switch { // unmet reports a value that does not do
	case c.HoldsFor(value):
	case c.Not:
		value = "other"
	default:
		value, _ = sample(c.Pattern)
	}
	if value != "" {
		part.set(field{c.Source.Name, value, roleSelector})
	}
}

// unmet describes the first of the door's conditions that a draft fails.
func (t *target) unmet(d *draft, host string) string {
	for _, c := range t.Fields.When {
		var values []string
		switch part := d.part(c.Source); {
		case c.Source.Kind == credential.Basic:
			values = []string{d.user, d.password}
		case part != nil:
			values = []string{part.value(c.Source.Name)}
		case c.Source.Kind == credential.Header:
			values = []string{host}
		default:
			continue
		}
		if !c.HoldsFor(values...) {
			return fmt.Sprintf("this login does not meet its when for %v", c.Source)
		}
	}
	return ""
}
