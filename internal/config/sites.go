package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/slowdoor/slowdoor/internal/route"
)

// This file reads the setting sites: which there are, and where each of them is.

// PAMSite is the site that "slowdoor pam" asks about, unless it names another. It always exists.
const PAMSite = "pam"

const maxSites = 1000

// sites reads the top level's app, and those under sites.
func (r *reader) sites(root *node, cfg *Config, shared defaults) {
	top := &draft{Site: &cfg.Site, own: root}
	top.App, top.preset = r.app(root.get("app"))
	drafts, list := []*draft{top}, r.entries(root.get("sites"))
	if len(list) > maxSites {
		r.fail(list[maxSites], "give hosts that lead to one app one site, with a list in hosts", "there are more than %d sites", maxSites)
		return
	}
	cfg.hasProxy = root.get("sites") != nil && len(list) == 0
	if root.get("sites").get(PAMSite) == nil {
		list = append(slices.Clone(list), &node{key: PAMSite, path: "sites." + PAMSite})
	}
	for _, n := range list {
		d := r.draft(n, top)
		drafts, cfg.Sites = append(drafts, d), append(cfg.Sites, d.Site)
	}
	r.groupByUsers(drafts)

	for _, d := range drafts {
		if r.err != nil {
			return
		}
		r.sitePath = d.Path
		if r.site(d, cfg, shared); r.err != nil && d.top != nil && !strings.HasPrefix(r.err.Setting, d.own.path) {
			r.err.Problem += ", for the site " + d.Name // the line is the top level's, or the preset's
		}
		r.place(d, cfg)
	}
	r.checkCertificates(drafts, cfg)
	r.checkSharedTables(drafts)
	cfg.Warnings = slices.Concat(cfg.Warnings, sharedUpstreams(drafts), unusedOwners(drafts))
}

// draft reads those of a site's settings that depend on no others.
func (r *reader) draft(n *node, top *draft) *draft {
	d := &draft{Site: &Site{Users: n.key}, own: n, top: top}
	d.Name, d.DryRun, d.CORSOrigins, d.MinFailure = n.key, top.DryRun, top.CORSOrigins, top.MinFailure
	d.IsBuiltIn = n.where == ""
	d.App, d.preset = r.app(n.get("app"))
	d.StripPath = d.preset.get("strip_path") != nil
	r.section(n, r.appFields(d.Site), fields{
		"hosts": into(&d.Hosts, each(r, r.host)),
		"path":  into(&d.Path, r.path),
	})
	r.checkSiteName(n)
	switch {
	case d.Upstream != nil && !d.hasPlace():
		r.fail(n, "add hosts, such as hosts: [blog.example.org], or a path, such as path: /blog", "has neither hosts nor path")
	case d.TLS != nil && d.Hosts == nil:
		r.fail(n.get("tls"), "add hosts, or move it to the top level", "is chosen by the host, and the site has none")
	}
	if d.PublicURL != nil && strings.Trim(d.PublicURL.Path, "/") == "" {
		d.PublicURL.Path = d.Path
	}
	return d
}

var (
	siteName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	sitePath = regexp.MustCompile(`^(/[\w~-][\w.~-]*){0,8}$`)
)

func (r *reader) checkSiteName(n *node) {
	switch {
	case !siteName.MatchString(n.key):
		r.fail(n, "use up to 64 letters, digits, - and _", "is not a valid name for a site")
	case n.key == DefaultUsers:
		r.fail(n, "give it another name; to give it the top level's users, add users: default", "is the name of the top level's users")
	}
}

func (s *Site) hasPlace() bool { return s.Hosts != nil || s.Path != "" }

func (r *reader) host(n *node) string {
	const hint = "write only the name, such as blog.example.org, or *.example.org for all below it"
	text, isWildcard := strings.CutPrefix(r.word(n), "*.")
	ascii, _ := idna.Punycode.ToASCII(text) // what it cannot convert is no host name
	name, ok := route.HostName(ascii)
	switch {
	case !ok || name == "":
		r.fail(n, hint, "%q is not a host", n.text)
	case !strings.HasSuffix(ascii, "]") && strings.Contains(ascii, ":"):
		r.fail(n, hint, "%q has a port, and a site is on all ports of its host", n.text)
	case isWildcard:
		return "*." + name
	}
	return name
}

func (r *reader) path(n *node) string {
	path := strings.TrimSuffix(r.text(n), "/")
	if !sitePath.MatchString(path) {
		r.fail(n, "write such as /git, with up to 8 segments of letters, digits and any of . _ ~ -", "%q is not a plain path", n.text)
		return ""
	}
	return path
}

// Place names a site and says where it is, from the flags of a command. Its error is an *[Error].
func (s *Site) Place(name string, hosts []string, path string) error {
	var r reader
	flag := func(name, text string) *node { return &node{where: name, kind: scalar, key: text, text: text} }
	r.checkSiteName(flag("--site", name))
	for _, host := range hosts {
		s.Hosts = append(s.Hosts, r.host(flag("--hosts", host)))
	}
	if s.Name = name; path != "" {
		s.Path = r.path(flag("--path", path))
	}
	if r.err != nil {
		return r.err
	}
	return nil
}

// place records where requests find a site.
func (r *reader) place(d *draft, cfg *Config) {
	cfg.hasProxy = cfg.hasProxy || d.Upstream != nil
	if !d.hasPlace() && d.Upstream == nil {
		return
	}
	hosts := d.Hosts
	if hosts == nil {
		hosts = []string{""}
	}
	for _, host := range hosts {
		if other, isTaken := cfg.places.Add(strings.TrimPrefix(host, "*"), d.Path, d.Site); isTaken && other != d.Site {
			r.fail(cmp.Or(d.own.get("path"), d.own.get("hosts")), "give one of them another host or path", "the site %s is at %s already", other.Name, host+d.Path)
		}
	}
}

// checkCertificates sees to it that, if the proxy serves HTTPS, it has a certificate for every site.
func (r *reader) checkCertificates(drafts []*draft, cfg *Config) {
	cfg.certificates = map[string]*tls.Certificate{}
	for _, d := range drafts[1:] {
		for _, host := range d.Hosts {
			key := strings.TrimPrefix(host, "*")
			switch other := cfg.certificates[key]; {
			case d.TLS == nil:
			case other != nil && !slices.EqualFunc(other.Certificate, d.TLS.Certificate, slices.Equal):
				r.fail(d.own.get("tls"), "keep one, since a certificate is chosen before the path is known", "another site has a different certificate for %s", host)
			default:
				cfg.certificates[key] = d.TLS
			}
		}
	}
	if cfg.TLS != nil || len(cfg.certificates) == 0 {
		return
	}
	lacksOne := func(host string) bool { return cfg.Certificate(strings.Replace(host, "*", "any", 1)) == nil }
	for _, d := range drafts {
		if d.Upstream != nil && (d.Hosts == nil || slices.ContainsFunc(d.Hosts, lacksOne)) {
			r.fail(d.own.get("upstream"), "add tls to it, or at the top level for all that have none", "has no certificate, and other sites make the proxy serve HTTPS")
		}
	}
}

// sharedUpstreams warns of one server behind sites that guard it differently.
func sharedUpstreams(drafts []*draft) (warnings []string) {
	first, warned := map[string]*draft{}, map[string]bool{}
	for _, d := range drafts {
		if d.Upstream == nil {
			continue
		}
		switch address, other := d.Upstream.Address(), first[d.Upstream.Address()]; {
		case other == nil:
			first[address] = d
		case !warned[address] && (other.Users != d.Users || other.App != d.App):
			warned[address] = true
			warnings = append(warnings, fmt.Sprintf("%s and %s have the same upstream; it has to tell them apart by host or path, "+
				"or guesses can reach one through the other", other.Title(), d.Title()))
		}
	}
	return warnings
}

// Title names a site in a sentence.
func (s *Site) Title() string {
	if s.Name == "" {
		return "the top level"
	}
	return "the site " + s.Name
}

// HasProxy reports whether the proxy runs.
func (c *Config) HasProxy() bool { return c.hasProxy }

// ProxyHasTLS reports whether the proxy serves HTTPS.
func (c *Config) ProxyHasTLS() bool { return c.TLS != nil || len(c.certificates) > 0 }

// Certificate returns the proxy's certificate for the name that a client asks for, or nil.
func (c *Config) Certificate(serverName string) *tls.Certificate {
	name, _ := route.HostName(serverName)
	for _, pattern := range route.HostPatterns(name, nil) {
		if own := c.certificates[pattern]; own != nil {
			return own
		}
	}
	return c.TLS
}

// AllSites returns the top level's site, and then the others.
func (c *Config) AllSites() []*Site { return append([]*Site{&c.Site}, c.Sites...) }

// Upstreams returns those of all sites.
func (c *Config) Upstreams() (all []*Upstream) {
	for _, s := range c.AllSites() {
		if s.Upstream != nil {
			all = append(all, s.Upstream)
		}
	}
	return all
}

// HasPlaces reports whether any site has a host or a path of its own.
func (c *Config) HasPlaces() bool { return slices.ContainsFunc(c.Sites, (*Site).hasPlace) }

// SiteAt returns the site of a request. Its errors are those of [route.Sites.Find].
func (c *Config) SiteAt(host string, u *url.URL) (*Site, error) { return c.places.Find(host, u) }

// ForSite returns the settings with one site in the top level's place, for a command that
// is about one app. Its error is an *[Error].
func (c *Config) ForSite(name string) (*Config, error) {
	var names []string
	for _, s := range c.AllSites() {
		if s.Name == name {
			one := *c
			one.Site, one.Sites, one.hasProxy = *s, nil, s.Upstream != nil
			one.Limits = c.LimitsOf(s)
			return &one, nil
		}
		names = append(names, s.Name)
	}
	return nil, &Error{Where: "--site", Problem: fmt.Sprintf("there is no site named %q", name), Hint: suggest(name, names[1:])}
}
