package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestBadListenersHaveALineAndAHint(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"empty.txt": "# nothing yet\n", "page.txt": "10.0.0.1\n<html>\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for yaml, want := range map[string]string{
		`listen: "unix:"`:                                             "does not name a socket's file",
		"listen: unix:/run/slowdoor/":                                 "does not name a socket's file",
		"listen: /run/proxy.sock":                                     "or unix:PATH",
		"api_listen: unix:@slowdoor":                                  "abstract socket",
		"listen: unix:/" + strings.Repeat("a", 107):                   "the path has 108 bytes",
		"listen: unix:a\napi_listen: unix:./a":                        "cannot both listen on unix:a",
		"unix_sockets: {mode: rw}":                                    "not a file's mode",
		"unix_sockets: {mode: 1777}":                                  "not a file's mode",
		"unix_sockets: {mode: 0444}":                                  "keeps out the server's own user",
		"unix_sockets: {group: no-such-group}":                        "there is no group",
		"proxy_protocol: 127.0.0.1\nlisten: unix:a":                   "write proxy_protocol: unix",
		"proxy_protocol: [nginx]":                                     "not an address",
		"client_ip: {trusted_proxies: {file: gone}}":                  "this user can read",
		"client_ip: {trusted_proxies: {file: page.txt}}":              "page.txt: line 2: it is HTML",
		"client_ip: {trusted_proxies: [10.0.0.1, {file: empty.txt}]}": "has no address",
	} {
		_, err := config.Load(config.Input{File: "s.yaml", YAML: []byte("upstream: http://127.0.0.1:3000\n" + yaml)})
		bad, ok := errors.AsType[*config.Error](err)
		if !ok || !strings.HasPrefix(bad.Where, "s.yaml:") || bad.Hint == "" || !strings.Contains(bad.Error()+bad.Hint, want) {
			t.Errorf("%s: got %#v, want %q", yaml, err, want)
		}
	}
}

func TestUnixSocketsFromFlagsAndVariables(t *testing.T) {
	in := input("unix_sockets: {mode: 0640, group: 33}\nclient_ip: {header: X-Real-IP}", "SLOWDOOR_API_LISTEN=unix:run/api.sock")
	in.Flags = map[string]string{"listen": "unix:///run/proxy.sock"}
	cfg := load(t, in)
	if got := fmt.Sprintln(cfg.Listen, cfg.APIListen, cfg.UnixSockets, cfg.Warnings); got != "unix:/run/proxy.sock unix:run/api.sock {-rw-r----- 33} []\n" {
		t.Error(got)
	}
	cfg = load(t, input("listen: unix:a\nclient_ip: {trust_headers: false}"))
	if cfg.ClientIP.TrustUnixSockets || !strings.Contains(fmt.Sprint(cfg.Warnings), "no client has an address") {
		t.Errorf("without trust_headers: %+v, %v", cfg.ClientIP, cfg.Warnings)
	}
}

func TestTrustedProxiesFromFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"203.0.113.0/24\n2001:db8::/32\n",
		"\ufeff# the CDN\r\n\r\n2001:db8::/32 # new\r\n  203.0.113.0-203.0.113.255",
		"set_real_ip_from 203.0.113.0/24;\nset_real_ip_from 2001:db8::/32;\n",
	} {
		path := filepath.Join(t.TempDir(), "cdn.txt")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg := load(t, input(fmt.Sprintf("client_ip: {trusted_proxies: [127.0.0.1, {file: %q}]}", path)))
		for _, got := range []string{fmt.Sprint(cfg.ClientIP.TrustedProxies), fmt.Sprint(cfg.ForwardAuthIP.TrustedProxies)} {
			if got != "[127.0.0.1/32 203.0.113.0/24 2001:db8::/32]" {
				t.Errorf("%q gives %s", text, got)
			}
		}
	}
}
