// Package pages has the pages on which an owner gets past a refusal.
package pages

import (
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web/captcha"
	"github.com/slowdoor/slowdoor/internal/web/reply"
)

// IsBrowser reports whether a request wants a page.
func IsBrowser(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

//go:embed *.html
var files embed.FS

var templates = template.Must(template.ParseFS(files, "*.html"))

type page[T any] struct {
	Title, Nonce string
	Data         T
}

// write answers with a page, which may load from the sources and nothing else.
func write[T any](w http.ResponseWriter, status int, name, title, sources string, data T) {
	nonce := rand.Text()
	w.Header().Set("Content-Security-Policy",
		"default-src "+cmp.Or(sources, "'none'")+"; script-src 'nonce-"+nonce+"' "+sources+"; style-src 'unsafe-inline' "+sources+"; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "strict-origin-when-cross-origin")
	reply.Header(w, status, "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, name, page[T]{title, nonce, data}) // fails only if the client has left
}

// Challenge answers with the page that solves a refusal's challenge. Given a
// sealed login, it then sends that again. Otherwise it keeps the pass in a
// cookie, and goes back to the form.
func Challenge(w http.ResponseWriter, r *http.Request, refusal *slowdoor.RefusedError, sealedLogin string) {
	provider := captcha.Providers[refusal.Challenge.Provider]
	reply.RetryAfter(w, refusal.RetryAfter)
	write(w, http.StatusTooManyRequests, "challenge.html", "One more step", provider.Sources, struct {
		*slowdoor.Challenge
		Widget      captcha.Provider
		Login, Wait string
		Reload      bool
	}{refusal.Challenge, provider, sealedLogin, reply.InWords(refusal.RetryAfter), r.Method == http.MethodGet})
}

// ConfirmUnlock answers with the button that spends an unlock link.
func ConfirmUnlock(w http.ResponseWriter, token string) {
	write(w, http.StatusOK, "unlock.html", "Log in from this browser?", "", token)
}

// Message answers with a page of one sentence, and a link to the site.
func Message(w http.ResponseWriter, status int, title, text string) {
	write(w, status, "message.html", title, "", text)
}
