package gate

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Limit is one limit's settings, with the routes of all entries that share its name.
type Limit struct {
	Config   slowdoor.LimitConfig // without Store and OnEvent
	Match    []route.Pattern
	Scopes   []Scope // of its entries; nil if none has when or except
	HostWide bool    // it is the top level's, so on every site its routes are whole paths
	Key      Key
	Allow    *netlist.List // the addresses that a limit by address leaves alone
	Status   int
	LogLevel slog.Level
}

// Exempts reports whether the allow list lifts the limit for an address.
func (l *Limit) Exempts(ip netip.Addr) bool {
	return (l.Key == ByIP || l.Key == BySubnet) && l.Allow.Contains(ip)
}

// Counts reports whether the limit applies to a request from an address. It takes the
// whole path, and the path without the site's own. If the limit has scopes, ask
// [Limit.Spares] next.
func (l *Limit) Counts(method string, whole, path route.Path, ip netip.Addr) bool {
	if l.HostWide {
		path = whole
	}
	return route.Any(l.Match, method, path) && !l.Exempts(ip)
}

// A Key says whose requests share a budget.
type Key string

// The keys. The last is followed by a header's name.
const (
	ByIP     Key = "ip"
	BySubnet Key = "subnet"
	ByUser   Key = "user"
	Global   Key = "global"
	ByHeader Key = "header:"
)

// Header returns the name of the header that k stands for, if it does.
func (k Key) Header() (name string, ok bool) { return strings.CutPrefix(string(k), string(ByHeader)) }

// OfAddress returns the limiter's key for a client, unless k needs more than its address.
func (k Key) OfAddress(ip netip.Addr) string {
	switch k {
	case ByIP:
		return ident.IPKey(ip)
	case BySubnet:
		return ident.SubnetKey(ip)
	default:
		return ""
	}
}

// OfText returns the limiter's key for what a caller of the API has sent. An
// address shares its budget with proxied requests from there.
func (k Key) OfText(text string) string {
	ip, err := clientip.Parse(text)
	switch isAddress := err == nil || text == ""; {
	case k == ByUser:
		return text
	case k == Global, isAddress && (k == ByIP || k == BySubnet):
		return k.OfAddress(ip)
	}
	if name, ok := k.Header(); ok {
		return ident.HeaderKey(name, text)
	}
	return ident.SecretKey(text)
}

func (k Key) ofRequest(ip netip.Addr) httpguard.Key {
	if name, ok := k.Header(); ok {
		return func(r *http.Request) string { return web.HeaderKey(r, name) }
	}
	return func(*http.Request) string { return k.OfAddress(ip) }
}

// ofPreflight is ofRequest for a CORS preflight, which has none of its request's own headers. It
// never returns "", for which httpguard would guess at the address that the gate knows.
func (k Key) ofPreflight(ip netip.Addr) httpguard.Key {
	return func(r *http.Request) string {
		key := k.ofRequest(ip)(r)
		if key == "" && k != Global {
			key = ident.AnonymousKey(ident.IPKey(ip))
		}
		return cmp.Or(key, string(Global))
	}
}

type runningLimit struct {
	Limit
	limiter *slowdoor.Limiter
}

// applyLimits charges a request to all the limits on its route. It returns the
// request to go on with, or nil if it has answered.
func (g *Gate) applyLimits(w http.ResponseWriter, r *http.Request, path requestPath, ip netip.Addr) *http.Request {
	return g.chargeLimits(w, r, path, ip, func() *SeenRequest { return seenInProxy(r, g.site.Path) })
}

// chargeLimits calls see only if a limit on the route has when or except.
func (g *Gate) chargeLimits(w http.ResponseWriter, r *http.Request, path requestPath, ip netip.Addr, see func() *SeenRequest) *http.Request {
	var (
		budgets []httpguard.Budget
		seen    *SeenRequest
	)
	keyOf := Key.ofRequest
	if web.IsPreflight(r) {
		keyOf = Key.ofPreflight
	}
	for i := range g.limits {
		l := &g.limits[i]
		if !l.Counts(r.Method, path.onHost, path.inSite, ip) {
			continue
		}
		if l.Scopes != nil {
			if seen == nil {
				seen = see()
			}
			if l.Spares(seen, path.onHost, path.inSite, ip) {
				continue
			}
		}
		budgets = append(budgets, httpguard.Budget{Limiter: l.limiter, Key: keyOf(l.Key, ip), Status: l.Status})
	}
	if len(budgets) == 0 {
		return r
	}
	share.EndTurn(r.Context()) // a limit may wait for the store, or delay the request
	var admitted *http.Request
	admit := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { admitted = r })
	httpguard.LimitAll(budgets...)(admit).ServeHTTP(w, r)
	return admitted
}
