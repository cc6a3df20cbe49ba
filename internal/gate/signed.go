package gate

import (
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Some apps keep a name and an encrypted password in a cookie, and check the two
// against each other on every request. Whoever put another name in their own cookie
// could guess there uncounted. So the gate adds a signature to such a cookie on its
// way out, and lets it back in only as it was set. The app never sees the signature.

const signatureMark = "~"

// signCookies signs those that an answer sets. A dry run leaves them as they are.
func (g *Gate) signCookies(h http.Header) {
	if len(g.site.SignCookies) == 0 || g.site.DryRun {
		return
	}
	for i, line := range h["Set-Cookie"] {
		pair, _, _ := strings.Cut(line, ";")
		name, value, _ := strings.Cut(pair, "=")
		// Browsers trim both, and the signature must fit what they send back.
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if value != "" && credential.Drops(g.site.SignCookies, name) {
			mac := g.pageKeys.Sign(keyring.AppCookie, nil, name+"="+value)
			h["Set-Cookie"][i] = name + "=" + value + signatureMark + wire.EncodeText(mac[:]) + line[len(pair):]
		}
	}
}

// checkSignedCookies takes the signatures off the request's cookies, and removes
// those that should have one and do not.
func (x *Exchange) checkSignedCookies() {
	g := x.gate
	if len(g.site.SignCookies) == 0 || x.Request.Header["Cookie"] == nil {
		return
	}
	x.Request = x.Request.Clone(x.Request.Context())
	credential.ReplaceCookies(x.Request.Header, g.site.SignCookies, func(pair string) string {
		if i := strings.LastIndex(pair, signatureMark); i >= 0 {
			mac := wire.DecodeText(pair[i+1:])
			if len(mac) == len(keyring.MAC{}) && g.pageKeys.Verify(keyring.AppCookie, []byte(pair[:i]), keyring.MAC(mac)) {
				return pair[:i]
			}
		}
		if g.site.DryRun {
			return pair
		}
		return ""
	})
}
