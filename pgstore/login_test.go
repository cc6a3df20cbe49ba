//go:build unix

package pgstore_test

import (
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/pgstore"
)

func TestBadSettingsAreNamedWithoutThePassword(t *testing.T) {
	const good = "postgres://me:hunter2@127.0.0.1:1/app"
	for _, c := range []struct {
		cfg  pgstore.Config
		want string
	}{
		{pgstore.Config{}, "is not a URL"},
		{pgstore.Config{URL: "host=127.0.0.1 password=hunter2"}, "is not a URL"},
		{pgstore.Config{URL: "postgres://me:1/hunter2@127.0.0.1:1/app"}, "percent-encoded"},
		{pgstore.Config{URL: "postgres://me:a@hunter2@127.0.0.1:1/app"}, "percent-encoded"},
		{pgstore.Config{URL: "postgres://me:hunter2%@127.0.0.1:1/app"}, "percent-encoded"},
		{pgstore.Config{URL: "postgres://me:hunter2/app"}, "is not a URL"},
		{pgstore.Config{URL: "postgres://127.0.0.1:1/app&password=hunter2"}, "is not a URL"},
		{pgstore.Config{URL: good + "?sslmode=hunter2"}, "valid options"},
		{pgstore.Config{URL: good + "?sslrootcert=hunter2"}, "sslrootcert that cannot be read"},
		{pgstore.Config{URL: good + "?timeout=5"}, "has a timeout"},
		{pgstore.Config{URL: good + "?max_rows=0"}, "has a max_rows"},
		{pgstore.Config{URL: good, MaxRows: -1}, "has a max_rows"},
		{pgstore.Config{URL: good, Schema: `a"b`}, "has a schema"},
		{pgstore.Config{URL: good, Pool: new(pgxpool.Pool)}, "beside its Pool"},
	} {
		_, err := pgstore.Open(c.cfg)
		if _, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", c.cfg.URL, err, c.want)
		}
	}
}

func TestLoggingIn(t *testing.T) {
	server := startServer(t)
	manual := string(must(os.ReadFile("../docs/stores.md")))
	setup := regexp.MustCompile("(?s)```sql\n(.*?)```").FindStringSubmatch(manual)[1]
	server.Do(strings.Replace(setup, "PASSWORD';", "hunter2';", 1))
	var (
		limited      = "postgres://slowdoor:hunter2@" + server.Address + "/postgres?"
		verified     = limited + "sslmode=verify-full&sslrootcert="
		otherCert, _ = certtest.Write(t, t.TempDir())
	)

	for name, cfg := range map[string]pgstore.Config{
		"the manual's role":    {URL: limited + "sslmode=disable"},
		"TLS":                  {URL: verified + url.QueryEscape(server.CAFile)},
		"a separate password":  {URL: strings.Replace(limited, "hunter2", "old", 1), Password: "hunter2"},
		"the app's own schema": {URL: server.URL(), Schema: "public"},
	} {
		t.Run(name, func(t *testing.T) {
			r := replicatest.Start(t, with(cfg), slowdoor.Config{})
			must(r.Record(t.Context(), mara))
			must(r.Store.Prune(t.Context()))
			if released := must(r.Release(t.Context(), mara)); released == 0 {
				t.Error("there was nothing to release")
			}
			r.WantNoOutage()
		})
	}

	startReplica(t, server.URL()+"&schema=newer").Store.Close()
	server.Do("update newer.slowdoor_format set version = version + 1")
	for url, want := range map[string]string{
		strings.Replace(server.URL(), pgtest.Password, "hunter2", 1):           "password authentication failed",
		strings.Replace(server.StartBouncer(t), pgtest.Password, "hunter2", 1): "authentication failed",
		strings.Replace(limited, "/postgres?", "/missing", 1):                  "does not exist",
		verified + url.QueryEscape(otherCert):                                  "certificate",
		limited + "schema=other":                                               "CREATE SCHEMA other AUTHORIZATION",
		limited + "pasword=hunter2":                                            "unrecognized configuration parameter",
		server.URL() + "&schema=newer":                                         "a newer version of slowdoor",
	} {
		if _, err := at(url)(nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", url, err, want)
		}
	}
}
