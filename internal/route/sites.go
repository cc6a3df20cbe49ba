package route

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Sites finds the site of a request by its host and its path. The zero value has none.
//
// An exact host comes before a wildcard such as *.example.org, and that before a
// site for every host. Among the sites of one host, the longest path wins.
type Sites[T any] struct {
	byHost map[string]*hostSites[T] // "" stands for every host
}

type hostSites[T any] struct {
	byPath map[string]*placed[T] // in lower case, with no slash at either end
	depth  int                   // the most segments that any of them has
}

type placed[T any] struct {
	path string
	site T
}

// Add puts a site at a host, which is "" for every host, and a path such as "/git",
// which is "" for the whole host. If another site is there, it returns that one.
func (s *Sites[T]) Add(host, path string, site T) (other T, isTaken bool) {
	if s.byHost == nil {
		s.byHost = map[string]*hostSites[T]{}
	}
	if s.byHost[host] == nil {
		s.byHost[host] = &hostSites[T]{byPath: map[string]*placed[T]{}}
	}
	h, key := s.byHost[host], strings.ToLower(strings.TrimPrefix(path, "/"))
	if p := h.byPath[key]; p != nil {
		return p.site, true
	}
	h.byPath[key], h.depth = &placed[T]{path, site}, max(h.depth, strings.Count(path, "/"))
	return other, false
}

// The reasons why a request has no site.
var (
	ErrNoSite  = errors.New("no site has this host and path")
	ErrBadHost = errors.New("the host is not a name or an address")
	ErrUnclear = errors.New("the path can be read as that of several sites")
)

// Find returns a request's site. Several sites may be behind one server, which then
// tells them apart by its own reading of the host and the path. So a request has a
// site only if every reading leads to the same one.
func (s *Sites[T]) Find(host string, u *url.URL) (site T, err error) {
	name, ok := HostName(host)
	if !ok {
		return site, ErrBadHost
	}
	candidates := s.forHost(name, make([]*hostSites[T], 0, 4))
	switch {
	case len(candidates) == 0:
		return site, ErrNoSite
	case candidates[0].depth == 0: // it has the whole host
		return candidates[0].byPath[""].site, nil
	}

	readings := ReadPath(u)
	found := longest(candidates, readings[0])
	for _, reading := range readings[1:] {
		if longest(candidates, reading) != found {
			return site, ErrUnclear
		}
	}
	switch {
	case found == nil:
		return site, ErrNoSite
	case !IsUnder(RawPath(u), found.path):
		return site, ErrUnclear
	}
	return found.site, nil
}

// forHost appends the sites that could have a host, the most specific first.
func (s *Sites[T]) forHost(name string, found []*hostSites[T]) []*hostSites[T] {
	for _, pattern := range HostPatterns(name, make([]string, 0, 8)) {
		if h := s.byHost[pattern]; h != nil {
			found = append(found, h)
		}
	}
	return found
}

// HostPatterns appends the keys under which a host's sites can be, the most specific
// first: the name, the wildcards that cover it, and "". A wildcard is written without its *.
func HostPatterns(name string, patterns []string) []string {
	if name != "" {
		patterns = append(patterns, name)
	}
	for i := 1; i < len(name); i++ {
		if name[i] == '.' {
			patterns = append(patterns, name[i:])
		}
	}
	return append(patterns, "")
}

func longest[T any](candidates []*hostSites[T], segments []string) *placed[T] {
	for _, h := range candidates {
		for n := min(h.depth, len(segments)); n >= 0; n-- {
			if p := h.byPath[strings.Join(segments[:n], "/")]; p != nil {
				return p
			}
		}
	}
	return nil
}

// IsUnder reports whether a path is a site's own, such as "/git", or lies below it.
func IsUnder(path, sitePath string) bool {
	rest, ok := strings.CutPrefix(path, sitePath)
	return ok && (sitePath == "" || rest == "" || rest[0] == '/')
}

const longestHost = 253

// HostName returns the name in a Host header, in lower case and without a port or a
// final dot. It is false for anything that servers might read in different ways.
// A request that names no host has the name "".
func HostName(host string) (name string, ok bool) {
	name = host
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		if name = host[:i]; name == "" || strings.Trim(host[i+1:], "0123456789") != "" {
			return "", false
		}
	}
	if inside, isIPv6 := strings.CutPrefix(name, "["); isIPv6 {
		inside, closed := strings.CutSuffix(inside, "]")
		ip, err := netip.ParseAddr(inside)
		return "[" + ip.String() + "]", closed && err == nil && ip.Is6() && ip.Zone() == ""
	}
	if name == "" {
		return "", true
	}
	name = strings.TrimSuffix(name, ".")
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || strings.ContainsFunc(label, isNotInHost) {
			return "", false
		}
	}
	return strings.ToLower(name), len(name) <= longestHost
}

func isNotInHost(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// Below returns a URL as seen from the site that it is under.
func Below(u *url.URL, sitePath string) *url.URL {
	below := *u
	below.Path, below.RawPath = strings.TrimPrefix(u.Path, sitePath), strings.TrimPrefix(u.RawPath, sitePath)
	return &below
}

// ReadBelow returns every reading of a path as seen from the site that it is under, given
// the readings of the whole of it. The app may get the whole path or only the rest, and may
// take its own path off either, so /git/git/login can be the login too.
func ReadBelow(u *url.URL, whole Path, sitePath string) Path {
	path := ReadPath(Below(u, sitePath))
	for _, reading := range slices.Concat(whole.Below(sitePath), path.Below(sitePath)) {
		path = path.with(reading)
	}
	return path
}

// Below returns the readings that start with a site's path, without that.
func (p Path) Below(sitePath string) (below Path) {
	if sitePath == "" {
		return p
	}
	site := strings.Split(strings.ToLower(sitePath), "/")[1:]
	for _, reading := range p {
		if len(reading) < len(site) || !slices.Equal(reading[:len(site)], site) {
			continue
		}
		rest := reading[len(site):]
		if len(reading) > maxDepth { // it may have been cut, and has to go on saying so
			rest = slices.Concat(rest, slices.Repeat([]string{nameless}, len(site)))
		}
		below = append(below, rest)
	}
	return below
}
