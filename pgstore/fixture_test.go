//go:build unix

package pgstore_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/pgstore"
)

var mara = replicatest.Mara

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// with gives a round trip long enough for a machine that is busy with other tests, unless
// the URL has a timeout.
func with(cfg pgstore.Config) replicatest.Open {
	if !strings.Contains(cfg.URL, "timeout=") {
		cfg.Timeout = 20 * time.Second
	}
	return func(onEvent func(slowdoor.Event)) (*slowdoor.Store, error) {
		cfg := cfg
		cfg.OnEvent = onEvent
		return pgstore.Open(cfg)
	}
}

func at(url string) replicatest.Open { return with(pgstore.Config{URL: url}) }

func startReplica(t *testing.T, url string) *replicatest.Replica {
	t.Helper()
	return replicatest.Start(t, at(url), slowdoor.Config{})
}

// startServer also lets the test run beside the others, since most of them wait for a server.
func startServer(t *testing.T) *pgtest.Server {
	t.Helper()
	t.Parallel()
	return pgtest.Start(t)
}
