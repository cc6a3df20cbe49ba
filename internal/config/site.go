package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Site is the settings that describe one app, at the top level or under sites.
type Site struct {
	gate.Settings
	Hosts     []string // empty for every host; a wildcard starts with *.
	StripPath bool     // the app gets requests without the site's path
	IsBuiltIn bool     // it is the site for PAM, and the settings do not mention it
	App       string   // the preset's name, if there is one

	Upstream  *Upstream        // nil if the proxy does not serve the site
	TLS       *tls.Certificate // nil for the top level's, or for plain HTTP
	PublicURL *url.URL         // where users reach the site; may be nil
	Notices   Notices

	// Users names the site's users, and is empty for the default set. Sites with the
	// same users have the same guards.
	Users string
	// NamesUsers says that the settings have named them.
	NamesUsers bool

	Guards map[string]slowdoor.Config // without Store, Secrets and OnEvent
	// NamesPerAccount has the guards whose ceiling has been divided, and by how much.
	NamesPerAccount map[string]int
	// StepUps has, for each guard, what is asked of the clients that can step up.
	StepUps map[string]gate.StepUp
}

// appFields are the settings that the top level and each site both have. Those that
// depend on others are read by [reader.site].
func (r *reader) appFields(s *Site) fields {
	known := fields{
		"upstream":         into(&s.Upstream, r.upstream),
		"tls":              into(&s.TLS, r.certificate),
		"public_url":       into(&s.PublicURL, r.webURL),
		"strip_path":       func(n *node) { s.StripPath = r.boolean(n) },
		"users":            func(n *node) { s.Users, s.NamesUsers = r.usersName(n), true },
		"cors_origins":     func(n *node) { s.CORSOrigins = each(r, r.origin)(n) },
		"min_failure_time": into(&s.MinFailure, r.minFailure),
		"dry_run":          func(n *node) { s.DryRun = r.boolean(n) || s.DryRun },
	}
	for _, key := range []string{
		"app", "guards", "logins", "closed", "open", "sign_cookies", "limits", "refusal", "webmail", "forward_auth",
		"challenge", "signals", "confirm", "notices", "wording", "breach", "new_passwords", "identify",
	} {
		known[key] = ignore
	}
	return known
}

// A draft is a site that is being read.
type draft struct {
	*Site
	own    *node    // its settings
	preset *node    // may be nil
	top    *draft   // nil for the top level itself
	peers  []*draft // the sites with the same users, this one included
}

// setting returns the site's own value for a setting, or else the top level's.
func (d *draft) setting(key string) *node {
	if n := d.own.get(key); n != nil || d.top == nil {
		return n
	}
	return d.top.own.get(key)
}

// site reads the rest of a site, once it is known which others have the same users.
func (r *reader) site(d *draft, cfg *Config, shared defaults) {
	own, preset := d.own, d.preset
	shared.dryRun = d.DryRun
	d.Pages = r.pages(d)
	d.Notices = r.siteNotices(d, cfg)
	shared.stepUp = r.stepUpSettings(d)
	d.Breach = r.breach(own.get("breach"), own.get("new_passwords"), preset.get("new_passwords"))
	if d.top != nil && own.get("breach") == nil {
		d.Breach.List, d.Breach.Refuse = d.top.Breach.List, d.top.Breach.Refuse
	}

	r.namesPerAccount, r.stepUps = map[string]int{}, map[string]gate.StepUp{}
	d.Guards = r.guards(r.guardsOfUsers(d), d.Users, shared)
	d.NamesPerAccount, d.StepUps = r.namesPerAccount, r.stepUps

	var refusal *gate.Refusal
	if n := d.setting("refusal"); n != nil {
		refusal = r.refusal(n)
	}
	// The file's own logins come first, so they can replace the app's.
	d.Logins = r.logins(d.Guards, refusal, d.identifySetting(), own.get("logins"), preset.get("logins"))
	d.Closed = r.closed(own.get("closed"), preset.get("closed"), own.get("open"))
	d.SignCookies = r.signedCookies(own.get("sign_cookies"), preset.get("sign_cookies"))
	d.Limits = r.limits(own.get("limits"), preset.get("limits"), d.Name, shared)
	d.Webmail = r.webmail(cmp.Or(own.get("webmail"), preset.get("webmail")))
	r.forwardAuth(d, cfg)
	r.checkSite(d, cfg)
	cfg.Warnings = append(cfg.Warnings, unknownOwners(d)...)
	cfg.Warnings = append(cfg.Warnings, limitWarnings(d.Limits)...)
}

func (r *reader) checkSite(d *draft, cfg *Config) {
	switch logins := cmp.Or(d.own.get("app"), d.own.get("logins")); {
	case d.Upstream == nil && len(d.Logins) > 0 && !r.offline:
		hint := "set upstream to the app's address, such as http://127.0.0.1:3000"
		if d.own.get("sites") != nil {
			hint = "move it to the site that it is for"
		}
		r.fail(logins, hint, "there is no upstream to guard")
	case d.Upstream == nil:
	case d.Upstream.listensOn(cfg.Listen):
		r.fail(d.own.get("upstream"), "set listen to another port than the app's", "is the proxy's own address")
	case d.top == nil && d.own.get("sites") == nil && len(d.Logins)+len(d.Closed)+len(d.Limits)+len(d.Breach.NewPasswords) == 0:
		cfg.Warnings = append(cfg.Warnings, "the proxy has nothing to do; set app, logins or limits")
	}
}

// routeInSite reads a route of the file's. Those are relative to the site's path, but
// one that starts with that path may have been meant as a whole one, so it stands for both.
func (r *reader) routeInSite(n *node) []route.Pattern {
	p := r.pattern(n)
	if below, ok := p.Below(r.sitePath); ok && !r.isPresets(n) {
		return []route.Pattern{below, p}
	}
	return []route.Pattern{p}
}

// targetInSite reads a path with any query. One that starts with the site's path is taken
// to be a whole one, and loses that.
func (r *reader) targetInSite(n *node, target string) string {
	if rest, ok := strings.CutPrefix(target, r.sitePath+"/"); ok && !r.isPresets(n) {
		return "/" + rest
	}
	return target
}

// routes reads a route, or a list of them.
func (r *reader) routes(n *node) []route.Pattern { return slices.Concat(each(r, r.routeInSite)(n)...) }

// webmail reads true, false, or the addresses from which the app logs in to Dovecot.
func (r *reader) webmail(n *node) *gate.Webmail {
	switch {
	case n == nil || isOff(n):
		return nil
	case !isOn(n):
		return &gate.Webmail{From: r.networks(n)}
	}
	// An app beside the proxy may reach Dovecot under the machine's public name.
	own := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")}
	addresses, _ := net.InterfaceAddrs() // loopback will have to do
	for _, address := range addresses {
		if network, err := netip.ParsePrefix(address.String()); err == nil && network.Addr().IsGlobalUnicast() {
			own = append(own, netip.PrefixFrom(network.Addr(), network.Addr().BitLen()))
		}
	}
	return &gate.Webmail{ThisMachine: own}
}
