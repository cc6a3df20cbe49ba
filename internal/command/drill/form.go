package drill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A form is where and how to log in.
type form struct {
	action         *url.URL
	user, password string     // the fields' names
	hidden         url.Values // such as a CSRF token
	all            fields     // as a browser would send them if nothing were typed
}

func attribute(n *html.Node, name string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

// newSession drops all cookies, and reads the login form at the drill's URL. If
// there is none, the URL is taken for the login's own.
func (d *drill) newSession(ctx context.Context) error {
	d.client.Jar, _ = cookiejar.New(nil) // it never fails
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URL.String(), nil)
	if err != nil {
		return err
	}
	page, err := d.send(req)
	if err != nil {
		return err
	}
	d.form = form{action: d.URL, hidden: url.Values{}}
	document, _ := html.Parse(bytes.NewReader(page.body)) // it takes any bytes
	for n := range document.Descendants() {
		if n.DataAtom != atom.Form || d.JSON {
			continue
		}
		if f := readForm(n, page.url); f.password != "" {
			d.form = f
			break
		}
	}
	d.form.user, d.form.password = cmp.Or(d.UserField, d.form.user, "username"), cmp.Or(d.PasswordField, d.form.password, "password")
	if d.form.action == nil || d.form.action.Host != d.URL.Host {
		return fmt.Errorf("the form at %s posts to another host; if that is yours too, drill it by name", d.URL.Redacted())
	}
	return nil
}

func readForm(element *html.Node, page *url.URL) form {
	f := form{hidden: url.Values{}}
	f.action, _ = page.Parse(attribute(element, "action")) // newSession rejects nil
	pressed := false
	for n := range element.Descendants() {
		if control, isButton, ok := readControl(n); ok && (!isButton || !pressed) {
			f.all, pressed = append(f.all, control), pressed || isButton
		}
		switch name, kind := attribute(n, "name"), attribute(n, "type"); {
		case n.DataAtom != atom.Input || name == "":
		case kind == "hidden":
			f.hidden.Set(name, attribute(n, "value"))
		case kind == "password":
			f.password = cmp.Or(f.password, name)
		case kind == "" || kind == "text" || kind == "email":
			f.user = cmp.Or(f.user, name)
		}
	}
	return f
}

func hasAttribute(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

// readControl returns the field that an element adds to its form, if any.
func readControl(n *html.Node) (f field, isButton, ok bool) {
	f = field{name: attribute(n, "name"), value: attribute(n, "value")}
	switch kind := strings.ToLower(attribute(n, "type")); {
	case f.name == "", kind == "button", kind == "reset", kind == "file":
		return f, false, false
	case n.DataAtom == atom.Button, n.DataAtom == atom.Input && kind == "submit":
		return f, true, true
	case kind == "checkbox", kind == "radio":
		return f, false, hasAttribute(n, "checked")
	case n.DataAtom == atom.Select:
		for option := range n.Descendants() {
			if option.DataAtom == atom.Option && (!ok || hasAttribute(option, "selected")) {
				f.value, ok = attribute(option, "value"), true
			}
		}
		return f, false, ok
	}
	return f, false, n.DataAtom == atom.Input
}

// checkRedirect follows a few on the way to the form, and never to another host.
func (d *drill) checkRedirect(req *http.Request, via []*http.Request) error {
	switch {
	case via[0].Method != http.MethodGet:
		return http.ErrUseLastResponse
	case req.URL.Host != d.URL.Host:
		return errors.New("it redirects to another host; if that is yours too, drill it by name")
	case len(via) > 5:
		return errors.New("it keeps redirecting")
	}
	return nil
}
