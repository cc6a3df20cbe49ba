package web

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// Where a client keeps its tokens, and presents a pass.
const (
	DeviceCookie = "slowdoor_device"
	PassHeader   = "X-Slowdoor-Pass"
	passCookie   = "slowdoor_pass" // set by the challenge page
)

// LoginOf is LoginFrom for a request whose client is still to be found.
func LoginOf(r *http.Request, resolver *clientip.Resolver) (login slowdoor.Login, https bool) {
	client := resolver.Resolve(r)
	return LoginFrom(r, client), client.HTTPS
}

// LoginFrom returns a client's login, with no user and no secret yet.
func LoginFrom(r *http.Request, client clientip.Client) slowdoor.Login {
	login := slowdoor.Login{IP: client.IP, Forwarded: client.Forwarded, ChallengePass: r.Header.Get(PassHeader)}
	if cookie, err := r.Cookie(DeviceCookie); err == nil {
		login.Device = cookie.Value
	}
	if cookie, err := r.Cookie(passCookie); err == nil && login.ChallengePass == "" {
		login.ChallengePass, _ = url.PathUnescape(cookie.Value) // one that is malformed is none
	}
	return login
}

// SetDevice sets the device cookie to a [slowdoor.Result.Device], and forbids
// caching the response. It does nothing if device is empty. Each site on a host
// has a cookie of its own, since one has room for only a few tokens.
func SetDevice(w http.ResponseWriter, r *http.Request, device string, https bool) {
	if device == "" {
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: DeviceCookie, Value: device, Path: cmp.Or(siteOf(r).CookiePath, "/"), MaxAge: trust.TokenLifetime / 1000,
		HttpOnly: true, Secure: https, SameSite: http.SameSiteLaxMode,
	})
	w.Header().Set("Cache-Control", "no-store")
}
