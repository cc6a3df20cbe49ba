package httpguard

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Key says whose budget a request uses. Any function will do. It should return "" for a
// request that it cannot identify, so that all such requests share one budget.
type Key func(*http.Request) string

// ByIP keys by the client's address, or for IPv6 its /64. With a nil resolver the
// client is the TCP peer, and a warning is logged if that looks like a proxy.
func ByIP(resolver *clientip.Resolver) Key {
	resolved := func(r *http.Request) string { return ident.IPKey(resolver.IP(r)) }
	if resolver != nil {
		return resolved
	}
	// Looking for a proxy's headers takes longer than making the key. So after the first
	// requests, only a sample is shown to the resolver.
	const first, oneIn = 1000, 64
	var seen atomic.Int64
	return func(r *http.Request) string {
		host, ok := peerIPv4(r)
		if !ok {
			return resolved(r)
		}
		if seen.Load() < first || rand.Uint32()%oneIn == 0 {
			seen.Add(1)
			resolver.IP(r) // for its warning
		}
		return host
	}
}

// peerIPv4 returns the peer's address if it is IPv4. That has one valid spelling, so the
// text is the key as it stands.
func peerIPv4(r *http.Request) (host string, ok bool) {
	host = r.RemoteAddr
	if colon := strings.IndexByte(host, ':'); colon >= 0 {
		host = host[:colon]
	}
	if strings.HasPrefix(host, "[") {
		return "", false
	}
	_, err := netip.ParseAddr(host)
	return host, err == nil
}

// BySubnet keys by the client's /24 or /48.
func BySubnet(resolver *clientip.Resolver) Key {
	return func(r *http.Request) string { return ident.SubnetKey(resolver.IP(r)) }
}

// ByHeader keys by a header's value, which stays out of events. Spellings of one value, such as
// "Bearer k1" and "bearer  k1", share a budget. A client can invent values, and gets a
// new budget for each, unless something in front has checked them.
//
// Requests that lack the header share one budget, and a warning is logged at most once a minute.
func ByHeader(name string) Key {
	shared, _ := missingHeaders.LoadOrStore(name, new(throttle))
	missing := shared.(*throttle)
	warning := "a request lacks the header " + name + ", by which a limit counts, so it shares one budget with all that do; " +
		"check the header's name, and turn such requests away before the limit"
	return func(r *http.Request) string {
		key := web.HeaderKey(r, name)
		if key == "" && !mayBePreflight(r) {
			missing.warn(r, warning)
		}
		return key
	}
}

// Global gives all requests one budget.
func Global(r *http.Request) string {
	if web.IsPreflight(r) {
		return "global" // preflights with the empty key would get a budget for each address
	}
	return ""
}

type userKey struct{}

// WithUser returns a copy of r that is known to be from a user. Call it once
// the request is authenticated, with an id that all the user's tokens share.
func WithUser(r *http.Request, user string) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), userKey{}, user))
}

// ByUser keys by what [WithUser] or [Login.Basic] set. Requests with no user share one
// budget, and a warning is logged at most once a minute.
func ByUser(r *http.Request) string {
	user, _ := r.Context().Value(userKey{}).(string)
	if user == "" && !mayBePreflight(r) {
		noUser.warn(r, "a request reached a limit by user with no user, so it shares one budget with all that do; "+
			"put the limit after your authentication, and have that call httpguard.WithUser")
	}
	return user
}

// mayBePreflight reports a request that is expected to have no credentials, as a browser
// sends none with a CORS preflight.
func mayBePreflight(r *http.Request) bool { return r.Method == http.MethodOptions }
