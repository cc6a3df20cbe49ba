//go:build unix

package valkeystore_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/valkeystore"
)

var (
	mara   = slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")}
	secret = strings.Repeat("s", 32)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A replica is a store of its own, with a guard on it.
type replica struct {
	*slowdoor.Guard
	t      testing.TB
	store  *slowdoor.Store
	events webtest.Log
}

// startReplica gives a round trip long enough for a machine that is busy with
// other tests, unless the URL has a timeout.
func startReplica(t testing.TB, url string, cfg slowdoor.Config) *replica {
	t.Helper()
	if !strings.Contains(url, "?") {
		url += "?"
	}
	r := &replica{t: t}
	store, err := valkeystore.Open(valkeystore.Config{
		URL: url + "&timeout=20s", OnEvent: func(e slowdoor.Event) { fmt.Fprintln(&r.events, e.Kind, e.Message) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	if cfg.Store = store; cfg.Secrets == nil {
		cfg.Secrets = []string{secret}
	}
	r.store, r.Guard = store, must(slowdoor.New(cfg))
	return r
}

func (r *replica) limiter(name, rate string, outage slowdoor.Outage) *slowdoor.Limiter {
	return must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: name, Rate: must(slowdoor.ParseRate(rate)), Store: r.store, OnOutage: outage}))
}

// guess makes n wrong guesses, and returns how many were admitted.
func (r *replica) guess(login slowdoor.Login, n int) (admitted int) {
	r.t.Helper()
	for range n {
		attempt, err := r.Begin(r.t.Context(), login)
		if err == nil {
			admitted++
			_, err = attempt.Fail(r.t.Context())
		}
		if err != nil && reason(err) == "" {
			r.t.Error(err)
		}
	}
	return admitted
}

func reason(err error) slowdoor.Reason {
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return refusal.Reason
	}
	return ""
}

// counted returns the failures and the attempts in flight that a rule holds.
func (r *replica) counted(rule string) (failures, inFlight int) {
	for _, e := range must(r.Entries(r.t.Context(), slowdoor.Query{All: true, Rule: rule, Limit: 10_000})).Entries {
		failures, inFlight = failures+e.Failures, inFlight+e.InFlight
	}
	return failures, inFlight
}

func (r *replica) await(event string) {
	r.t.Helper()
	webtest.Eventually(r.t, event, func() bool { return strings.Contains(r.events.String(), event) })
}

func (r *replica) wantNoOutage() {
	r.t.Helper()
	if health := r.store.Health(); health != (slowdoor.Health{}) {
		r.t.Errorf("the store's health is %+v, after\n%s", health, r.events.String())
	}
}
