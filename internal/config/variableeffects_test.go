package config_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// loadWithVariables takes "..." for the prefix of the login guard's variables.
func loadWithVariables(t *testing.T, yaml, variables string) *config.Config {
	environ, values := strings.Fields(strings.ReplaceAll(variables, "...", "SLOWDOOR_LOGIN_RATE_LIMIT_")), map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	cfg, err := config.Load(config.Input{YAML: []byte(yaml), Environ: environ, Getenv: func(name string) string { return values[name] }})
	if err != nil {
		t.Fatal(variables, ": ", err)
	}
	return cfg
}

func TestAVariableThatDoesTooLittleSaysWhy(t *testing.T) {
	for _, c := range []struct{ yaml, variables, want string }{
		{"", "...MAX_ATTEMPTS=50", "MAX_ATTEMPTS is 50, but it sets only the rule user_ip, and others stop a stranger's failures sooner: user_suspect after 8, user after 10, ip after 20;"},
		{"", "...MAX_ATTEMPTS=8", ""},
		{"", "...MAX_ATTEMPTS=20 ...PRESET=layered", ""},
		{"", "...MAX_ATTEMPTS=50 ...PRESET=layered", "sooner: ip after 20;"},
		{"", "...MAX_ATTEMPTS=50 ...PRESET=layered ...MAX_ATTEMPTS_PER_IP=0", ""},
		{"", "...MAX_ATTEMPTS=50 ...PRESET=gateway ...MAX_ATTEMPTS_PER_IP=7", "other settings give the rule ip 7"},
		{"", "...MAX_ATTEMPTS=4 ...PRESET=code", ""},
		{"guards: {login: {rules: {user_ip: {dry_run: true}}}}", "...MAX_ATTEMPTS=3", "is in a dry run"},
		{"guards: {login: {rules: {user_ip: {enabled: false}}}}", "...MAX_ATTEMPTS=3", "the variable SLOWDOOR_LOGIN_RATE_LIMIT_MAX_ATTEMPTS is 3, but"},
		{"sites: {blog: {guards: {login: {rules: {user_ip: {max_failures: 2}}}}}}", "...MAX_ATTEMPTS=3", "blog other settings give the rule user_ip 2"},
		{"", "...MAX_ATTEMPTS_PER_IP=500", "sooner: subnet after 100, ip_slow after 100;"},
		{"", "...MAX_ATTEMPTS_PER_IP=50 ...MAX_ATTEMPTS_PER_SUBNET=500", ""},
		{"", "...SUBNET_PREFIX_V4=16 ...MAX_ATTEMPTS_PER_SUBNET=0", "no rule counts by subnet"},
		{"", "...BACKOFF_MAX_SECONDS=600", "longer wait, in seconds: user_suspect 3600, user 1200, ip_slow 1200;"},
		{"", "...BACKOFF_MAX_SECONDS=600 ...PRESET=layered", ""},
		{"", "...BACKOFF_BASE_SECONDS=5", "start with a longer wait"},
		{"", "...WINDOW_SECONDS=60", "remember each failure for longer"},
		{"", "...BACKEND=redis", "SLOWDOOR_LOGIN_RATE_LIMIT_BACKEND is ignored; the store is set by SLOWDOOR_STORE"},
		{"", "SLOWDOOR_MAX_KEYS=5", "SLOWDOOR_MAX_KEYS is ignored, since slowdoor has none of that name"},
		{"", "slowdoor_store=memory", "did you mean SLOWDOOR_STORE?"},
		{"", "SLOWDOOR_URL=a SLOWDOOR_API_PORT_8081_TCP_ADDR=a SLOWDOOR_SERVICE_PORT_HTTP=1 SLOWDOOR_API_SERVICE_PORT=1", ""},
		{"public_url: https://app.example\nnotices: {slack: {env: SLOWDOOR_CHAT}}", "SLOWDOOR_CHAT=https://chat.example/hook", ""},
	} {
		got := loadWithVariables(t, c.yaml+"\n", c.variables).Warnings
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
			t.Errorf("%s: got %q, want %q", c.variables, got, c.want)
		}
	}
}

func TestTheWarningHasTheCountAtWhichAGuardStops(t *testing.T) {
	cfg := loadWithVariables(t, "{}", "...MAX_ATTEMPTS=50")
	guard, err := slowdoor.New(cfg.Guards["login"])
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	failures := 0
	for locked := false; !locked; failures++ {
		result, err := guard.Record(t.Context(), slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")})
		locked = result.Locked || err != nil
	}
	if want := fmt.Sprintf("sooner: user_suspect after %d,", failures); !strings.Contains(cfg.Warnings[0], want) {
		t.Errorf("%q lacks %q", cfg.Warnings[0], want)
	}
}
