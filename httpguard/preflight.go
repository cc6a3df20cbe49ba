package httpguard

import (
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// chargePreflight is [Budget.charge] for a CORS preflight. A browser sends one ahead of
// a request, so it must not use that request's budget. But any client can make a request
// look like one, and the app may serve it, so it cannot be free.
func (b *Budget) chargePreflight(r *http.Request) slowdoor.Charge {
	c := slowdoor.Charge{Limiter: b.Limiter, Key: b.Key(r), Cost: 1}
	if c.Key == "" {
		// Cost and Rate may rely on knowing who is asking.
		c.Key = likelyAddress(r)
	} else if c = b.charge(r); c.Cost != 0 {
		c.Cost = 1
	}
	c.Key = ident.PreflightKey(c.Key)
	return c
}

// likelyAddress is the key of the peer's address, or of the last forwarded one if the peer is
// on a private network. Without that, all browsers behind a proxy would share one budget.
func likelyAddress(r *http.Request) string {
	ip, _ := clientip.Parse(r.RemoteAddr)
	if lines := r.Header.Values("X-Forwarded-For"); lines != nil && (!ip.IsGlobalUnicast() || ip.IsPrivate()) {
		last := lines[len(lines)-1]
		ip, _ = clientip.Parse(last[strings.LastIndexByte(last, ',')+1:])
	}
	return ident.IPKey(ip)
}
