package httpguard

import (
	"net/http"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// chargePreflight is [Budget.charge] for a CORS preflight. A browser sends one ahead of
// a request, so it must not use that request's budget. But any client can make a request
// look like one, and the app may serve it, so it cannot be free.
func (b *Budget) chargePreflight(c *slowdoor.Charge, r *http.Request) {
	key := b.Key(r)
	if key == "" {
		key = ident.AnonymousKey(likelyAddress(r))
	}
	if ident.IsAnonymousKey(key) {
		// Cost and Rate may rely on knowing who is asking. This budget may stand in front of a
		// large plan's or a whole office's, so running out of it must not last for a month.
		c.Limiter, c.Cost, c.Rate = b.Limiter, 1, b.Limiter.Rate()
		c.Rate.Per = min(c.Rate.Per, time.Minute)
	} else if b.charge(c, r); c.Cost != 0 {
		c.Cost = 1
	}
	c.Key = ident.PreflightKey(key)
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
