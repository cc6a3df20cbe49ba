//go:build unix

package valkeystore_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
)

// The example needs a server, so it has no output for go test to check.
func TestTheExampleRuns(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	t.Setenv("VALKEY_URL", server.URL())
	Example()
	if !slices.ContainsFunc(server.Keys(), func(key string) bool { return strings.Contains(key, ":l:") }) {
		t.Errorf("it has stored no limit's key: %v", server.Keys())
	}
}
