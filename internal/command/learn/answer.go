package learn

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// An answer is what the gate would see of a response, and what a client would find in it.
type answer struct {
	gate.Answer
	text     []byte // the body, unpacked
	members  []member
	forms    []*form
	handouts []handout
}

// A form is an HTML form, or all the inputs of a page that are in none.
type form struct {
	page, action *url.URL
	inputs       []input
	text         string // what it says, with its placeholders
	wasFetched   bool   // it has come from a GET, and not as the answer to a login
}

type input struct{ name, id, kind, value, autocomplete string }

// A handout is a value that the app has given to the client, such as a CSRF token.
type handout struct {
	place place
	value string
}

// A place is where in an answer a handout is.
type place struct{ kind, name string }

// The kinds of place. The first three are also the drill's placeholders.
const (
	inCookie = "cookie"
	inInput  = "form"
	inJSON   = "json"
	inHeader = "header"
	inMeta   = "meta"
	inScript = "script"
	inQuery  = "query" // of a redirect or of a form's action
)

// readAnswer leaves the response's body whole for the client.
func readAnswer(resp *http.Response) (*answer, error) {
	seen, err := gate.ReadAnswer(resp, isText(resp.Header))
	if err != nil {
		return nil, err
	}
	seen.Header = resp.Header.Clone()
	a := &answer{Answer: seen, text: seen.Body}
	if packed, err := gzip.NewReader(bytes.NewReader(seen.Body)); err == nil {
		a.text, _ = io.ReadAll(io.LimitReader(packed, 1<<20)) // the start of it will do
	}

	for _, c := range a.LiveCookies() {
		a.handOut(inCookie, c.Name, c.Value)
	}
	for name, values := range a.Header {
		if looksRandom(values[0]) {
			a.handOut(inHeader, name, values[0])
		}
	}
	a.handOutQuery(a.Redirect())
	a.members = jsonMembers(a.text)
	for _, m := range a.members {
		a.handOut(inJSON, m.path, m.value)
	}
	if len(a.members) == 0 && bytes.Contains(a.text, []byte("<")) {
		a.readHTML()
	}
	return a, nil
}

// isText leaves out downloads and a page's assets, and streams, which may never end.
func isText(h http.Header) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(h.Get("Content-Type")), ";")
	return mediaType == "" || mediaType == "text/plain" ||
		slices.ContainsFunc([]string{"html", "/json", "+json", "/xml", "xhtml+xml"}, func(end string) bool { return strings.HasSuffix(mediaType, end) })
}

func (a *answer) handOut(kind, name, value string) {
	if kind == inCookie {
		// A script that copies a cookie into a field or a header decodes it first.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
	}
	if value != "" {
		a.handouts = append(a.handouts, handout{place{kind, name}, value})
	}
}

func (a *answer) handOutQuery(u *url.URL) {
	if u != nil {
		for name, values := range u.Query() {
			a.handOut(inQuery, name, values[0])
		}
	}
}

// scriptValue finds an assignment such as csrfToken = "..." or "token": "...".
var scriptValue = regexp.MustCompile(`([\w-]+)["']?\s*[:=]\s*["']([^"'\s]{8,500})["']`)

func (a *answer) readHTML() {
	document, err := html.Parse(bytes.NewReader(a.text))
	if err != nil {
		return
	}
	page := a.Request.URL
	forms := map[*html.Node]*form{}
	for n := range document.Descendants() {
		switch n.DataAtom {
		case atom.Meta:
			a.handOut(inMeta, attribute(n, "name"), attribute(n, "content"))
		case atom.Script:
			for _, m := range scriptValue.FindAllStringSubmatch(textIn(n), -1) {
				a.handOut(inScript, m[1], m[2])
			}
		case atom.Input, atom.Button, atom.Select, atom.Textarea:
			element := formAround(n)
			if forms[element] == nil {
				f := &form{page: page, action: page, wasFetched: a.Request.Method == http.MethodGet}
				if element != nil {
					if action, err := page.Parse(attribute(element, "action")); err == nil {
						f.action = action
					}
					f.text = textIn(element)
					a.handOutQuery(f.action)
				}
				forms[element], a.forms = f, append(a.forms, f)
			}
			in := input{name: attribute(n, "name"), id: attribute(n, "id"), kind: n.Data, value: attribute(n, "value"), autocomplete: attribute(n, "autocomplete")}
			if n.DataAtom == atom.Input {
				in.kind = strings.ToLower(cmp.Or(attribute(n, "type"), "text"))
			}
			forms[element].inputs = append(forms[element].inputs, in)
			forms[element].text += " " + attribute(n, "placeholder")
			if !in.isTyped() {
				a.handOut(inInput, in.name, in.value)
			}
		}
	}
}

func attribute(n *html.Node, name string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

func formAround(n *html.Node) *html.Node {
	for parent := range n.Ancestors() {
		if parent.DataAtom == atom.Form {
			return parent
		}
	}
	return nil
}

func textIn(element *html.Node) string {
	var text strings.Builder
	for n := range element.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data + " ")
		}
	}
	return text.String()
}

func (in input) isPassword() bool {
	return in.kind == "password" || in.autocomplete == "current-password"
}

func (in input) valueIfTicked() string { return cmp.Or(in.value, "on") }

// isTyped reports whether a person fills the input in.
func (in input) isTyped() bool {
	return slices.Contains([]string{"text", "email", "tel", "number", "search", "url", "password", "textarea"}, in.kind)
}

// input returns the input that a field comes from. A page's script may send an
// input's value under its id, or inside a JSON object.
func (f *form) input(fieldName string) (input, bool) {
	last := fieldName[strings.LastIndex(fieldName, ".")+1:]
	for _, in := range f.inputs {
		if key := cmp.Or(in.name, in.id); key != "" && (key == fieldName || key == last) {
			return in, true
		}
	}
	return input{}, false
}

// loginForm returns the answer's form that asks for a password in this field, or nil.
func (a *answer) loginForm(fieldName string) *form {
	for _, f := range a.forms {
		if in, _ := f.input(fieldName); in.isPassword() {
			return f
		}
	}
	return nil
}

func (a *answer) asksForAPassword() bool {
	return slices.ContainsFunc(a.forms, func(f *form) bool { return slices.ContainsFunc(f.inputs, input.isPassword) })
}

func (a *answer) setsCookie(name string) bool {
	return slices.ContainsFunc(a.LiveCookies(), func(c *http.Cookie) bool { return c.Name == name })
}

// redirectPath is empty if the answer is no redirect.
func (a *answer) redirectPath() string {
	if target := a.Redirect(); target != nil {
		return target.Path
	}
	return ""
}

// repeats reports whether the answer gives a value back, as a search does its words.
func (a *answer) repeats(value string) bool {
	target := a.Redirect()
	return target != nil && slices.Contains(strings.Split(target.Path, "/"), value) ||
		slices.ContainsFunc(a.handouts, func(h handout) bool { return strings.EqualFold(h.value, value) }) ||
		len(a.members) == 0 && containsWord(a.text, html.EscapeString(value))
}

func containsWord(text []byte, word string) bool {
	pattern, err := regexp.Compile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(word) + `($|[^\pL\pN])`)
	return err == nil && pattern.Match(text)
}

var tokenAlphabet = regexp.MustCompile(`^[\w+/=.:|%\\-]{16,}$`)

// looksRandom reports whether a text is more likely a program's than a person's.
func looksRandom(text string) bool {
	return tokenAlphabet.MatchString(text) && (strings.ContainsAny(text, "0123456789") || text == strings.ToUpper(text) || len(text) >= 32)
}
