//go:build unix

package valkeystore_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func documentedACL() string {
	return regexp.MustCompile(`(?m)^user slowdoor .*`).FindString(string(must(os.ReadFile("../docs/stores.md"))))
}

// setUser gives servers the manual's user, and returns the URL that logs in to the first.
func setUser(servers []*valkeytest.Server, changes ...string) string {
	for _, server := range servers {
		server.Do(slices.Concat([]string{"ACL", "SETUSER"}, strings.Fields(documentedACL())[1:], changes)...)
	}
	return "valkey://slowdoor:PASSWORD@" + servers[0].Address
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (servers []*valkeytest.Server, url string){
		"redis": func(t *testing.T) ([]*valkeytest.Server, string) {
			servers := []*valkeytest.Server{valkeytest.Start(t, valkeytest.Redis)}
			return servers, setUser(servers) + "/3"
		},
		"cluster": func(t *testing.T) ([]*valkeytest.Server, string) {
			servers := valkeytest.StartCluster(t)
			return servers, setUser(servers)
		},
		"sentinel": func(t *testing.T) ([]*valkeytest.Server, string) {
			w := valkeytest.StartSentinel(t)
			servers := []*valkeytest.Server{w.Primary}
			setUser(servers)
			return servers, "valkey://slowdoor:PASSWORD@" + w.Sentinel.Address + "?master_set=main"
		},
	} {
		t.Run(name, func(t *testing.T) {
			servers, url := start(t)
			r := startReplica(t, url, slowdoor.Config{})
			log := must(slowdoor.NewLimiter(slowdoor.LimitConfig{
				Name: "log", Rate: must(slowdoor.ParseRate("500/hour")), Algorithm: slowdoor.SlidingLog, Store: r.Store,
			}))
			replicatest.Take(log, t, 300)
			r.Guess(mara, 6)
			must(r.Release(t.Context(), mara))
			must(r.Store.Len(t.Context()))
			must(0, log.Reset(t.Context(), "k"))
			r.Await("appendonly")
			r.WantNoOutage()
			r.Store.Close()
			for _, server := range servers {
				if denied := server.Do("ACL", "LOG"); len(must(denied.ToArray())) > 0 {
					t.Errorf("the server has denied %s", denied.String())
				}
			}
		})
	}
}

func TestTheDocumentedACLGrantsOnlyWhatIsUsed(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	setUser([]*valkeytest.Server{server})
	if strings.Contains(documentedACL(), "+@") {
		t.Error("it grants a whole category")
	}
	for _, command := range []string{"CLIENT KILL ID 1", "CLIENT PAUSE 1", "FUNCTION FLUSH", "SCRIPT FLUSH", "SCRIPT KILL", "FLUSHALL", "SET other x"} {
		if answer := server.Text(append([]string{"ACL", "DRYRUN", "slowdoor"}, strings.Fields(command)...)...); answer == "OK" {
			t.Errorf("it grants %s", command)
		}
	}
}

func TestAClusterThatHidesItsShards(t *testing.T) {
	cluster := valkeytest.StartCluster(t)
	for _, denied := range []string{"-cluster", "-cluster|shards", "-cluster|slots"} {
		url := setUser(cluster, denied) + "?timeout=20s"
		for _, url := range []string{url, url + "&addr=" + cluster[1].Address} {
			if _, err := valkeystore.Open(valkeystore.Config{URL: url}); err == nil || !strings.Contains(err.Error(), "cluster|s") {
				t.Errorf("with %s, %s gives %v", denied, url, err)
			}
		}
	}

	// One node has no shards to hide.
	r := startReplica(t, setUser([]*valkeytest.Server{valkeytest.Start(t, valkeytest.Valkey)}, "-cluster"), slowdoor.Config{})
	r.Guess(mara, 1)
	r.WantNoOutage()
}

func TestTLSAndRejectedLogins(t *testing.T) {
	acl := documentedACL()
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
			must(r.Limiter("a", "5/hour", "").Take(t.Context(), "k", 1))
			if admitted, _ := r.Guess(mara, 6), must(r.Release(t.Context(), mara)); admitted != 5 {
				t.Errorf("%d guesses were admitted", admitted)
			}
			r.WantNoOutage()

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
