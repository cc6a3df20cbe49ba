package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
)

func loadUpstream(value string) (*config.Upstream, error) {
	cfg, err := config.Load(config.Input{File: "slowdoor.yaml", YAML: []byte("upstream: " + value)})
	if err != nil {
		return nil, err
	}
	return cfg.Upstreams()[0], nil
}

func TestEveryKindOfUpstream(t *testing.T) {
	ca, _ := certtest.Write(t, t.TempDir())
	otherCA, _ := certtest.Write(t, t.TempDir())
	keys := map[string]string{}
	for value, want := range map[string]string{
		"http://app":                         "http://app http://app app:80 false",
		"h2c://app":                          "h2c://app http://app app:80 true",
		"https://app":                        "https://app https://app app:443 true",
		"unix:/run/a.sock":                   "unix:/run/a.sock http://localhost unix:/run/a.sock false",
		"unix:///run/b.sock":                 "unix:///run/b.sock http://localhost unix:/run/b.sock false",
		"unix+h2c:/run/a.sock":               "unix+h2c:/run/a.sock http://localhost unix:/run/a.sock true",
		"{url: 'https://app', http2: false}": "https://app https://app app:443 false",
		"{url: 'https://app', server_name: a.example}":   "https://app https://app app:443 true",
		"{url: 'https://app', ca_file: " + ca + "}":      "https://app https://app app:443 true",
		"{url: 'https://app', ca_file: " + otherCA + "}": "https://app https://app app:443 true",
	} {
		u, err := loadUpstream(value)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(u, " ", u.URL, " ", u.Address(), " ", u.MaySpeakHTTP2()); got != want {
			t.Errorf("%s is %s, want %s", value, got, want)
		}
		if other, taken := keys[u.Key()]; taken {
			t.Errorf("%s would share connections with %s", value, other)
		}
		keys[u.Key()] = value
	}
}

func TestBadUpstreams(t *testing.T) {
	_, key := certtest.Write(t, t.TempDir())
	for value, want := range map[string]string{
		"grpc://app:50051":                           ":1: upstream: is not an http, https or h2c URL",
		"/run/app.sock":                              ":1: upstream: is not an http, https or h2c URL",
		"h2c://u:hunter2@app":                        ":1: upstream: must not have a user",
		"'unix:'":                                    ":1: upstream: names no socket",
		"unix:/" + strings.Repeat("a", 107):          ":1: upstream: a socket's path can have at most 107 bytes",
		"{server_name: app}":                         ":1: upstream: has no url",
		"\n url: https://app\n ca: a.pem":            ":3: upstream.ca: unknown setting",
		"\n url: http://app\n http2: true":           ":3: upstream.http2: is only for an https upstream",
		"\n url: https://app\n ca_file: nil":         ":3: upstream.ca_file: nil: no such file",
		"\n url: https://app\n ca_file: " + key:      ":3: upstream.ca_file: " + key + " has no certificate",
		"\n url: https://app\n server_name: app:443": ":3: upstream.server_name: is not a host's name",
	} {
		_, err := loadUpstream(value)
		if bad, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), want) || bad.Hint == "" || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", value, err, want)
		}
	}
}
