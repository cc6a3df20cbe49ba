package httpguard

import (
	"context"
	"net/http"
	"strings"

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
	return func(r *http.Request) string {
		// An IPv4 peer's key is usually in RemoteAddr already, which saves an allocation.
		ip := resolver.IP(r)
		if host, _, _ := strings.Cut(r.RemoteAddr, ":"); ip.Is4() && string(ip.AppendTo(make([]byte, 0, 16))) == host {
			return host
		}
		return ident.IPKey(ip)
	}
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
		return "global" // with no key, each address's preflights would have a budget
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
