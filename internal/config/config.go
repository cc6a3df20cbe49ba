// Package config reads the server's settings from a YAML file, the environment
// and flags, each of which beats the one before.
package config

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/proxy"
)

// DefaultGuard is the guard that always exists, and is meant where none is named.
const DefaultGuard = "login"

// Config is the server's checked settings.
type Config struct {
	Listen    string
	Upstream  *url.URL // nil if the proxy does not run
	APIListen string
	StateDir  string // empty for the default

	Store         string
	PruneInterval time.Duration

	LogJSON  bool
	LogLevel slog.Level

	ClientIP clientip.Config
	Guards   map[string]slowdoor.Config // without Store, Secrets and OnEvent
	Logins   []proxy.Login

	// Warnings are about settings that work, but probably not as intended.
	Warnings []string
}

// Input is where settings come from. Every part is optional.
type Input struct {
	File   string
	YAML   []byte // if not nil, the contents of File
	Getenv func(string) string
	Flags  map[string]string // by name, without dashes; only those given
}

// Load reads and checks the settings. Its error is an *[Error].
func Load(in Input) (*Config, error) {
	if in.Getenv == nil {
		in.Getenv = func(string) string { return "" }
	}
	root, err := readFile(cmp.Or(in.File, in.Getenv("SLOWDOOR_CONFIG")), in.YAML)
	if err != nil {
		return nil, err
	}
	var r reader
	r.overlay(root, in)
	cfg := r.config(root)
	if r.err != nil {
		return nil, r.err
	}
	return cfg, nil
}

const maxFileSize = 1 << 20

func readFile(name string, data []byte) (*node, *Error) {
	if name != "" && data == nil {
		var err error
		if data, err = readLimited(name); err != nil {
			return nil, &Error{Where: name, Problem: err.Error(), Hint: "check the path given to --config"}
		}
	}
	return parse(name, data)
}

// readLimited reads a small file. Its error does not repeat the name.
func readLimited(name string) (data []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if data, err = io.ReadAll(io.LimitReader(f, maxFileSize+1)); len(data) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return data, err
}

func (r *reader) config(root *node) *Config {
	cfg := &Config{Listen: "127.0.0.1:8080", APIListen: "127.0.0.1:8081", Store: "memory"}
	var shared guardDefaults
	r.section(root, fields{
		"listen":         into(&cfg.Listen, r.listenAddress),
		"upstream":       into(&cfg.Upstream, r.upstream),
		"api_listen":     into(&cfg.APIListen, r.listenAddress),
		"state_dir":      into(&cfg.StateDir, r.text),
		"store":          into(&cfg.Store, r.store),
		"prune_interval": into(&cfg.PruneInterval, r.duration),
		"max_keys":       into(&shared.maxKeys, self),
		"when_full":      into(&shared.whenFull, self),
		"dry_run":        into(&shared.dryRun, r.boolean),
		"log_format":     into(&cfg.LogJSON, r.is("json", "text")),
		"log_level":      into(&cfg.LogLevel, r.logLevel),
		"client_ip":      func(n *node) { r.clientIP(n, cfg) },
		"app":            ignore,
		"guards":         ignore,
		"logins":         ignore,
	})

	app := r.app(root.get("app"))
	if guards := app.get("guards"); guards != nil {
		root.fillFrom(&node{items: []*node{guards}})
	}
	cfg.Guards = r.guards(root.get("guards"), shared)
	// The file's own logins come first, so they can replace the app's.
	cfg.Logins = append(r.logins(root.get("logins"), cfg.Guards), r.logins(app.get("logins"), cfg.Guards)...)
	r.checkProxy(root, cfg)
	return cfg
}

func self(n *node) *node { return n }

func (r *reader) checkProxy(root *node, cfg *Config) {
	switch logins := cmp.Or(root.get("app"), root.get("logins")); {
	case cfg.Upstream == nil && len(cfg.Logins) > 0:
		r.fail(logins, "set upstream to the app's address, such as http://127.0.0.1:3000", "there is no upstream to guard")
	case cfg.Upstream == nil:
	case cfg.Listen == cfg.APIListen && !strings.HasSuffix(cfg.Listen, ":0"):
		r.fail(cmp.Or(root.get("api_listen"), root.get("listen")), "give listen and api_listen different ports",
			"the proxy and the API cannot both listen on %s", cfg.Listen)
	case cfg.Upstream.Host == cfg.Listen:
		r.fail(root.get("upstream"), "set listen to another port than the app's", "is the proxy's own address")
	case len(cfg.Logins) == 0:
		cfg.Warnings = append(cfg.Warnings, "no logins are configured, so the proxy guards nothing; set app or logins")
	}
}

func (r *reader) listenAddress(n *node) string {
	_, port, err := net.SplitHostPort(r.text(n))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		r.fail(n, "write a host and a port, such as 127.0.0.1:8080, or :8080 for every interface", "%q is not an address to listen on", n.text)
	}
	return r.text(n)
}

// upstream and store do not quote their values, which may hold a password.
func (r *reader) upstream(n *node) *url.URL {
	const hint = "write only a scheme, a host and a port, such as http://127.0.0.1:3000"
	u, err := url.Parse(r.text(n))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		r.fail(n, hint, "is not an http or https URL")
		return nil
	case u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		r.fail(n, hint, "must not have a user, a path or a query")
	}
	return u
}

func (r *reader) store(n *node) string {
	if r.word(n) != "memory" {
		r.fail(n, "use memory", "is not a store that this version has")
	}
	return "memory"
}

func (r *reader) logLevel(n *node) slog.Level {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return levels[r.oneOf("debug", "info", "warn", "error")(n)]
}

func (r *reader) clientIP(n *node, cfg *Config) {
	c := &cfg.ClientIP
	trust := true
	r.section(n, fields{
		"trusted_proxies": into(&c.TrustedProxies, r.networks),
		"hops":            into(&c.Hops, r.number),
		"header":          into(&c.Header, r.text),
		"trust_headers":   into(&trust, r.boolean),
	})
	if _, err := clientip.New(*c); err != nil {
		r.fail(n.nearest("header"), "name one header, such as X-Forwarded-For, Forwarded or X-Real-IP", "%v", err)
	}
	switch {
	case !trust:
		c.TrustedProxies, c.Hops = nil, 0
	case len(c.TrustedProxies) == 0 && c.Hops == 0 && cmp.Or(n.get("trust_headers"), n.get("header")) != nil:
		cfg.Warnings = append(cfg.Warnings,
			"client_ip has neither trusted_proxies nor hops, so forwarding headers are ignored and the TCP peer is the client")
	}
}

// networks reads a list, in which an item may itself be a list with commas.
func (r *reader) networks(n *node) []netip.Prefix {
	items := n.items
	if n.kind != list {
		items = []*node{n}
	}
	var networks []netip.Prefix
	for _, item := range items {
		for text := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(r.text(item))) {
			network, err := netip.ParsePrefix(text)
			if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
				network, err = ip.WithZone("").Prefix(ip.BitLen())
			}
			if err != nil {
				r.fail(item, "write addresses or networks, such as 127.0.0.1 or 10.0.0.0/8", "%q is not an address or a network", text)
			}
			networks = append(networks, network)
		}
	}
	return networks
}
