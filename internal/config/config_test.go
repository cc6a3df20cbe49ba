package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// environment takes NAME=value pairs. A leading + stands for the login guard's prefix.
func environment(pairs ...string) func(string) string {
	values := map[string]string{}
	for _, pair := range pairs {
		if rest, ok := strings.CutPrefix(pair, "+"); ok {
			pair = "SLOWDOOR_LOGIN_RATE_LIMIT_" + rest
		}
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func input(yaml string, env ...string) config.Input {
	return config.Input{File: "slowdoor.yaml", YAML: append([]byte{}, yaml...), Getenv: environment(env...)}
}

func load(t *testing.T, in config.Input) *config.Config {
	t.Helper()
	cfg, err := config.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

const withOwners = "notices: {mail: {server: 'smtp://a', from: a@b, users_url: 'http://a'}}\n"

func TestErrorsSayWhereWhatAndWhatToDo(t *testing.T) {
	const login = "upstream: http://app\nlogins:\n- match: POST /login\n  user: form:u\n"
	const limit = "limits:\n- name: a\n  rate: 1/s\n"
	const rule = "guards:\n  login:\n    rules:\n      "
	tests := []struct {
		in         config.Input
		want, hint string
	}{
		{input("\nlisen: :80"), "slowdoor.yaml:2: lisen: unknown setting", "did you mean listen?"},
		{input("Listen: :80"), "slowdoor.yaml:1: Listen: unknown setting", "did you mean listen?"},
		{input("listen: 8080"), `slowdoor.yaml:1: listen: "8080" is not an address`, "127.0.0.1:8080"},
		{input("listen:"), "slowdoor.yaml:1: listen: has no value", "remove"},
		{input("store: memory\nstore: memory"), "slowdoor.yaml:2: store: is set twice", "slowdoor.yaml:1"},
		{input("guards:\n\tlogin: {}"), "slowdoor.yaml:2: ", "spaces"},
		{input("- a"), "slowdoor.yaml:1: the file is not a set of settings", "upstream"},
		{input("store: memory\n---\napp: gitea"), "slowdoor.yaml:3: the file has a second document", "---"},
		{input("a: &a [*a]"), "slowdoor.yaml:1: ", ""},
		{input("max_keys: 0"), "slowdoor.yaml:1: max_keys: must be more than zero", "default"},
		{input("\nmax_keys: 2"), "slowdoor.yaml:2: max_keys: 2 has no room", "6 keys"},
		{input("max_keys: 1,000"), `slowdoor.yaml:1: max_keys: "1,000" is not a whole number`, "digits"},
		{input("store: db:6379"), "slowdoor.yaml:1: store: is not a store", "valkey://"},
		{input("store: mysql://:hunter2@db"), "slowdoor.yaml:1: store: is not a URL such as", "memory"},
		{input("store: postgres://me:1/hunter2@db"), "slowdoor.yaml:1: store: is not a URL such as", "memory"},
		{input("store: redis://:hunter2#1@db"), "slowdoor.yaml:1: store: is not a URL such as", "memory"},
		{input("store: redis://me:1?hunter2@db"), "slowdoor.yaml:1: store: has an option that is not", "memory"},
		{input("store: redis://me:1/hunter2@db"), "slowdoor.yaml:1: store: has a path that is not", "memory"},
		{input("store: redis://db:70000"), "slowdoor.yaml:1: store: has a port that is out", "memory"},
		{input("store: redis://db?timeout=0s"), "slowdoor.yaml:1: store: has a timeout that is not", "memory"},
		{input("store: redis://db?prefix=a{b}"), "slowdoor.yaml:1: store: has a prefix that is not", "memory"},
		{input("store: redis://db?ca_file=ca.pem"), "slowdoor.yaml:1: store: names certificates, but", "memory"},
		{input("store: rediss://db?ca_file=missing.pem"), "slowdoor.yaml:1: store: has a ca_file that cannot be read", "memory"},
		{input("on_outage: deny"), "slowdoor.yaml:1: on_outage: \"deny\" is not a known value", "local, refuse, allow"},
		{input("upstream: http://u:hunter2@app"), "slowdoor.yaml:1: upstream: must not have a user", "scheme"},
		{input("upstream: localhost:3000"), "slowdoor.yaml:1: upstream: is not an http", "http://"},
		{input("upstream: http://127.0.0.1:8080"), "slowdoor.yaml:1: upstream: is the proxy's own address", "listen"},
		{input("listen: :80\nupstream: http://localhost:80"), "slowdoor.yaml:2: upstream: is the proxy's own address", "listen"},
		{input("upstream: http://app:99999"), "slowdoor.yaml:1: upstream: is not an http", "port"},
		{input(login + "  success: {status: 503}"), "slowdoor.yaml:5: logins[0].success.status: a 5xx", "login"},
		{input(login + "  secret: session:sid"), "slowdoor.yaml:5: logins[0].secret: a session is not a secret", "user"},
		{input(login + "  when: {form:a: '('}"), "slowdoor.yaml:5: logins[0].when.form:a: error parsing regexp", "single quotes"},
		{input(login + "  when: {grant_type: a}"), "slowdoor.yaml:5: logins[0].when.grant_type: \"grant_type\" is not a source", "form:NAME"},
		{input(login + "  verify: {get: /me}"), "slowdoor.yaml:5: logins[0].verify: works only for credentials in basic", "success"},
		{input(login + "  verify: {get: 'http://app/me'}"), "slowdoor.yaml:5: logins[0].verify.get: needs a path", "401"},
		{input("logins: [{match: POST /a, user: 'form:u?', success: {status: 200}}]"), "slowdoor.yaml:1: logins[0].user: cannot be optional", "when"},
		{input("logins: [{match: POST /a, user: session:sid, success: {status: 200}}]"), "slowdoor.yaml:1: logins[0].user: no login begins", "session: sid"},
		{input("refusal: {file: missing.html}"), "slowdoor.yaml:1: refusal.file: missing.html: no such file", "path"},
		{input("refusal: {headers: {A B: c}}"), "slowdoor.yaml:1: refusal.headers.A B: is not a header", "Name: value"},
		{input("cors_origins: app.example"), "slowdoor.yaml:1: cors_origins: \"app.example\" is not an origin", "https://"},
		{input("deny: [203.0.113.0/33]"), "slowdoor.yaml:1: deny[0]: \"203.0.113.0/33\" is not an address", "{file: PATH}"},
		{input("deny: {file: config_test.go}"), "slowdoor.yaml:1: deny.file: config_test.go: line 7: it has no address", "each line"},
		{input("challenge: {provider: turnstile, site_key: a}"), "slowdoor.yaml:1: challenge: needs SLOWDOOR_CHALLENGE_SECRET", "secret key"},
		{input("challenge: {provider: pow, difficulty: 40}"), "slowdoor.yaml:1: challenge.difficulty: is 40", "doubles"},
		{input("challenge: {provider: pow}\nguards: {login: {rules: {user_challenged: off}}}"), "slowdoor.yaml:2: guards.login.rules: no rule by user", "user_challenged"},
		{input("challenge: off\nsignals: {spray_detected: challenge}"), "slowdoor.yaml:2: signals.spray_detected: there is no challenge", "challenge: off"},
		{input("confirm: always"), "slowdoor.yaml:1: confirm: needs mail", "notices.mail"},
		{input(withOwners + "confirm: sometimes"), "slowdoor.yaml:2: confirm: ", "always"},
		{input(withOwners + "guards: {otp: {preset: code, confirm: always}}"), "slowdoor.yaml:2: guards.otp.confirm: the guard has no device lane", "default preset"},
		{input(withOwners + "confirm: waves\nsignals: off"), "slowdoor.yaml:2: confirm: signals are off", "turn signals on"},
		{input("notices: {webhook: 'https://a/hunter2'}"), "slowdoor.yaml:1: notices.webhook: needs SLOWDOOR_WEBHOOK_SECRET", "whsec_"},
		{input("notices: {mail: {server: 'smtp://me:hunter2@a', from: a@b}}"), "slowdoor.yaml:1: notices.mail.server: has a password", "SMTP_PASSWORD"},
		{input("breach: {on_breached: refuse}"), "slowdoor.yaml:1: breach: needs either api or file", "api: true"},
		{input("tls: {}"), "slowdoor.yaml:1: tls: failed to find any PEM data", "cert_file"},
		{input(login + "  when: {basic: {not: [a, 'b)|(c']}}"), "slowdoor.yaml:5: logins[0].when.basic.not[1]: ", "regular expression"},
		{input(login + "  names: 'a)|(b'"), "slowdoor.yaml:5: logins[0].names: ", "regular expression"},
		{input(login + "  secret: json:p"), "slowdoor.yaml:5: logins[0].secret: one body", "list both"},
		{input(login + "  secret: xmlrpc:2"), "slowdoor.yaml:5: logins[0].secret: one body", "of its own"},
		{input("guards: {login: {names_per_account: 11}}"), "slowdoor.yaml:1: guards.login.names_per_account: ", "write 2"},
		{input("closed: [{name: a, match: GET /}]\nopen: [b]"), "slowdoor.yaml:2: open[0]: ", "a"},
		{input(login + "  secret: param:otp"), "slowdoor.yaml:5: logins[0].secret: ", "form:NAME"},
		{input("app: gitea"), "slowdoor.yaml:1: app: there is no upstream", "upstream"},
		{input("app: gitlab"), `slowdoor.yaml:1: app: "gitlab" is not a known value`, "gitea"},
		{input("client_ip:\n  trusted_proxies:\n  - 10.0.0.0/8\n  - nginx"), `slowdoor.yaml:4: client_ip.trusted_proxies[1]: "nginx"`, "10.0.0.0/8"},
		{input("client_ip: {header: a b}"), "slowdoor.yaml:1: client_ip.header: ", "X-Real-IP"},
		{input("guards: {otp: {preset: codes}}"), "slowdoor.yaml:1: guards.otp.preset: ", "did you mean code?"},
		{input("guards: {otp: {max_wait: 0}}"), "slowdoor.yaml:1: guards.otp.max_wait: must be more than zero", "off"},
		{input("guards:\n  a b: {}"), "slowdoor.yaml:2: guards.a b.name: ", "letters"},
		{input(rule + "userip: off"), "slowdoor.yaml:4: guards.login.rules.userip: the preset has no such rule", "user_ip"},
		{input(rule + "ip: 5"), "slowdoor.yaml:4: guards.login.rules.ip: must be off or", "max_failures"},
		{input(rule + "ip: {max_failures: 0}"), "slowdoor.yaml:4: guards.login.rules.ip.max_failures: must be more", "off"},
		{input(rule + "ip: {window: 300}"), `slowdoor.yaml:4: guards.login.rules.ip.window: "300" is not a length of time`, "5m"},
		{input(rule + "ip:\n        lock: 2d"), "slowdoor.yaml:5: guards.login.rules.ip.lock: 48h0m0s is longer than max_lock", "raise"},
		{input(rule + "user: {max_failures: 5}"), "slowdoor.yaml:4: guards.login.rules.user: must be either", "free"},
		{input(login), "slowdoor.yaml:3: logins[0]: has no success test", "status"},
		{input(login + "  success: {}"), "slowdoor.yaml:5: logins[0].success: is empty", "cookie"},
		{input(login + "  success: {status: [3020]}"), "slowdoor.yaml:5: logins[0].success.status[0]: ", "599"},
		{input(login + "  guard: otp"), "slowdoor.yaml:5: logins[0].guard: there is no guard", "login"},
		{input(login + "  secret: password"), `slowdoor.yaml:5: logins[0].secret: "password" is not a source`, "form:NAME"},
		{input(login + "  secret: json:p"), "slowdoor.yaml:5: logins[0].secret: one body cannot be both", "json:"},
		{input("logins: [{match: /login}]"), `slowdoor.yaml:1: logins[0].match: "/login" is not a method and a path`, "POST /login"},
		{input("limits: {name: a}"), "slowdoor.yaml:1: limits: must be a list", "dash"},
		{input("limits: [{name: a}]"), "slowdoor.yaml:1: limits[0]: has no rate", "5/minute"},
		{input("limits: [{rate: 1/s}]"), "slowdoor.yaml:1: limits[0]: has neither name nor match", "API"},
		{input("limits:\n- name: a\n  rate: 0/s"), `slowdoor.yaml:3: limits[0].rate: "0/s" would refuse`, "1 or more"},
		{input(limit + "  burst: 5"), "slowdoor.yaml:4: limits[0].burst: only a bucket", "token_bucket"},
		{input(limit + "  algorithm: token-bucket"), "slowdoor.yaml:4: limits[0].algorithm: ", "did you mean token_bucket?"},
		{input(limit + "  algorithm: token_bucket\n  burst: 0"), "slowdoor.yaml:5: limits[0].burst: must be more", "remove"},
		{input(limit + "  delay: 2s"), "slowdoor.yaml:4: limits[0].delay: is a number of requests", "nginx"},
		{input(limit + "  status: 200"), "slowdoor.yaml:4: limits[0].status: 200 is not a refusal", "429"},
		{input(limit + "  key: cookie"), "slowdoor.yaml:4: limits[0].key: ", "header:NAME"},
		{input(limit + "  key: user\n  match: GET /a"), "slowdoor.yaml:4: limits[0].key: a route cannot be limited by user", "API"},
		{input(limit + "  key: user\n- {name: a, match: GET /a}"), "slowdoor.yaml:5: limits[1]: a route cannot be limited by user", "API"},
		{input(limit + "- {name: a, rate: 2/s}"), "slowdoor.yaml:4: limits[1].name: an earlier limit named a has other settings", "match"},
		{input("forward_auth: {guards: otp}"), "slowdoor.yaml:1: forward_auth.guards: there is no guard", "login"},
		{input("", "+MAX_ATTEMPTS=0"), "SLOWDOOR_LOGIN_RATE_LIMIT_MAX_ATTEMPTS: guards.login.rules.user_ip.max_failures: must be more", ""},
		{input("", "+WINDOW_SECONDS=5m"), `SLOWDOOR_LOGIN_RATE_LIMIT_WINDOW_SECONDS: "5m" is not a whole number`, "digits"},
		{input("", "+PRESET=gateway", "+MAX_ATTEMPTS_PER_IP=0"), "SLOWDOOR_LOGIN_RATE_LIMIT_MAX_ATTEMPTS_PER_IP: guards.login.rules: no rule can refuse", ""},
		{input("", "SLOWDOOR_DRY_RUN=maybe"), `SLOWDOOR_DRY_RUN: dry_run: "maybe"`, "true"},
		{config.Input{Flags: map[string]string{"api-listen": "x"}}, "--api-listen: api_listen: ", "port"},
		{config.Input{File: "missing.yaml"}, "missing.yaml: ", "--config"},
	}
	for _, tt := range tests {
		_, err := config.Load(tt.in)
		bad, ok := errors.AsType[*config.Error](err)
		if !ok || !strings.HasPrefix(err.Error(), tt.want) || bad.Hint == "" || !strings.Contains(bad.Hint, tt.hint) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q\n got: %#v\nwant: %s (%s)", tt.in.YAML, err, tt.want, tt.hint)
		}
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	in := input("listen: file:1\napi_listen: file:2\nstate_dir: file", "SLOWDOOR_LISTEN=env:1", "SLOWDOOR_API_LISTEN=env:2", "SLOWDOOR_STATE_DIR=")
	in.Flags = map[string]string{"listen": "flag:1"}
	if cfg := load(t, in); cfg.Listen != "flag:1" || cfg.APIListen != "env:2" || cfg.StateDir != "file" {
		t.Errorf("got %s, %s and %s", cfg.Listen, cfg.APIListen, cfg.StateDir)
	}
}

func TestLoginVariables(t *testing.T) {
	got := load(t, input("guards: {login: {rules: {subnet: off, ip_slow: {free: 5}}}}",
		"+MAX_ATTEMPTS=3", "+MAX_ATTEMPTS_PER_IP=0", "+MAX_ATTEMPTS_PER_SUBNET=50", "+WINDOW_SECONDS=60",
		"+BACKOFF_BASE_SECONDS=2", "+BACKOFF_MAX_SECONDS=8", "+SUBNET_PREFIX_V4=16", "+SUBNET_PREFIX_V6=56",
	)).Guards["login"].Policy

	want := slowdoor.DefaultPolicy()
	want.Remove("ip", "ip_slow", "suspect", "ip_known")
	want.SubnetPrefixV4, want.SubnetPrefixV6 = 16, 56
	for name, limit := range map[string]int{"user_ip": 3, "subnet": 50} {
		r := want.Rule(name)
		r.MaxFailures, r.Window, r.Lock, r.MaxLock = limit, time.Minute, 2*time.Second, 8*time.Second
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	gateway := load(t, input("", "+PRESET=gateway", "+MAX_ATTEMPTS=3", "+BACKOFF_BASE_SECONDS=600", "+ENABLED=false")).Guards["login"]
	if r := gateway.Policy.Rule("ip"); r.MaxFailures != 3 || r.MaxLock != 10*time.Minute || !gateway.Disabled {
		t.Errorf("the gateway's rule is %+v", r)
	}
}

func TestTrustHeaders(t *testing.T) {
	for env, want := range map[[2]string]string{
		{"SLOWDOOR_TRUSTED_PROXIES=10.0.0.0/8, ::1"}:                         "[10.0.0.0/8 ::1/128] 0 0",
		{"SLOWDOOR_TRUSTED_PROXY_HOPS=2"}:                                    "[] 2 0",
		{"SLOWDOOR_TRUSTED_PROXY_HOPS=2", "SLOWDOOR_TRUST_IP_HEADERS=False"}: "[] 0 0",
		{"SLOWDOOR_TRUST_IP_HEADERS=1"}:                                      "[] 0 1",
	} {
		cfg := load(t, input("{}", env[:]...))
		if got := fmt.Sprint(cfg.ClientIP.TrustedProxies, cfg.ClientIP.Hops, len(cfg.Warnings)); got != want {
			t.Errorf("%v: proxies, hops and warnings are %s, want %s", env, got, want)
		}
	}
}

func TestAppPresetYieldsToTheFile(t *testing.T) {
	cfg := load(t, input("app: Gitea\nupstream: http://app\ndry_run: true\nguards: {login: {preset: layered}}\n"+
		"logins: [{match: POST /own, user: basic, success: {status: 200}}]"))
	login := cfg.Guards["login"]
	if !login.IgnoreCase || !login.DryRun || len(login.Policy.Rules) != 3 {
		t.Errorf("the guard is %+v", login)
	}
	if got := fmt.Sprint(cfg.Logins[0].Match, cfg.Logins[1].Match); got != "[POST /own] [POST /user/login]" {
		t.Errorf("the logins are %s", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "max_keys: 2000\nguards:\n  otp:\n    preset: code\n    max_wait: 1s\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := load(t, input(clean)).Guards
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"blank lines":  "\n---\n" + strings.ReplaceAll(clean, "\n", "  \n\n") + "---\n",
		"spellings":    "max_keys: \"2_000\"\nlogins:\nguards: {login: , otp: {preset: CODE, max_wait: 1 S}}",
		"merge key":    "max_keys: 2000\nguards: {otp: {<<: {preset: code, max_wait: 9s}, max_wait: 1s}}",
	} {
		if diff := cmp.Diff(want, load(t, input(text)).Guards); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if cfg := load(t, input("# nothing yet\n")); len(cfg.Guards) != 1 {
		t.Errorf("an empty file gives the guards %v", cfg.Guards)
	}
}

func TestSecretsAreMadeOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, err := config.LoadSecrets(&config.Config{StateDir: dir}, environment())
	if err != nil || len(first.Files) != 3 || first.APIToken == first.AdminToken || len(first.Warnings()) > 0 {
		t.Fatalf("got %+v, %v", first, err)
	}
	if again, _ := config.LoadSecrets(&config.Config{StateDir: dir}, environment()); !cmp.Equal(first, again) {
		t.Error("the secrets changed")
	}
	for _, file := range first.Files {
		if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
}

func TestGivenSecrets(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "token")
	if err := os.WriteFile(file, []byte("\ufeffa-token-from-a-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a, b := strings.Repeat("a", 32), strings.Repeat("b", 32)
	got, err := config.LoadSecrets(&config.Config{StateDir: dir}, environment("SLOWDOOR_SECRET="+a+", "+b, "SLOWDOOR_API_TOKEN=just-long-enough", "SLOWDOOR_ADMIN_TOKEN_FILE="+file))
	want := config.Secrets{Signing: []string{a, b}, APIToken: "just-long-enough", AdminToken: "a-token-from-a-file"}
	if err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	for _, env := range [][]string{
		{"SLOWDOOR_SECRET=hunter2"},
		{"SLOWDOOR_API_TOKEN=hunter2-is-just"},
		{"SLOWDOOR_ADMIN_TOKEN=hunter2-ééééé"},
		{"SLOWDOOR_SECRET=" + a + ",hunter2"},
		{"SLOWDOOR_SECRET_FILE=" + file + ".missing"},
		{"SLOWDOOR_API_TOKEN=hunter2", "SLOWDOOR_API_TOKEN_FILE=" + file},
	} {
		_, err := config.LoadSecrets(&config.Config{StateDir: dir}, environment(env...))
		if err == nil || !strings.HasPrefix(err.Error(), "SLOWDOOR_") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: got %v", env, err)
		}
	}
}

func TestOnOutageIsADefaultThatPresetsBeat(t *testing.T) {
	cfg := load(t, input(`
on_outage: allow
guards: {otp: {preset: code}, lax: {preset: code, on_outage: local}}
limits: [{name: a, rate: 1/hour}, {name: b, rate: 1/hour, on_outage: refuse}]`))
	got := []slowdoor.Outage{
		cfg.Guards["login"].Policy.OnOutage, cfg.Guards["otp"].Policy.OnOutage, cfg.Guards["lax"].Policy.OnOutage,
		cfg.Limits[0].Config.OnOutage, cfg.Limits[1].Config.OnOutage,
	}
	if diff := cmp.Diff([]slowdoor.Outage{"allow", "refuse", "local", "allow", "refuse"}, got); diff != "" {
		t.Error(diff)
	}
}
