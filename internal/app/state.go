package app

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// A State is one version of the settings, with the parts that run under it. It
// never changes, so a request can keep the one that it began with.
type State struct {
	Config   *config.Config
	Sites    []*Site // the top level's first
	Limits   map[string]*Limit
	ClientIP *clientip.Resolver
	Webmail  *gate.WebmailLogins

	byName    map[string]*Site
	byUsers   map[string]*Site // the first that has them
	hasPlaces bool
}

// A Site is one app's settings, with its gate and its guards.
type Site struct {
	*config.Site
	Gate   *gate.Gate
	Guards map[string]*Guard

	// Users takes the place of the settings', since the top level's may have been claimed.
	Users string

	// These are set in an embedded app.
	mainGuard    string
	isSetOfUsers bool // it stands for all of its users' logins, whatever site those name
}

// A Guard is a running guard as one site has it, with its settings under one [State].
// Sites with the same users share the guard itself.
type Guard struct {
	*slowdoor.Guard
	Settings slowdoor.Config // with the policy's defaults filled in
	Site     *Site

	// What this guard takes for one user, and for one address.
	Names     ident.Names
	Addresses ident.Mask

	unlockPage *url.URL // an embedded app's
	app        *App
}

// describe takes settings whose policy has its defaults filled in.
func (g *Guard) describe(settings slowdoor.Config) {
	g.Settings, g.Names, g.Addresses = settings, config.Names(settings), ident.Mask{V4: 32, V6: settings.Policy.IPPrefixV6}
}

// A Limit is a running limiter, and the settings that it has under one [State].
type Limit struct {
	gate.Limit
	Limiter *slowdoor.Limiter
}

// Top returns the top level's site.
func (s *State) Top() *Site { return s.Sites[0] }

// Site returns the site with a name, or else the first whose users have it. An empty
// name is the top level's.
func (s *State) Site(name string) (*Site, error) {
	if site := cmp.Or(s.byName[name], s.byUsers[name]); site != nil {
		return site, nil
	}
	if name == config.DefaultUsers {
		return cmp.Or(s.byUsers[""], s.Top()), nil
	}
	return nil, notFound("site", name, slices.Sorted(maps.Keys(s.byName))[1:])
}

// HasPlaces reports whether any site has a host or a path of its own.
func (s *State) HasPlaces() bool { return s.hasPlaces }

// SiteAt returns the site of a request. Its errors are those of [config.Config.SiteAt].
func (s *State) SiteAt(host string, u *url.URL) (*Site, error) {
	if !s.hasPlaces && s.Top().Upstream != nil {
		return s.Top(), nil // there is no other site that a spelling could be taken for
	}
	site, err := s.Config.SiteAt(host, u)
	if err != nil {
		return nil, err
	}
	return s.byName[site.Name], nil
}

// Guard returns a site's guard. Empty names stand for the top level and for its main guard.
func (s *State) Guard(site, name string) (*Guard, error) {
	found, err := s.Site(site)
	if err != nil {
		return nil, err
	}
	if g := found.Guards[cmp.Or(name, found.MainGuardName())]; g != nil {
		return g, nil
	}
	return nil, notFound("guard", name, found.GuardNames())
}

func notFound(kind, name string, others []string) error {
	all := ident.Clip(strings.Join(others, ", "), 200)
	return &Mistake{Text: fmt.Sprintf("There is no %s named %q. There are: %s.", kind, ident.Clip(name, 64), all), NotFound: true}
}

// GuardOf returns the guard that has sent an event, as the event's site has it. It is nil
// if a reload has removed it.
func (s *State) GuardOf(e *slowdoor.Event) *Guard {
	site := s.byName[e.Site]
	if site == nil || site.Users != e.Users {
		site = s.byUsers[e.Users]
	}
	if site == nil {
		return nil
	}
	return site.Guards[e.Guard]
}

// AllGuards returns each running guard once, by site and then by name.
func (s *State) AllGuards() (all []*Guard) {
	for _, site := range s.Sites {
		if s.byUsers[site.Users] != site {
			continue
		}
		for _, name := range site.GuardNames() {
			all = append(all, site.Guards[name])
		}
	}
	return all
}

// MainGuardName names the guard that is meant where none is named.
func (s *Site) MainGuardName() string { return cmp.Or(s.mainGuard, gate.DefaultGuard) }

// MainGuard returns that guard.
func (s *Site) MainGuard() *Guard { return s.Guards[s.MainGuardName()] }

// GuardNames returns the names of the site's guards, in order.
func (s *Site) GuardNames() []string { return slices.Sorted(maps.Keys(s.Guards)) }

// Limit returns the limit with a name.
func (s *State) Limit(name string) (*Limit, error) {
	if l := s.Limits[name]; l != nil {
		return l, nil
	}
	return nil, &Mistake{Text: fmt.Sprintf("There is no limit named %q.", ident.Clip(name, 64)), NotFound: true}
}

// Scope is a name that no guard of other users has.
func (g *Guard) Scope() string { return strings.TrimSuffix(g.Settings.Name+"@"+g.Settings.Users, "@") }

// LogAttrs names the guard and its site, as a log line's keys and values.
func (g *Guard) LogAttrs() []any {
	if g.Site.Name == "" {
		return []any{"guard", g.Settings.Name}
	}
	return []any{"guard", g.Settings.Name, "site", g.Site.Name}
}

// ProxyAttrs says what is behind the proxy, as a log line's keys and values.
func (s *State) ProxyAttrs() (attrs []any) {
	if top := s.Top(); top.Upstream != nil {
		attrs = append(attrs, "upstream", top.Upstream.String())
	}
	sites, logins := 0, len(s.Top().Logins)
	for _, site := range s.Sites[1:] {
		if site.Upstream != nil {
			sites, logins = sites+1, logins+len(site.Logins)
		}
	}
	if sites > 0 {
		attrs = append(attrs, "sites", sites)
	}
	return append(attrs, "logins", logins)
}
