// Package limits runs the server's limits: it finds those that a request's
// route has, and keeps their limiters across a change of settings.
package limits

import (
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/server/metrics"
)

// A Spec is one limit's settings, with the routes of all entries that share its name.
type Spec struct {
	Config   slowdoor.LimitConfig // without Store and OnEvent
	Match    []route.Pattern
	Key      Key
	Status   int
	LogLevel slog.Level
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

func (k Key) ofRequest(resolver *clientip.Resolver) httpguard.Key {
	switch name, isHeader := k.Header(); {
	case isHeader:
		return httpguard.ByHeader(name)
	case k == ByIP:
		return httpguard.ByIP(resolver)
	case k == BySubnet:
		return httpguard.BySubnet(resolver)
	default:
		return httpguard.Global
	}
}

// OfText returns the limiter's key for what a caller of the API has sent. An
// address shares its budget with proxied requests from there.
func (k Key) OfText(text string) string {
	ip, err := clientip.Parse(text)
	isAddress := err == nil || text == ""
	switch {
	case k == Global:
		return ""
	case k == ByUser:
		return text
	case k == ByIP && isAddress:
		return ident.IPKey(ip)
	case k == BySubnet && isAddress:
		return ident.SubnetKey(ip)
	default:
		return ident.SecretKey(text)
	}
}

// Exempts reports whether an allow list lifts a limit with this key for an address.
func (k Key) Exempts(allow *netlist.List, ip netip.Addr) bool {
	return (k == ByIP || k == BySubnet) && allow.Contains(ip)
}

// A Limit is a running limit.
type Limit struct {
	Spec
	Limiter *slowdoor.Limiter
}

// A Set is the limits of one version of the settings.
type Set struct {
	store   *slowdoor.Store
	log     *slog.Logger
	metrics *metrics.Metrics
	limits  []*Limit

	allow *netlist.List // whom the limits by address leave alone
}

// NewSet returns an empty set.
func NewSet(store *slowdoor.Store, log *slog.Logger, m *metrics.Metrics) *Set {
	return &Set{store: store, log: log, metrics: m}
}

// With returns the set that follows s. A limit that s has too is changed in
// place, so the specs must be known to be valid.
func (s *Set) With(specs []Spec, allow *netlist.List) (*Set, error) {
	next := &Set{store: s.store, log: s.log, metrics: s.metrics, allow: allow}
	var errs []error
	for _, spec := range specs {
		cfg := spec.Config
		cfg.Store = s.store
		cfg.OnEvent = func(e slowdoor.Event) {
			logs.Event(s.log, spec.LogLevel, e)
			s.metrics.Count(e)
		}
		s.metrics.AddLimit(&cfg)
		l := &Limit{Spec: spec}
		var err error
		if old := s.Named(cfg.Name); old != nil {
			l.Limiter, err = old.Limiter, old.Limiter.Update(cfg)
		} else {
			l.Limiter, err = slowdoor.NewLimiter(cfg)
		}
		next.limits, errs = append(next.limits, l), append(errs, err)
	}
	return next, errors.Join(errs...)
}

// Named returns the limit with a name, or nil.
func (s *Set) Named(name string) *Limit {
	if i := slices.IndexFunc(s.limits, func(l *Limit) bool { return l.Config.Name == name }); i >= 0 {
		return s.limits[i]
	}
	return nil
}

// Around returns next behind all the limits that match a method and a path.
func (s *Set) Around(method string, path route.Path, resolver *clientip.Resolver, next http.HandlerFunc) http.Handler {
	var budgets []httpguard.Budget
	for _, l := range s.limits {
		if !route.Any(l.Match, method, path) {
			continue
		}
		b := httpguard.Budget{Limiter: l.Limiter, Key: l.Key.ofRequest(resolver), Status: l.Status}
		if s.allow.Len() > 0 {
			b.Cost = func(r *http.Request) int {
				if l.Key.Exempts(s.allow, resolver.IP(r)) {
					return 0
				}
				return 1
			}
		}
		budgets = append(budgets, b)
	}
	if len(budgets) == 0 {
		return next
	}
	return httpguard.LimitAll(budgets...)(next)
}
