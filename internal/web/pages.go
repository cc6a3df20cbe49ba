package web

import (
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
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
	WriteHeader(w, status, "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, name, page[T]{title, nonce, data}) // fails only if the client has left
}

// ChallengePage answers with the page that solves a refusal's challenge. Given a
// sealed login, it then sends that again. Otherwise it keeps the pass in a
// cookie, and goes back to the form.
func ChallengePage(w http.ResponseWriter, r *http.Request, refusal *slowdoor.RefusedError, sealedLogin string) {
	provider := CAPTCHAs[refusal.Challenge.Provider]
	SetRetryAfter(w, refusal.RetryAfter)
	write(w, http.StatusTooManyRequests, "challenge.html", "One more step", provider.Sources, struct {
		*slowdoor.Challenge
		Widget      CAPTCHA
		Login, Wait string
		Reload      bool
	}{refusal.Challenge, provider, sealedLogin, InWords(refusal.RetryAfter), r.Method == http.MethodGet})
}

// ConfirmUnlockPage answers with the button that spends an unlock link.
func ConfirmUnlockPage(w http.ResponseWriter, token string) {
	write(w, http.StatusOK, "unlock.html", "Log in from this browser?", "", token)
}

// MessagePage answers with a page of one sentence, and a link to the site.
func MessagePage(w http.ResponseWriter, status int, title, text string) {
	write(w, status, "message.html", title, "", text)
}
