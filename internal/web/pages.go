package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/wording"
)

// IsBrowser reports whether a request wants a page.
func IsBrowser(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

func isGit(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "git/") }

// A Site is what the pages need to know about the site that they are part of.
// The zero value has the built-in wording, and is at the root of its host.
type Site struct {
	Wording *wording.Catalog
	Prefix  string // the path under which users reach the site, with no slash at its end

	CookiePath string // that of the device cookie, if it is not /
}

type siteKey struct{}

// Attach returns a request whose pages are the site's.
func (s Site) Attach(r *http.Request) *http.Request {
	if s == (Site{}) {
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), siteKey{}, s))
}

func siteOf(r *http.Request) Site {
	s, _ := r.Context().Value(siteKey{}).(Site)
	return s
}

// LanguageOf returns the language in which to answer a request.
func LanguageOf(r *http.Request) *wording.Language {
	return siteOf(r).Wording.Match(r.Header.Get("Accept-Language"))
}

// A Page is any of slowdoor's pages for a site's users, from top to bottom. Every
// part but the title is optional, and all of its text is escaped.
type Page struct {
	Title  string
	Text   []string // paragraphs
	Wait   *wait
	Help   []string // further paragraphs
	Puzzle *puzzle
	Form   *Form
	Links  []Link
}

// A Form is posted by its one button.
type Form struct {
	Action string // the page's own address if empty
	Text   string // a paragraph that leads up to it
	Hidden map[string]string

	// If CodeField is set, the user has to type a code, which is posted under that name.
	CodeField, CodeLabel string

	Button string
}

// Message returns a page with the texts for some keys: a title, and then paragraphs.
func Message(r *http.Request, titleKey string, textKeys ...string) Page {
	say := LanguageOf(r)
	page := Page{Title: say.Text(titleKey)}
	for _, key := range textKeys {
		page.Text = append(page.Text, say.Text(key))
	}
	return page
}

// WithLinks returns the page with some links, and then one to the site.
func (p Page) WithLinks(r *http.Request, links ...Link) Page {
	p.Links = nil
	home := HomeLink(r)
	for _, link := range links {
		if link.URL != home.URL {
			p.Links = append(p.Links, link)
		}
	}
	p.Links = append(p.Links, home)
	return p
}

var (
	//go:embed page.html
	pageSource   string
	pageTemplate = template.Must(template.New("page").Parse(pageSource))

	//go:embed wait.js
	waitScript string
	waitHash   = sha256.Sum256([]byte(waitScript))
)

// Write answers with the page. It may load nothing, except what its puzzle needs.
func (p Page) Write(w http.ResponseWriter, r *http.Request, status int) {
	policy := "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(waitHash[:]) + "'"
	var nonce string
	if p.Puzzle != nil {
		nonce = rand.Text()
		policy = p.Puzzle.policy(nonce)
	}
	h, language := w.Header(), LanguageOf(r).Tag()
	h.Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
	h.Set("Referrer-Policy", "strict-origin-when-cross-origin")
	h.Set("Content-Language", language)
	WriteHeader(w, status, "text/html; charset=utf-8")
	_ = pageTemplate.Execute(w, struct { // fails only if the client has left
		Page
		Language, Nonce string
		WaitScript      template.JS
	}{p, language, nonce, template.JS(waitScript)})
}

// Answer gives a browser the page, and any other client its paragraphs.
func (p Page) Answer(w http.ResponseWriter, r *http.Request, status int) {
	if IsBrowser(r) {
		p.Write(w, r, status)
		return
	}
	WriteText(w, r, status, strings.Join(p.Text, " "))
}

// WriteText answers a program with a sentence. That is the JSON's detail, except for
// git, which shows an error's body only if it is plain text.
func WriteText(w http.ResponseWriter, r *http.Request, status int, text string) {
	if !isGit(r) {
		WriteDetail(w, status, text)
		return
	}
	WriteHeader(w, status, "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, text+"\n") // fails only if the client has left
}
