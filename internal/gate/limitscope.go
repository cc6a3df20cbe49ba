package gate

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Scope is the requests that one entry of a limit counts: those on its routes that meet
// its conditions and are not excepted. A request that leaves any doubt is counted.
type Scope struct {
	Match  []route.Pattern
	When   []credential.Condition // none is about the body
	Except Exceptions
}

// Exceptions are the routes and the clients that an entry leaves out.
type Exceptions struct {
	Routes   []ExceptedRoute
	Networks *netlist.List
	Written  []string // all of them, as the settings have them
}

// An ExceptedRoute is a pattern for what follows a site's path. With no such path it
// is for the whole of a request's.
type ExceptedRoute struct {
	route.Pattern
	SitePath string
}

// IsNarrowed reports whether the scope leaves out any request on its routes.
func (s Scope) IsNarrowed() bool { return len(s.When)+len(s.Except.Written) > 0 }

// Spares reports whether when and except leave out a request that [Limit.Counts].
func (l *Limit) Spares(r *SeenRequest, whole, path route.Path, ip netip.Addr) bool {
	if l.HostWide {
		path = whole
	}
	return l.Scopes != nil && !slices.ContainsFunc(l.Scopes, func(s Scope) bool {
		return route.Any(s.Match, r.method, path) && !s.Except.cover(r, ip) && !slices.ContainsFunc(s.When, r.surelyFails)
	})
}

func (e Exceptions) cover(r *SeenRequest, ip netip.Addr) bool {
	isRoute := func(p ExceptedRoute) bool {
		rest, isInSite := strings.CutPrefix(r.rawPath, p.SitePath)
		return isInSite && p.IsSurely(r.method, rest)
	}
	return e.Networks.Contains(ip) || slices.ContainsFunc(e.Routes, isRoute) && !r.asksForAnotherRoute()
}
