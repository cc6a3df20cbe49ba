package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/clientip"
)

// addressHeaders are those in which apps look for the client.
var addressHeaders = []string{
	"forwarded", "forwarded-for", "x-forwarded", "x-forwarded-for", "x-real-ip", "x-client-ip", "client-ip",
	"x-cluster-client-ip", "true-client-ip", "cf-connecting-ip", "fastly-client-ip", "x-original-forwarded-for",
}

// describeClient replaces whatever a client may have said about itself.
func describeClient(h http.Header, r *http.Request, client clientip.Client) {
	for name := range h {
		if namesClient(name, client.TrustedPeer) {
			delete(h, name)
		}
	}
	proto, host := "http", r.Host
	if client.HTTPS {
		proto = "https"
	}
	if client.TrustedPeer {
		host = cmp.Or(r.Header.Get("X-Forwarded-Host"), host)
	}
	h["X-Forwarded-Proto"], h["X-Forwarded-Host"] = []string{proto}, []string{host}
	if client.IP.IsValid() {
		ip := []string{client.IP.String()}
		h["X-Forwarded-For"], h["X-Real-Ip"] = ip, ip
	}
}

// namesClient reports whether a header says something of the client that is not to be believed.
func namesClient(name string, trustedPeer bool) bool {
	const family = "x-forwarded-"
	// CGI and WSGI make no difference between - and _.
	plain := strings.ReplaceAll(name, "_", "-")
	if believed := trustedPeer && plain == name; !believed && strings.EqualFold(plain[:min(len(plain), len(family))], family) {
		return true
	}
	return slices.ContainsFunc(addressHeaders, func(h string) bool { return len(h) == len(plain) && strings.EqualFold(h, plain) })
}
