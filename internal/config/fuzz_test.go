package config

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// FuzzSettings sees that a file is either refused with a place and a hint, or
// gives settings that the library takes. It serves nothing, so it opens no socket.
func FuzzSettings(f *testing.F) {
	addDocsAndApps(f)
	f.Add("guards: {a: &a {preset: code, max_wait: 1s}, b: {<<: *a, rules: {ip: off, x: {by: user, free: 3, wait: 1m, drain: 1d}}}}")
	f.Add("deny: [{file: list}, 192.0.2.0/24]\nrefusal: {file: list, status: 403, headers: {A: b}}\ntls: {cert_file: list, key_file: none}")
	f.Add("store: postgres://u:p@host:1/app?schema=a&max_rows=9&sslrootcert=list\n")
	f.Add("store: valkeys://u:p@host:1/2?prefix=a&timeout=1s&ca_file=list\n---\n")
	f.Add("a: &a [*a, *a]")
	dir := f.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "list"), []byte("198.51.100.0/24\n"), 0o600); err != nil {
		f.Fatal(err)
	}

	f.Fuzz(func(t *testing.T, text string) {
		if root, _ := parse("", []byte(text)); root != nil && mayLeaveTheDirectory(root) {
			t.Skip()
		}
		t.Chdir(dir)
		cfg, err := Load(Input{File: "f", YAML: append([]byte{}, text...), Offline: true})
		if bad, ok := errors.AsType[*Error](err); err == nil {
			checkUsable(t, cfg)
		} else if !ok || !place.MatchString(bad.Where) || bad.Problem == "" || bad.Hint == "" {
			t.Errorf("%#v lacks a place, a problem or a hint", err)
		}
	})
}

var place = regexp.MustCompile(`:[1-9]\d*$`)

func addDocsAndApps(f *testing.F) {
	pages, _ := filepath.Glob("../../docs/*.md")
	apps, _ := filepath.Glob("apps/*.yaml")
	for _, name := range append(pages, apps...) {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		if slices.Contains(apps, name) {
			f.Add(string(text))
		}
		for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			f.Add(string(m[1]))
		}
	}
}

// mayLeaveTheDirectory reports whether any value, or any option of a URL, would
// name a file outside the working directory. It does not go by the names of
// settings, so it also covers those that are added later.
func mayLeaveTheDirectory(n *node) bool {
	if n.key == "location" { // a path of the app's, which is only compared
		return false
	}
	names := []string{strings.TrimSpace(n.text)}
	if u, err := url.Parse(names[0]); err == nil {
		for _, values := range u.Query() {
			names = append(names, values...)
		}
	}
	leaves := func(name string) bool { return name != "" && !filepath.IsLocal(name) }
	return slices.ContainsFunc(names, leaves) || slices.ContainsFunc(n.items, mayLeaveTheDirectory)
}

func TestTheFuzzerStaysInItsDirectory(t *testing.T) {
	for text, want := range map[string]bool{
		"deny: {file: /a}":                          true,
		"breach: {file: ' a/../..'}":                true,
		`tls: {key_file: "\x2fa"}`:                  true,
		"store: valkeys://host?ca_file=%2Fa":        true,
		"x: {location: &a /a}\nrefusal: {file: *a}": true,
		"logins: [{match: POST /a, location: /b}]":  false,
	} {
		if root, err := parse("", []byte(text)); err != nil || mayLeaveTheDirectory(root) != want {
			t.Errorf("%q: want %t; %v", text, want, err)
		}
	}
}

func checkUsable(t *testing.T, cfg *Config) {
	for name, settings := range cfg.Guards {
		guard, err := slowdoor.New(settings)
		if err != nil {
			t.Fatalf("guard %s: %v", name, err)
		}
		guard.Close()
	}
	for _, limit := range cfg.Limits {
		limiter, err := slowdoor.NewLimiter(limit.Config)
		if err != nil {
			t.Fatalf("limit %s: %v", limit.Config.Name, err)
		}
		limiter.Close()
	}
	if _, ok := cfg.Guards[gate.DefaultGuard]; !ok || cfg.MaxKeys <= 0 || cfg.PruneInterval < 0 {
		t.Errorf("the defaults are missing from %+v", cfg)
	}
}
