package httpguard

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// A Key says whose budget a request uses. Any function will do. It should return "" for a
// request that it cannot identify, so that all such requests share one budget.
type Key func(*http.Request) string

// ByIP keys by the client's address, or for IPv6 its /64. With a nil resolver
// the client is the TCP peer.
func ByIP(resolver *clientip.Resolver) Key {
	if resolver == nil {
		return byPeer
	}
	return func(r *http.Request) string { return ident.IPKey(resolver.IP(r)) }
}

func byPeer(r *http.Request) string {
	// IPv4 has one valid spelling, so that text is the key as it stands.
	if host, _, _ := strings.Cut(r.RemoteAddr, ":"); !strings.HasPrefix(host, "[") {
		if _, err := netip.ParseAddr(host); err == nil {
			return host
		}
	}
	peer, _ := clientip.Parse(r.RemoteAddr)
	return ident.IPKey(peer)
}

// BySubnet keys by the client's /24 or /48.
func BySubnet(resolver *clientip.Resolver) Key {
	return func(r *http.Request) string { return ident.SubnetKey(resolver.IP(r)) }
}

// ByHeader keys by a header's value, which stays out of events. A client can invent
// values, and gets a new budget for each, unless something in front has checked them.
func ByHeader(name string) Key {
	if strings.EqualFold(name, "Host") { // net/http moves this header to r.Host
		return func(r *http.Request) string { return ident.SecretKey(r.Host) }
	}
	return func(r *http.Request) string { return ident.SecretKey(r.Header.Get(name)) }
}

// Global gives all requests one budget.
func Global(*http.Request) string { return "" }

type userKey struct{}

// WithUser returns a copy of r that is known to be from a user. Call it once
// the request is authenticated, with an id that all the user's tokens share.
func WithUser(r *http.Request, user string) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), userKey{}, user))
}

// ByUser keys by what [WithUser] or [Login.Basic] set.
func ByUser(r *http.Request) string {
	user, _ := r.Context().Value(userKey{}).(string)
	return user
}
