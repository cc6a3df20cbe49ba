//go:build unix

package valkeystore_test

import (
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

var mara, secret = replicatest.Mara, replicatest.Secret

type replica = replicatest.Replica

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// at gives a round trip long enough for a machine that is busy with other tests, unless the
// URL has a timeout.
func at(url string) replicatest.Open {
	if !strings.Contains(url, "?") {
		url += "?"
	}
	return func(onEvent func(slowdoor.Event)) (*slowdoor.Store, error) {
		return valkeystore.Open(valkeystore.Config{URL: url + "&timeout=20s", OnEvent: onEvent})
	}
}

func startReplica(t testing.TB, url string, cfg slowdoor.Config) *replica {
	t.Helper()
	return replicatest.Start(t, at(url), cfg)
}
