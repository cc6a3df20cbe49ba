// Package config reads the server's settings from a YAML file, the environment
// and flags, each of which beats the one before. It checks them, and reads the
// files that they name. It starts nothing: package app does that.
package config

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// Config is the server's checked settings.
type Config struct {
	Listen    string
	Upstream  *url.URL // nil if the proxy does not run
	APIListen string
	StateDir  string // empty if it is not set and the user has no home

	// The listeners' certificates; nil for plain HTTP.
	TLS, APITLS *tls.Certificate
	// ProxyProtocol are the peers that start each connection to Listen with a PROXY header.
	ProxyProtocol []netip.Prefix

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
	cfg := &Config{Listen: "127.0.0.1:8080", APIListen: "127.0.0.1:8081", Store: Store{Kind: Disk, Name: Disk}}
	shared := defaults{maxKeysAt: root.get("max_keys")}
	var refusal *gate.Refusal
	if n := root.get("trusted_proxies"); n != nil {
		r.fail(n, "write client_ip: {trusted_proxies: [127.0.0.1]}", "belongs under client_ip")
	}
	r.section(root, fields{
		"listen":           into(&cfg.Listen, r.listenAddress),
		"upstream":         into(&cfg.Upstream, r.upstream),
		"api_listen":       into(&cfg.APIListen, r.listenAddress),
		"tls":              into(&cfg.TLS, r.certificate),
		"api_tls":          into(&cfg.APITLS, r.certificate),
		"proxy_protocol":   into(&cfg.ProxyProtocol, r.networks),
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
	r.checkProxy(root, cfg)
	cfg.Warnings = append(cfg.Warnings, limitWarnings(cfg.Limits)...)
	return cfg
}

func (r *reader) checkProxy(root *node, cfg *Config) {
	switch logins := cmp.Or(root.get("app"), root.get("logins")); {
	case cfg.Upstream == nil && len(cfg.Logins) > 0 && !r.offline:
		r.fail(logins, "set upstream to the app's address, such as http://127.0.0.1:3000", "there is no upstream to guard")
	case cfg.Upstream == nil:
	case cfg.Listen == cfg.APIListen && !strings.HasSuffix(cfg.Listen, ":0"):
		r.fail(cmp.Or(root.get("api_listen"), root.get("listen")), "give listen and api_listen different ports",
			"the proxy and the API cannot both listen on %s", cfg.Listen)
	case isSelf(cfg.Upstream, cfg.Listen):
		r.fail(root.get("upstream"), "set listen to another port than the app's", "is the proxy's own address")
	case len(cfg.Logins) == 0 && len(cfg.Closed) == 0 && len(cfg.Limits) == 0 && len(cfg.Breach.NewPasswords) == 0:
		cfg.Warnings = append(cfg.Warnings, "the proxy has nothing to do; set app, logins or limits")
	}
}

func isSelf(upstream *url.URL, listen string) bool {
	host, port, _ := net.SplitHostPort(listen) // listenAddress reports a bad one
	isLocal := func(host string) bool {
		return slices.Contains([]string{"", "0.0.0.0", "::", "localhost", "127.0.0.1"}, host)
	}
	return upstream.Port() == port && (upstream.Hostname() == host || isLocal(upstream.Hostname()) && isLocal(host))
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func (r *reader) listenAddress(n *node) string {
	if _, port, err := net.SplitHostPort(r.text(n)); err != nil || !isPort(port) {
		r.fail(n, "write a host and a port, such as 127.0.0.1:8080, or :8080 for every interface", "%q is not an address to listen on", n.text)
	}
	return r.text(n)
}

// upstream does not quote its value, which may hold a password.
func (r *reader) upstream(n *node) *url.URL {
	const hint = "write only a scheme, a host and a port, such as http://127.0.0.1:3000"
	u, err := url.Parse(r.text(n))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "80")):
		r.fail(n, hint, "is not an http or https URL")
		return nil
	case u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		r.fail(n, hint, "must not have a user, a path or a query")
	}
	return u
}

func (r *reader) logLevel(n *node) slog.Level {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return levels[r.oneOf("debug", "info", "warn", "error")(n)]
}
