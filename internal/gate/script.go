package gate

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A page that logs in by script cannot show a challenge, and knows nothing of one. So the
// challenge waits in a cookie, and the next page that the browser opens is the one that
// solves it. That page leaves the pass in another cookie, which the next login brings.
//
// A page whose login is on another host, or that a service worker serves from its cache,
// never meets that page. It has to solve the challenge in the JSON itself, as does a page in
// front of httpguard.
const (
	challengeCookie = "slowdoor_challenge" // challenge.js has the name too

	// challengeCookieAge, in seconds, leaves half of a challenge's life for the login.
	challengeCookieAge = 5 * 60
)

// mayBeScript reports whether a request may be from a page's script. Browsers tell only
// over HTTPS. Over plain HTTP they ask for an upgrade whenever they navigate.
func mayBeScript(r *http.Request) bool {
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" {
		return mode != "navigate" && strings.HasPrefix(r.UserAgent(), "Mozilla/")
	}
	return r.Header.Get("Upgrade-Insecure-Requests") == "" && strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

// keepChallenge has the browser solve a challenge on the next page that it opens.
func (x *Exchange) keepChallenge(c *slowdoor.Challenge) {
	record, _ := json.Marshal(c) // it has only strings and numbers
	x.setChallengeCookie(x.gate.pageKeys.SealText(keyring.KeptChallenge, record), challengeCookieAge)
}

func (x *Exchange) setChallengeCookie(value string, maxAge int) {
	http.SetCookie(x.w, &http.Cookie{Name: challengeCookie, Value: value, Path: "/", MaxAge: maxAge, Secure: x.Client.HTTPS, SameSite: http.SameSiteLaxMode})
}

// showKeptChallenge answers with the page for a challenge that is waiting in its cookie,
// and reports whether it has. That happens once, so the site is never out of reach.
func (x *Exchange) showKeptChallenge() bool {
	r := x.Request
	if r.Method != http.MethodGet || !web.IsBrowser(r) {
		return false
	}
	cookie, err := r.Cookie(challengeCookie)
	if err != nil || mayBeScript(r) {
		return false
	}
	var c slowdoor.Challenge
	if record, ok := x.gate.pageKeys.OpenText(keyring.KeptChallenge, cookie.Value); !ok || json.Unmarshal(record, &c) != nil {
		return false
	}
	x.setChallengeCookie("", -1)
	page, say := web.ChallengePage(r, &c, web.WaysIn{}), web.LanguageOf(r)
	page.Text = append(page.Text, say.Text("challenge.again"))
	page.Write(x.w, r, http.StatusTooManyRequests)
	return true
}
