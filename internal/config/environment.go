package config

import (
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A Flag is an option of the serve command. It stands for the setting of the
// same name, and so does its variable.
type Flag struct {
	Name, Usage string
	section     string // that the setting is in, with a dot; empty at the top level
	IsSwitch    bool
}

// Flags lists them.
var Flags = []Flag{
	{Name: "listen", Usage: "`address` for the proxy (default 127.0.0.1:8080)"},
	{Name: "upstream", Usage: "`URL` of the app to guard; without it the proxy does not run"},
	{Name: "app", Usage: "`name` of the app, whose logins are then guarded: " + strings.Join(Apps(), ", ")},
	{Name: "trusted-proxies", section: "client_ip.", Usage: "`addresses` and networks of the proxies in front, with commas between them"},
	{Name: "api-listen", Usage: "`address` for the decision and admin APIs (default 127.0.0.1:8081)"},
	{Name: "state-dir", Usage: "`directory` for the disk store and generated secrets (default: the user's state directory)"},
	{Name: "store", Usage: "`store` for the counters: disk, memory, or a URL such as valkey://HOST:6379 or postgres://HOST/DATABASE (default disk)"},
	{Name: "history", Usage: "`time` for which history is kept, from 1d to 366d, or off (default 30d)"},
	{Name: "dry-run", Usage: "refuse nothing, and log what would have been refused", IsSwitch: true},
	{Name: "log-format", Usage: "`format` of the log: text or json (default text)"},
	{Name: "log-level", Usage: "least `level` to log: debug, info, warn or error (default info)"},
}

func (f Flag) setting() string { return strings.ReplaceAll(f.Name, "-", "_") }

func (f Flag) variable() string { return variablePrefix + strings.ToUpper(f.setting()) }

const (
	variablePrefix = "SLOWDOOR_"
	loginPrefix    = variablePrefix + "LOGIN_RATE_LIMIT_"
	loginGuard     = "guards." + gate.DefaultGuard + "."
)

// A variable lays its value, given as a node, into the tree.
type variable struct {
	name      string
	apply     func(r *reader, root, value *node)
	shortfall shortfall // nil if it always does all that it says
}

// variables are those that have no flag. The preset comes before the variables
// that depend on which rules it has.
var variables = []variable{
	{"SLOWDOOR_TRUST_IP_HEADERS", setting("client_ip.trust_headers"), nil},
	{"SLOWDOOR_TRUSTED_PROXY_HOPS", setting("client_ip.hops"), nil},
	{loginPrefix + "ENABLED", setting(loginGuard + "enabled"), nil},
	{loginPrefix + "PRESET", setting(loginGuard + "preset"), nil},
	{loginPrefix + "SUBNET_PREFIX_V4", setting(loginGuard + "subnet_prefix_v4"), prefixFallsShort},
	{loginPrefix + "SUBNET_PREFIX_V6", setting(loginGuard + "subnet_prefix_v6"), prefixFallsShort},
	{loginPrefix + "MAX_ATTEMPTS", maxAttempts, attemptsFallShort},
	{loginPrefix + "MAX_ATTEMPTS_PER_IP", maxAttemptsBy(slowdoor.ByIP), ruleFallsShort("ip")},
	{loginPrefix + "MAX_ATTEMPTS_PER_SUBNET", maxAttemptsBy(slowdoor.BySubnet), ruleFallsShort("subnet")},
	{loginPrefix + "WINDOW_SECONDS", secondsOfLocks("window"), timeFallsShort("remember each failure for longer", paceDrain)},
	{loginPrefix + "BACKOFF_BASE_SECONDS", secondsOfLocks("lock"), timeFallsShort("start with a longer wait", paceWait)},
	{loginPrefix + "BACKOFF_MAX_SECONDS", secondsOfLocks("max_lock"), timeFallsShort("go up to a longer wait", paceDrain)},
}

// overlay lays the environment over the file, and the flags over both. An
// empty variable counts as unset.
func (r *reader) overlay(root *node, in Input) {
	for _, v := range variables {
		if text := strings.TrimSpace(in.Getenv(v.name)); text != "" {
			v.apply(r, root, &node{where: v.name, kind: scalar, text: text})
		}
	}
	for _, f := range Flags {
		if text, given := in.Flags[f.Name]; given {
			root.set(f.section+f.setting(), text, "--"+f.Name)
		} else if text := strings.TrimSpace(in.Getenv(f.variable())); text != "" {
			root.set(f.section+f.setting(), text, f.variable())
		}
	}
}

func setting(path string) func(r *reader, root, value *node) {
	return func(_ *reader, root, value *node) { root.set(path, value.text, value.where) }
}

// loginPolicy returns the login guard's policy as the tree has it so far.
func (r *reader) loginPolicy(root *node) *slowdoor.Policy {
	guard := root.get("guards").get(gate.DefaultGuard)
	policy := r.preset(guard)
	r.rules(guard.get("rules"), policy)
	return policy
}

func rulePath(name string) string { return loginGuard + "rules." + name }

func maxAttempts(r *reader, root, value *node) {
	name := MainRule(r.preset(root.get("guards").get(gate.DefaultGuard))).Name
	root.set(rulePath(name)+".max_failures", value.text, value.where)
}

// maxAttemptsBy sets the rule named after what it counts by. Zero turns off
// every rule that counts by that.
func maxAttemptsBy(by slowdoor.By) func(r *reader, root, value *node) {
	return func(r *reader, root, value *node) {
		if r.number(value) > 0 {
			root.set(rulePath(string(by))+".max_failures", value.text, value.where)
			return
		}
		for _, rule := range r.loginPolicy(root).Rules {
			if rule.By == by {
				root.set(rulePath(rule.Name)+".enabled", "false", value.where)
			}
		}
	}
}

// secondsOfLocks sets a time in every window rule that refuses.
func secondsOfLocks(field string) func(r *reader, root, value *node) {
	return func(r *reader, root, value *node) {
		seconds := strconv.Itoa(r.positive(value)) + "s"
		for _, rule := range r.loginPolicy(root).Rules {
			if rule.MaxFailures > 0 && !rule.Demote {
				root.set(rulePath(rule.Name)+"."+field, seconds, value.where)
			}
		}
	}
}
