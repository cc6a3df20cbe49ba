//go:build unix

package valkeystore_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func TestTLSAndTheDocumentedACL(t *testing.T) {
	acl := regexp.MustCompile(`(?m)^user slowdoor .*`).FindString(string(must(os.ReadFile("../docs/stores.md"))))
	for _, program := range []string{valkeytest.Valkey, valkeytest.Redis} {
		t.Run(program, func(t *testing.T) {
			cert, key := certtest.Write(t, t.TempDir())
			address := proctest.FreeAddress()
			_, port, _ := net.SplitHostPort(address)
			valkeytest.Start(t, program, "tls-port "+port, "tls-cert-file "+cert, "tls-key-file "+key, "tls-ca-cert-file "+cert,
				"user default off", strings.Replace(acl, "PASSWORD", "hunter2/x", 1), "user reader on >hunter2 ~* +@all -@write")
			url := func(login, options string) string {
				return fmt.Sprintf("valkeys://%s@%s%scert_file=%s&key_file=%s", login, address, options, cert, key)
			}

			r := startReplica(t, url("slowdoor:hunter2%2Fx", "/3?ca_file="+cert+"&"), slowdoor.Config{})
			must(r.limiter("a", "5/hour", "").Take(t.Context(), "k", 1))
			if admitted, _ := r.guess(mara, 6), must(r.Release(t.Context(), mara)); admitted != 5 {
				t.Errorf("%d guesses were admitted", admitted)
			}
			r.wantNoOutage()

			trusting := "?timeout=20s&ca_file=" + cert + "&"
			for want, cfg := range map[string]valkeystore.Config{
				"unknown authority": {URL: url("slowdoor:hunter2%2Fx", "?timeout=20s&")},
				"WRONGPASS":         {URL: url("slowdoor:hunter2%2Fx", trusting), Password: "hunter2"},
				"NOAUTH":            {URL: url("", trusting)},
				"DB index":          {URL: url("slowdoor:hunter2%2Fx", "/99"+trusting)},
				"NOPERM":            {URL: url("slowdoor:hunter2%2Fx", trusting+"prefix=other&")},
				"script":            {URL: url("reader:hunter2", trusting)},
			} {
				if _, err := valkeystore.Open(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("got %v, want %s", err, want)
				}
			}
		})
	}
}

func TestASentinelThatIsNamedWronglyIsNoOutage(t *testing.T) {
	url := valkeytest.StartSentinel(t).Sentinel.URL() + "?timeout=20s"
	for want, options := range map[string]string{"No such master": "&master_set=mian", "unknown command": ""} {
		if _, err := valkeystore.Open(valkeystore.Config{URL: url + options}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
