package config_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestSlipsAreNamed(t *testing.T) {
	cfg, err := config.Load(config.Input{
		YAML:    []byte("guards: {logins: {}, otp: {}}"),
		Environ: strings.Fields("SLOWDOOR_DRYRUN=1 SLOWDOOR_TRUSTED_PROXY=a SLOWDOOR_SECRET_FILE=a SLOWDOOR_PORT=1 SLOWDOOR_API_PORT=1 SLOWDOOR_SERVICE_HOST=a DRY_RUN=1"),
		Flags:   map[string]string{"trusted-proxies": "127.0.0.1,10.0.0.0/8"},
	})
	if err != nil || len(cfg.ClientIP.TrustedProxies) != 2 {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	if diff := cmp.Diff([]string{
		"guards.logins is a new guard, and changes nothing in login",
		"the variable SLOWDOOR_DRYRUN is ignored; did you mean SLOWDOOR_DRY_RUN?",
		"the variable SLOWDOOR_TRUSTED_PROXY is ignored; did you mean SLOWDOOR_TRUSTED_PROXIES?",
	}, cfg.Warnings); diff != "" {
		t.Error(diff)
	}
	if _, err := config.Load(input("trusted_proxies: [127.0.0.1]")); err == nil || !strings.Contains(err.Error(), "belongs under client_ip") {
		t.Errorf("at the top level, trusted_proxies gives %v", err)
	}
}
