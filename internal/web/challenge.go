package web

import (
	_ "embed"
	"html/template"
	"net/http"

	"github.com/slowdoor/slowdoor"
)

//go:embed challenge.js
var challengeScript string

// A puzzle is the part of a page that solves a challenge.
type puzzle struct {
	*slowdoor.Challenge
	Widget CAPTCHA
	Script template.JS

	// With a sealed Login the page sends that again. Otherwise it keeps the pass in a
	// cookie and goes to Next, or reloads if that is empty.
	Login, Next string

	Solving, NoScript, NoCookies string
}

// policy returns a Content-Security-Policy under which the puzzle can be solved.
func (p *puzzle) policy(nonce string) string {
	script := "script-src 'nonce-" + nonce + "'"
	if from := p.Widget.Sources; from != "" {
		return "default-src " + from + "; style-src 'unsafe-inline' " + from + "; " + script + " " + from
	}
	return "default-src 'none'; style-src 'unsafe-inline'; worker-src blob:; " + script
}

// ChallengePage returns the page that solves a challenge, and then goes on with the
// login as far as it can.
func ChallengePage(r *http.Request, c *slowdoor.Challenge, ways WaysIn) Page {
	say, back := LanguageOf(r), LoginLink(r, ways.LoginPage)
	p := &puzzle{
		Challenge: c, Widget: CAPTCHAs[c.Provider], Login: ways.Sealed,
		Script:  template.JS(challengeScript),
		Solving: say.Text("challenge.solving"), NoScript: say.Text("challenge.no_script"), NoCookies: say.Text("challenge.no_cookies"),
	}
	page := Message(r, "challenge.title", "challenge.puzzle")
	if p.Widget.Script != "" {
		page = Message(r, "challenge.title", "challenge.captcha")
	}
	if p.Login == "" && r.Method != http.MethodGet {
		p.Next, page.Text = back.URL, append(page.Text, say.Text("challenge.again"))
	}
	page.Puzzle, page.Form = p, ways.AskLink
	return page.WithLinks(r, back)
}

// WriteChallenge answers a program or a page's script with a refusal's challenge, and a
// sentence for the person behind it.
func WriteChallenge(w http.ResponseWriter, r *http.Request, refusal *slowdoor.RefusedError, text string) {
	SetRetryAfter(w, refusal.RetryAfter)
	if isGit(r) {
		WriteText(w, r, http.StatusTooManyRequests, text)
		return
	}
	WriteJSON(w, http.StatusTooManyRequests, struct {
		Detail    string              `json:"detail"`
		Reason    slowdoor.Reason     `json:"reason"`
		Challenge *slowdoor.Challenge `json:"challenge"`
	}{text, refusal.Reason, refusal.Challenge})
}
