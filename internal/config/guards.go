package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

var presets = map[string]func() *slowdoor.Policy{
	"default": slowdoor.DefaultPolicy,
	"layered": slowdoor.LayeredPolicy,
	"gateway": slowdoor.GatewayPolicy,
	"code":    slowdoor.CodePolicy,
}

// defaults are the settings that apply to every guard and limit of a site.
type defaults struct {
	maxKeys                int
	maxKeysAt              *node
	refuseWhenFull, dryRun bool
	onOutage               slowdoor.Outage

	allow, deny *netlist.List
	stepUp      stepUpSettings
}

const maxGuards = 1000

func (r *reader) guards(n *node, users string, shared defaults) map[string]slowdoor.Config {
	guards := map[string]slowdoor.Config{}
	for i, g := range r.entries(n) {
		if i == maxGuards {
			r.fail(g, "let tenants share a guard, each with its own realm", "there are more than %d guards", maxGuards)
			break
		}
		guards[g.key] = r.guard(g, users, shared)
	}
	if _, ok := guards[gate.DefaultGuard]; !ok {
		guards[gate.DefaultGuard] = r.guard(&node{key: gate.DefaultGuard, path: n.childPath(gate.DefaultGuard)}, users, shared)
	}
	return guards
}

func (r *reader) preset(guard *node) *slowdoor.Policy {
	if n := guard.get("preset"); n != nil {
		if preset := presets[r.oneOf("default", "layered", "gateway", "code")(n)]; preset != nil {
			return preset()
		}
	}
	return slowdoor.DefaultPolicy()
}

func (r *reader) guard(n *node, users string, shared defaults) slowdoor.Config {
	policy := r.preset(n)
	cfg := slowdoor.Config{
		Name: n.key, Users: users, Policy: policy, MaxKeys: shared.maxKeys,
		Allow: allowing(shared.allow), Block: denying(shared.deny, shared.allow),
	}
	// A preset that refuses does so for safety, and only its own guard's setting undoes that.
	policy.RefuseWhenFull = policy.RefuseWhenFull || shared.refuseWhenFull
	policy.OnOutage = cmp.Or(policy.OnOutage, shared.onOutage)
	r.section(n, fields{
		"preset":            ignore,
		"names_per_account": ignore,
		"rules":             func(n *node) { r.rules(n, policy) },
		"enabled":           func(n *node) { cfg.Disabled = !r.boolean(n) },
		"dry_run":           into(&cfg.DryRun, r.boolean),
		"max_wait":          into(&cfg.MaxWait, r.maxWait),
		"max_keys":          into(&cfg.MaxKeys, r.positive),
		"when_full":         into(&policy.RefuseWhenFull, r.is("refuse", "evict")),
		"on_outage":         into(&policy.OnOutage, r.outage),
		"signals":           ignore,
		"confirm":           ignore,
		"fold":              into(&cfg.ExactNames, r.is("exact", "full")),
		"ignore_case":       into(&cfg.IgnoreCase, r.boolean),
		"forgive_repeats":   into(&policy.ForgiveRepeats, r.boolean),
		"exempt_loopback":   into(&policy.ExemptLoopback, r.boolean),
		"share_unknown_ip":  into(&policy.ShareUnknownIP, r.boolean),
		"ip_prefix_v6":      into(&policy.IPPrefixV6, r.positive),
		"subnet_prefix_v4":  into(&policy.SubnetPrefixV4, r.positive),
		"subnet_prefix_v6":  into(&policy.SubnetPrefixV6, r.positive),
	})
	cfg.DryRun = cfg.DryRun || shared.dryRun
	r.stepUps[n.key] = r.stepUp(n, shared.stepUp, &cfg)
	r.checkGuard(n, cfg, shared)
	if names := n.get("names_per_account"); names != nil {
		r.namesPerAccount[n.key] = r.divideCeiling(names, policy)
	}
	return cfg
}

const maxNamesPerAccount = 10

// divideCeiling gives each of an account's names its share of the rules that cap
// strangers' guesses at a name. One budget for all of them would show a stranger
// that they are one account.
func (r *reader) divideCeiling(n *node, policy *slowdoor.Policy) (names int) {
	if names = r.positive(n); names < 1 || names > maxNamesPerAccount {
		r.fail(n, "write 2 for an app that takes a name or an e-mail address", "is not from 1 to %d", maxNamesPerAccount)
		return 1
	}
	isUntrusted := func(lane slowdoor.Lane) bool { return lane != slowdoor.LaneDevice && lane != slowdoor.LaneKnown }
	for i := range policy.Rules {
		switch rule := &policy.Rules[i]; {
		case rule.By != slowdoor.ByUser || len(rule.Lanes) > 0 && !slices.ContainsFunc(rule.Lanes, isUntrusted):
		case rule.MaxFailures > 0:
			rule.MaxFailures = max(1, rule.MaxFailures/names)
		default:
			rule.Free = max(1, rule.Free/names)
			rule.Wait, rule.Drain = rule.Wait*time.Duration(names), rule.Drain*time.Duration(names)
		}
	}
	return names
}

// Names returns how a guard with these settings compares names.
func Names(guard slowdoor.Config) ident.Names {
	return ident.Names{Exact: guard.ExactNames, IgnoreCase: guard.IgnoreCase}
}

// checkGuard has the library check a guard, and finds the line that it objects to.
func (r *reader) checkGuard(n *node, cfg slowdoor.Config, shared defaults) {
	bad, ok := errors.AsType[*slowdoor.ConfigError](cfg.Validate())
	if !ok {
		return
	}
	e := n.locate(bad)
	fromTopLevel := map[string]*node{"max_keys": shared.maxKeysAt, "confirm": shared.stepUp.confirm}
	if at := cmp.Or(n.get(bad.Setting), fromTopLevel[bad.Setting]); fromTopLevel[bad.Setting] != nil {
		e.Where, e.Setting = at.where, at.path
	}
	r.err = cmp.Or(r.err, e)
}

func (r *reader) maxWait(n *node) time.Duration {
	if isOff(n) {
		return -1
	}
	if d, err := time.ParseDuration(n.text); err == nil && d == 0 {
		r.fail(n, "write off to refuse at once", "must be more than zero")
	}
	return r.duration(n)
}

func (r *reader) rules(n *node, policy *slowdoor.Policy) {
	var names []string
	for _, rule := range policy.Rules {
		names = append(names, rule.Name)
	}
	for _, item := range r.entries(n) {
		known := slices.Contains(names, item.key)
		switch {
		case !known && item.get("by") == nil:
			r.fail(item, suggest(item.key, names)+" (a new rule needs by)", "the preset has no such rule")
		case isOff(item):
			policy.Remove(item.key)
		case item.kind != mapping:
			r.fail(item, "write off, or settings such as {max_failures: 3}", "must be off or a set of settings")
		case !known:
			policy.Rules = append(policy.Rules, slowdoor.Rule{Name: item.key})
			fallthrough
		default:
			if enabled := r.rule(item, policy.Rule(item.key)); !enabled {
				policy.Remove(item.key)
			}
		}
	}
}

func (r *reader) rule(n *node, rule *slowdoor.Rule) (enabled bool) {
	enabled = true
	// A lock that does not grow stays so, and a new rule's does not by default.
	fixedLock := rule.Lock == rule.MaxLock && n.get("max_lock") == nil
	r.section(n, fields{
		"enabled":            into(&enabled, r.boolean),
		"by":                 func(n *node) { rule.By = slowdoor.By(r.oneOf("user", "ip", "user_ip", "subnet", "device")(n)) },
		"lanes":              func(n *node) { rule.Lanes = slices.Concat(each(r, r.lanes)(n)...) },
		"max_failures":       into(&rule.MaxFailures, r.positive),
		"window":             into(&rule.Window, r.duration),
		"lock":               into(&rule.Lock, r.duration),
		"max_lock":           into(&rule.MaxLock, r.duration),
		"free":               into(&rule.Free, r.positive),
		"wait":               into(&rule.Wait, r.duration),
		"drain":              into(&rule.Drain, r.duration),
		"on_limit":           into(&rule.Demote, r.is("demote", "refuse")),
		"cleared_by_success": into(&rule.ClearedBySuccess, r.boolean),
		"dry_run":            into(&rule.DryRun, r.boolean),
	})
	if fixedLock {
		rule.MaxLock = rule.Lock
	}
	return enabled
}

func (r *reader) lanes(n *node) []slowdoor.Lane {
	switch name := r.oneOf("device", "known", "challenged", "suspect", "stranger", "trusted", "untrusted")(n); name {
	case "trusted":
		return []slowdoor.Lane{slowdoor.LaneDevice, slowdoor.LaneKnown}
	case "untrusted":
		return []slowdoor.Lane{slowdoor.LaneChallenged, slowdoor.LaneSuspect, slowdoor.LaneStranger}
	default:
		return []slowdoor.Lane{slowdoor.Lane(name)}
	}
}

// MainRule returns the window rule that "max attempts" refers to, in the
// environment and in the admin list. It is zero if the policy has none.
func MainRule(policy *slowdoor.Policy) slowdoor.Rule {
	for _, name := range []string{"user_ip", "user", "ip"} {
		if rule := policy.Rule(name); rule != nil && rule.MaxFailures > 0 {
			return *rule
		}
	}
	return slowdoor.Rule{}
}

func (r *reader) guardName(n *node, guards map[string]slowdoor.Config) string {
	name := r.text(n)
	if _, ok := guards[name]; !ok {
		r.fail(n, suggest(name, slices.Sorted(maps.Keys(guards))), "there is no guard named %q", name)
	}
	return name
}
