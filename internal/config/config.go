// Package config reads the server's settings from a YAML file, the environment
// and flags, each of which beats the one before. It checks them, and reads the
// files that they name. It starts nothing: package app does that.
package config

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// Config is the server's checked settings.
type Config struct {
	Listeners
	Upstream *Upstream        // nil if the proxy does not run
	TLS      *tls.Certificate // the proxy's; nil for plain HTTP
	StateDir string           // empty if it is not set and the user has no home

	Store         Store
	MaxKeys       int
	PruneInterval time.Duration

	LogJSON  bool
	LogLevel slog.Level

	// How to find the client of a request, and the one that a front proxy asks about.
	ClientIP, ForwardAuthIP clientip.Config

	gate.Site
	Guards map[string]slowdoor.Config // without Store, Secrets and OnEvent
	// NamesPerAccount has the guards whose ceiling has been divided, and by how much.
	NamesPerAccount map[string]int
	// StepUps has, for each guard, what is asked of the clients that can step up.
	StepUps map[string]gate.StepUp

	PublicURL   *url.URL // where users reach the proxy; may be nil
	Allow, Deny *netlist.List
	Notices     Notices

	emptyFile bool // a file was given, and had no settings in it

	// Warnings are about settings that work, but probably not as intended.
	Warnings []string
}

// Input is where settings come from. Every part is optional.
type Input struct {
	File    string
	YAML    []byte // if not nil, the contents of File
	Getenv  func(string) string
	Environ []string          // as from os.Environ, to warn of misspelled names
	Flags   map[string]string // by name, without dashes; only those given

	// Offline is for settings that will not serve, and so need no upstream.
	Offline bool
}

// Load reads and checks the settings. Its error is an *[Error].
func Load(in Input) (*Config, error) {
	if in.Getenv == nil {
		in.Getenv = func(string) string { return "" }
	}
	name := cmp.Or(in.File, in.Getenv("SLOWDOOR_CONFIG"))
	root, err := readFile(name, in.YAML)
	if err != nil {
		return nil, err
	}
	r := reader{getenv: in.Getenv, offline: in.Offline, namesPerAccount: map[string]int{}, stepUps: map[string]gate.StepUp{}}
	emptyFile := name != "" && root.kind == empty
	r.overlay(root, in)
	cfg := r.config(root)
	if r.err != nil {
		return nil, r.err
	}
	cfg.StateDir = cmp.Or(cfg.StateDir, defaultStateDir(in.Getenv))
	cfg.Warnings = slices.Concat(cfg.Warnings, guardSlips(cfg), variableSlips(in.Environ))
	if cfg.emptyFile = emptyFile; emptyFile {
		cfg.Warnings = append(cfg.Warnings, "the file "+name+" has no settings")
	}
	return cfg, nil
}

const defaultMaxKeys = 1_000_000

func readFile(name string, data []byte) (*node, *Error) {
	if name != "" && data == nil {
		var err error
		if data, err = textfile.ReadSmall(name); err != nil {
			return nil, &Error{Where: name, Problem: err.Error(), Hint: "check the path given to --config"}
		}
	}
	return parse(name, data)
}

func (r *reader) config(root *node) *Config {
	cfg := &Config{Store: Store{Kind: Disk, Name: Disk}}
	shared := defaults{maxKeysAt: root.get("max_keys")}
	var refusal *gate.Refusal
	if n := root.get("trusted_proxies"); n != nil {
		r.fail(n, "write client_ip: {trusted_proxies: [127.0.0.1]}", "belongs under client_ip")
	}
	r.section(root, r.listenerFields(&cfg.Listeners), fields{
		"upstream":         into(&cfg.Upstream, r.upstream),
		"tls":              into(&cfg.TLS, r.certificate),
		"cors_origins":     func(n *node) { cfg.CORSOrigins = each(r, r.origin)(n) },
		"refusal":          into(&refusal, r.refusal),
		"state_dir":        into(&cfg.StateDir, r.text),
		"store":            into(&cfg.Store, r.store),
		"prune_interval":   into(&cfg.PruneInterval, r.duration),
		"max_keys":         into(&shared.maxKeys, r.positive),
		"when_full":        into(&shared.refuseWhenFull, r.is("refuse", "evict")),
		"on_outage":        into(&shared.onOutage, r.outage),
		"dry_run":          into(&shared.dryRun, r.boolean),
		"log_format":       into(&cfg.LogJSON, r.is("json", "text")),
		"log_level":        into(&cfg.LogLevel, r.logLevel),
		"client_ip":        func(n *node) { r.clientIP(n, cfg) },
		"public_url":       into(&cfg.PublicURL, r.webURL),
		"allow":            into(&cfg.Allow, r.netList),
		"deny":             into(&cfg.Deny, r.netList),
		"min_failure_time": into(&cfg.MinFailure, r.minFailure),
		"challenge":        ignore,
		"signals":          ignore,
		"confirm":          ignore,
		"notices":          ignore,
		"wording":          ignore,
		"breach":           ignore,
		"new_passwords":    ignore,
		"app":              ignore,
		"guards":           ignore,
		"logins":           ignore,
		"closed":           ignore,
		"open":             ignore,
		"sign_cookies":     ignore,
		"limits":           ignore,
		"forward_auth":     ignore,
	})

	app := r.app(root.get("app"))
	if guards := app.get("guards"); guards != nil {
		root.fillFrom(&node{items: []*node{guards}})
	}
	cfg.DryRun, shared.allow, shared.deny = shared.dryRun, cfg.Allow, cfg.Deny
	cfg.Pages = r.pages(root.get("wording"), cfg.PublicURL)
	cfg.Notices = r.notices(root.get("notices"), cfg)
	shared.stepUp = r.stepUpSettings(root, cfg)
	cfg.Breach = r.breach(root.get("breach"), root.get("new_passwords"), app.get("new_passwords"))
	cfg.Guards = r.guards(root.get("guards"), shared)
	cfg.NamesPerAccount, cfg.StepUps = r.namesPerAccount, r.stepUps
	// The file's own logins come first, so they can replace the app's.
	cfg.Logins = r.logins(cfg.Guards, refusal, root.get("logins"), app.get("logins"))
	cfg.Closed = r.closed(root.get("closed"), app.get("closed"), root.get("open"))
	cfg.SignCookies = r.signedCookies(root.get("sign_cookies"), app.get("sign_cookies"))
	cfg.Limits = r.limits(root.get("limits"), app.get("limits"), shared)
	cfg.MaxKeys = cmp.Or(shared.maxKeys, defaultMaxKeys)
	r.forwardAuth(root.get("forward_auth"), cfg)
	r.checkListeners(root, cfg)
	r.checkProxy(root, cfg)
	cfg.Warnings = append(cfg.Warnings, limitWarnings(cfg.Limits)...)
	return cfg
}

func (r *reader) checkProxy(root *node, cfg *Config) {
	switch logins := cmp.Or(root.get("app"), root.get("logins")); {
	case cfg.Upstream == nil && len(cfg.Logins) > 0 && !r.offline:
		r.fail(logins, "set upstream to the app's address, such as http://127.0.0.1:3000", "there is no upstream to guard")
	case cfg.Upstream == nil:
	case cfg.Upstream.listensOn(cfg.Listen):
		r.fail(root.get("upstream"), "set listen to another port than the app's", "is the proxy's own address")
	case len(cfg.Logins) == 0 && len(cfg.Closed) == 0 && len(cfg.Limits) == 0 && len(cfg.Breach.NewPasswords) == 0:
		cfg.Warnings = append(cfg.Warnings, "the proxy has nothing to do; set app, logins or limits")
	}
}

func (r *reader) logLevel(n *node) slog.Level {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return levels[r.oneOf("debug", "info", "warn", "error")(n)]
}

// HasProxy reports whether the proxy runs.
func (c *Config) HasProxy() bool { return c.Upstream != nil }

// ProxyHasTLS reports whether the proxy serves HTTPS.
func (c *Config) ProxyHasTLS() bool { return c.TLS != nil }

// Certificate returns the proxy's certificate for the name that a client asks for.
func (c *Config) Certificate(string) *tls.Certificate { return c.TLS }

// Upstreams returns those of all sites.
func (c *Config) Upstreams() []*Upstream {
	if c.Upstream == nil {
		return nil
	}
	return []*Upstream{c.Upstream}
}
