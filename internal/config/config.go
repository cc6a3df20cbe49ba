// Package config reads the server's settings from a YAML file, the environment
// and flags, each of which beats the one before. It checks them, and reads the
// files that they name. It starts nothing: package app does that.
package config

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/netlist"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// Config is the server's checked settings.
type Config struct {
	Listeners
	StateDir string // empty if it is not set and the user has no home

	Store         Store
	MaxKeys       int
	PruneInterval time.Duration
	History       time.Duration // how long it is kept, or [history.Off]

	LogJSON  bool
	LogLevel slog.Level

	// How to find the client of a request, and the one that a front proxy asks about.
	ClientIP, ForwardAuthIP clientip.Config
	Allow, Deny             *netlist.List
	ListFiles               []ListFile // those of every setting that takes networks

	// Site is the top level's, which is for every host that no other site has.
	Site
	// Sites are those under sites, in the file's order, and the one for PAM.
	Sites []*Site

	places       route.Sites[*Site]          // the sites that have an upstream, or ask by forward auth
	certificates map[string]*tls.Certificate // the sites' own, by host

	hasProxy  bool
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
	return load(in, func(r *reader, root *node) *Config {
		getenv, asked := r.getenv, map[string]bool{}
		r.getenv = func(name string) string {
			asked[name] = true
			return getenv(name)
		}
		cfg := r.config(root)
		cfg.ListFiles = r.listFiles
		if r.err == nil {
			cfg.Warnings = slices.Concat(cfg.Warnings, r.fileWarnings, guardSlips(&cfg.Site), variableSlips(in.Environ, asked), weakVariables(cfg, getenv))
		}
		return cfg
	})
}

// LoadForClient reads only the settings by which a command finds a running server. It is
// quick however many sites and lists there are, and a mistake in those does not stop it.
func LoadForClient(in Input) (*Config, error) {
	return load(in, func(r *reader, root *node) *Config {
		cfg := &Config{}
		known := r.listenerFields(&cfg.Listeners)
		known["state_dir"] = into(&cfg.StateDir, r.text)
		for _, key := range []string{"api_listen", "api_tls", "state_dir"} {
			if n := root.get(key); n != nil {
				known[key](n)
			}
		}
		return cfg
	})
}

func load(in Input, read func(*reader, *node) *Config) (*Config, error) {
	if in.Getenv == nil {
		in.Getenv = func(string) string { return "" }
	}
	name := cmp.Or(in.File, in.Getenv("SLOWDOOR_CONFIG"))
	root, err := readFile(name, in.YAML)
	if err != nil {
		return nil, err
	}
	r := &reader{getenv: in.Getenv, offline: in.Offline, presets: map[string]*node{}, expressions: map[string]*regexp.Regexp{}}
	emptyFile := name != "" && root.kind == empty
	r.overlay(root, in)
	cfg := read(r, root)
	if r.err != nil {
		return nil, r.err
	}
	cfg.StateDir = cmp.Or(cfg.StateDir, defaultStateDir(in.Getenv))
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
	cfg := &Config{Store: Store{Kind: Disk, Name: Disk}, History: history.DefaultKeep}
	shared := defaults{maxKeysAt: root.get("max_keys")}
	if n := root.get("trusted_proxies"); n != nil {
		r.fail(n, "write client_ip: {trusted_proxies: [127.0.0.1]}", "belongs under client_ip")
	}
	r.section(root, r.listenerFields(&cfg.Listeners), r.appFields(&cfg.Site), fields{
		"state_dir":      into(&cfg.StateDir, r.text),
		"store":          into(&cfg.Store, r.store),
		"prune_interval": into(&cfg.PruneInterval, r.duration),
		"history":        into(&cfg.History, r.history),
		"max_keys":       into(&shared.maxKeys, r.positive),
		"when_full":      into(&shared.refuseWhenFull, r.is("refuse", "evict")),
		"on_outage":      into(&shared.onOutage, r.outage),
		"log_format":     into(&cfg.LogJSON, r.is("json", "text")),
		"log_level":      into(&cfg.LogLevel, r.logLevel),
		"client_ip":      func(n *node) { r.clientIP(n, cfg) },
		"allow":          func(n *node) { cfg.Allow = r.netList(n, netlist.Allow) },
		"deny":           func(n *node) { cfg.Deny = r.netList(n, netlist.Deny) },
		"sites":          ignore,
	})
	shared.allow, shared.deny = cfg.Allow, cfg.Deny
	cfg.MaxKeys = cmp.Or(shared.maxKeys, defaultMaxKeys)

	r.sites(root, cfg, shared)
	r.checkListeners(root, cfg)
	return cfg
}

func (r *reader) logLevel(n *node) slog.Level {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return levels[r.oneOf("debug", "info", "warn", "error")(n)]
}
