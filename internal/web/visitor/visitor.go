// Package visitor reads what a request says about its client.
package visitor

import (
	"net/http"
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
)

// Where a client keeps its tokens, and presents a pass.
const (
	DeviceCookie = "slowdoor_device"
	PassHeader   = "X-Slowdoor-Pass"
	passCookie   = "slowdoor_pass" // set by the challenge page
)

// Describe returns a login with no user and no secret yet.
func Describe(r *http.Request, resolver *clientip.Resolver) (login slowdoor.Login, https bool) {
	client := resolver.Resolve(r)
	login = slowdoor.Login{IP: client.IP, Forwarded: client.Forwarded, ChallengePass: r.Header.Get(PassHeader)}
	if cookie, err := r.Cookie(DeviceCookie); err == nil {
		login.Device = cookie.Value
	}
	if cookie, err := r.Cookie(passCookie); err == nil && login.ChallengePass == "" {
		login.ChallengePass, _ = url.PathUnescape(cookie.Value) // one that is malformed is none
	}
	return login, client.HTTPS
}
