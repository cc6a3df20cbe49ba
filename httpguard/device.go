package httpguard

import (
	"net/http"

	"github.com/slowdoor/slowdoor/internal/trust"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	// DeviceCookie is the name of the cookie that holds a browser's device tokens.
	// Scripts cannot read it.
	DeviceCookie = web.DeviceCookie

	// DeviceHeader takes the cookie's place for a client that has no cookies. The client sends
	// it with each request that a [Login] handles, at first with the value "new". When an
	// answer has the header, the client keeps that value and sends it from then on.
	DeviceHeader = "X-Slowdoor-Device"

	// PassHeader is where a client presents a solved [slowdoor.Challenge].
	PassHeader = web.PassHeader
)

// A carrier is how a request's client keeps its device tokens.
type carrier struct {
	inHeader bool // and not in the cookie
	https    bool
}

// usesHeader reports whether a request's device tokens travel in the header. They then
// do so both ways, so that the cookie's tokens never come back where a script can read them.
func (l Login) usesHeader(r *http.Request) bool {
	switch {
	case len(r.Header[DeviceHeader]) == 0:
		return false
	case l.DeviceForScripts || !isFromPage(r):
		return true
	}
	deviceFromScript.warn(r, "a page's script has sent "+DeviceHeader+", which is ignored in favour of the cookie; "+
		"if your page cannot have cookies, set httpguard.Login.DeviceForScripts")
	return false
}

// deviceInHeader takes a short value, such as "new", for none. Otherwise the signals would
// count all new clients as one device.
func deviceInHeader(r *http.Request) string {
	if device := r.Header.Get(DeviceHeader); len(device) >= trust.TokenLength {
		return device
	}
	return ""
}

// isFromPage goes by two headers that browsers add, and that scripts cannot remove.
func isFromPage(r *http.Request) bool {
	return len(r.Header["Sec-Fetch-Site"]) > 0 || len(r.Header["Origin"]) > 0
}

// give hands the client a [slowdoor.Result.Device], if there is one, and forbids
// caching the response.
func (c carrier) give(w http.ResponseWriter, r *http.Request, device string) {
	if !c.inHeader {
		web.SetDevice(w, r, device, c.https)
		return
	}
	if device == "" {
		return
	}
	w.Header().Set(DeviceHeader, device)
	w.Header().Set("Cache-Control", "no-store")
	if isFromPage(r) {
		w.Header().Add("Access-Control-Expose-Headers", DeviceHeader)
	}
}
