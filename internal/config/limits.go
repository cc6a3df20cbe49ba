package config

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/meter"
)

const maxLimits = 1000

// limits reads the file's limits, and those of the app's that it does not replace by name.
// Those of a site get names such as blog/search.
func (r *reader) limits(own, app *node, site string, shared defaults) []gate.Limit {
	items := slices.Clone(r.items(own))
	for _, item := range r.items(app) {
		if !slices.ContainsFunc(items, func(n *node) bool { return n.get("name") != nil && n.get("name").text == item.get("name").text }) {
			items = append(items, item)
		}
	}
	if len(items) > maxLimits {
		r.fail(items[maxLimits], "give routes that share a budget one entry, with a list in match", "there are more than %d limits", maxLimits)
		return nil
	}
	var entries []*gate.Limit
	for _, item := range items {
		entries = append(entries, new(r.limit(item, shared)))
		entries[len(entries)-1].HostWide = site == "" && !r.isPresets(item)
	}
	nameTheUnnamed(entries)

	var specs []gate.Limit
	for i, entry := range entries {
		if first := slices.IndexFunc(specs, func(s gate.Limit) bool { return s.Config.Name == entry.Config.Name }); first >= 0 {
			r.share(items[i], &specs[first], *entry)
			continue
		}
		r.checkLimit(items[i], *entry)
		specs = append(specs, *entry)
	}
	for i := range specs {
		specs[i].Config.Name = strings.TrimPrefix(site+"/", "/") + specs[i].Config.Name
	}
	return specs
}

// LimitsOf returns the limits that apply at a site: its own, and those that the file has at the top level.
func (c *Config) LimitsOf(s *Site) []gate.Limit {
	if s.Name == "" {
		return s.Limits
	}
	hostWide := slices.DeleteFunc(slices.Clone(c.Limits), func(l gate.Limit) bool { return !l.HostWide })
	return append(hostWide, s.Limits...)
}

// nameTheUnnamed makes up the names by which limits find their histories after
// a reload. A name leaves out the rate and the position, which may change. Of
// several limits on one route, the longest has most to lose and is named first.
func nameTheUnnamed(entries []*gate.Limit) {
	longestFirst := func(a, b *gate.Limit) int { return cmp.Compare(b.Config.Rate.Per, a.Config.Rate.Per) }
	taken := map[string]int{}
	for _, e := range slices.SortedStableFunc(slices.Values(entries), longestFirst) {
		if e.Config.Name != "" {
			continue
		}
		name := fmt.Sprintf("%s by %s", strings.Trim(fmt.Sprint(e.Match), "[]"), e.Key)
		if taken[name]++; taken[name] > 1 {
			name += fmt.Sprintf(" (%d)", taken[name])
		}
		e.Config.Name = name
	}
}

func (r *reader) limit(n *node, shared defaults) gate.Limit {
	spec := gate.Limit{
		Key: gate.ByIP, Allow: shared.allow, Status: http.StatusTooManyRequests,
		Config: slowdoor.LimitConfig{
			MaxKeys: shared.maxKeys, RefuseWhenFull: shared.refuseWhenFull, OnOutage: shared.onOutage,
		},
	}
	c := &spec.Config
	var scope gate.Scope
	r.section(n, fields{
		"name":        into(&c.Name, r.limitName),
		"match":       into(&spec.Match, r.routes),
		"when":        into(&scope.When, r.limitConditions),
		"except":      into(&scope.Except, r.exceptions),
		"rate":        func(rate *node) { c.Rate = r.rate(n, rate) },
		"key":         into(&spec.Key, r.limitKey),
		"algorithm":   into(&c.Algorithm, r.algorithm),
		"zone":        into(&c.Zone, r.zone),
		"burst":       into(&c.Burst, r.number),
		"delay":       into(&c.Delay, r.delay),
		"nodelay":     into(&c.NoDelay, r.boolean),
		"max_delayed": into(&c.MaxDelayed, r.positive),
		"max_keys":    into(&c.MaxKeys, r.positive),
		"when_full":   into(&c.RefuseWhenFull, r.is("refuse", "evict")),
		"on_outage":   into(&c.OnOutage, r.outage),
		"dry_run":     into(&c.DryRun, r.boolean),
		"status":      into(&spec.Status, r.status),
		"log_level":   into(&spec.LogLevel, r.logLevel),
	})
	c.DryRun = c.DryRun || shared.dryRun
	if c.Rate.Per == slowdoor.Month {
		c.Algorithm = cmp.Or(c.Algorithm, slowdoor.FixedWindow)
	}
	c.Algorithm = cmp.Or(c.Algorithm, slowdoor.SlidingLog)
	if scope.Match = spec.Match; scope.IsNarrowed() {
		spec.Scopes = []gate.Scope{scope}
		if spec.Match == nil {
			r.fail(cmp.Or(n.get("when"), n.get("except")), "put it beside the match that it narrows; a call through the API always counts", "has no effect without match")
		}
	}
	return spec
}

// share adds a later entry's routes to the first limit of its name. The settings when
// and except stay with the entry that has them.
func (r *reader) share(n *node, first *gate.Limit, later gate.Limit) {
	if first.Scopes != nil || later.Scopes != nil {
		first.Scopes = slices.Concat(scopesOf(*first), scopesOf(later))
	}
	routes := later.Match
	later.Match, later.Scopes = first.Match, first.Scopes
	onlyRoutes := !slices.ContainsFunc(n.items, func(c *node) bool { return !slices.Contains([]string{"name", "match", "when", "except"}, c.key) })
	if !onlyRoutes && !reflect.DeepEqual(*first, later) {
		r.fail(n.nearest("name"), "limits with one name share one budget: give this one only name, match, when and except, or another name",
			"an earlier limit named %s has other settings", later.Config.Name)
	}
	first.Match = slices.Concat(first.Match, routes)
	r.checkLimit(n, *first)
}

func (r *reader) checkLimit(n *node, spec gate.Limit) {
	c := spec.Config
	switch {
	case n.get("name") == nil && n.get("match") == nil:
		r.fail(n, "add a route such as match: GET /reports/{id}, or a name by which to call it in the API", "has neither name nor match")
	case c.Rate == slowdoor.Rate{}:
		r.fail(n, "add one, such as rate: 5/minute", "has no rate")
	case spec.Key == gate.ByUser && len(spec.Match) > 0:
		r.fail(n.nearest("key"), "remove match and call the API after authentication, or use another key",
			"a route cannot be limited by user, since slowdoor sees it before anyone is authenticated")
	case spec.Status < 400:
		r.fail(n.nearest("status"), "use 429, or another from 400 to 599", "%d is not a refusal", spec.Status)
	case c.Algorithm == slowdoor.TokenBucket && c.Burst == 0 && n.get("burst") != nil:
		r.fail(n.get("burst"), "remove it for a bucket as large as the rate's count", "must be more than zero")
	}
	r.check(n, c.Validate())
}

var limitName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}$`)

func (r *reader) limitName(n *node) string {
	if !limitName.MatchString(r.text(n)) {
		r.fail(n, "use up to 64 letters, digits and any of _ . : -", "%q is not a valid name", n.text)
	}
	return r.text(n)
}

func (r *reader) rate(limit, n *node) slowdoor.Rate {
	rate, err := slowdoor.ParseRate(r.text(n))
	r.check(limit, err)
	return rate
}

func (r *reader) algorithm(n *node) slowdoor.Algorithm {
	return slowdoor.Algorithm(r.oneOf(meter.Algorithms...)(n))
}

func (r *reader) delay(n *node) int {
	if strings.ContainsAny(n.text, "smh") {
		r.fail(n, "write how many early requests pass undelayed, as in nginx", "is a number of requests, not a time")
	}
	return r.number(n)
}

func (r *reader) limitKey(n *node) gate.Key {
	if src, err := credential.ParseSource(r.text(n)); err == nil && src.Kind == credential.Header && !src.Optional {
		return gate.ByHeader + gate.Key(src.Name)
	}
	return gate.Key(r.oneOf("ip", "subnet", "user", "global", "header:NAME")(n))
}

func limitWarnings(specs []gate.Limit) []string {
	var warnings []string
	for _, spec := range specs {
		if header, ok := spec.Key.Header(); ok && len(spec.Match) > 0 {
			warnings = append(warnings, fmt.Sprintf("the limit %q counts by %s, so a client can invent values and get a new budget for each; "+
				"put a limit by ip on the same route", spec.Config.Name, header))
		}
	}
	return warnings
}
