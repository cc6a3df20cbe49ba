// Package replicatest has the tests that every store on a server has to pass, with several
// replicas on it and through outages, and the replica that each store's own tests use too.
package replicatest

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

var (
	// Mara is the user at whom most guesses are made.
	Mara = slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")}
	// Secret is that of a replica that is given no other.
	Secret = strings.Repeat("s", 32)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Open opens another store on one server.
type Open func(onEvent func(slowdoor.Event)) (*slowdoor.Store, error)

// A Replica is a store of its own, with a guard on it.
type Replica struct {
	*slowdoor.Guard
	T      testing.TB
	Store  *slowdoor.Store
	Events webtest.Log
}

// Start returns a replica that runs until the test ends.
func Start(t testing.TB, open Open, cfg slowdoor.Config) *Replica {
	t.Helper()
	r := &Replica{T: t}
	store, err := open(func(e slowdoor.Event) { fmt.Fprintln(&r.Events, e.Kind, e.Message) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	if cfg.Store = store; cfg.Secrets == nil {
		cfg.Secrets = []string{Secret}
	}
	r.Store, r.Guard = store, must(slowdoor.New(cfg))
	return r
}

// Limiter returns a limiter on the replica's store.
func (r *Replica) Limiter(name, rate string, outage slowdoor.Outage) *slowdoor.Limiter {
	return must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: name, Rate: must(slowdoor.ParseRate(rate)), Store: r.Store, OnOutage: outage}))
}

// Guess makes n wrong guesses, and returns how many were admitted.
func (r *Replica) Guess(login slowdoor.Login, n int) (admitted int) {
	r.T.Helper()
	for range n {
		attempt, err := r.Begin(r.T.Context(), login)
		if err == nil {
			admitted++
			_, err = attempt.Fail(r.T.Context())
		}
		if err != nil && Reason(err) == "" {
			r.T.Error(err)
		}
	}
	return admitted
}

// Reason returns why an error refuses, or nothing if it is no refusal.
func Reason(err error) slowdoor.Reason {
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return refusal.Reason
	}
	return ""
}

// Counted returns the failures and the attempts in flight that a rule holds.
func (r *Replica) Counted(rule string) (failures, inFlight int) {
	for _, e := range must(r.Entries(r.T.Context(), slowdoor.Query{All: true, Rule: rule, Limit: 10_000})).Entries {
		failures, inFlight = failures+e.Failures, inFlight+e.InFlight
	}
	return failures, inFlight
}

// Await waits for an event with some text in it.
func (r *Replica) Await(event string) {
	r.T.Helper()
	webtest.Eventually(r.T, event, func() bool { return strings.Contains(r.Events.String(), event) })
}

// WantNoOutage fails the test if the store has ever been down.
func (r *Replica) WantNoOutage() {
	r.T.Helper()
	if health := r.Store.Health(); health != (slowdoor.Health{}) {
		r.T.Errorf("the store's health is %+v, after\n%s", health, r.Events.String())
	}
}

// Together runs callers at once, spread over replicas.
func Together(callers int, replicas []*Replica, call func(caller int, r *Replica)) {
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() { call(i, replicas[i%len(replicas)]) })
	}
	wg.Wait()
}

// Stranger returns the nth of some users who each have a subnet of their own.
func Stranger(n int64) slowdoor.Login {
	return slowdoor.Login{
		User: "user" + strconv.FormatInt(n, 10) + "@example.org", Secret: "wrong",
		IP: netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1}),
	}
}

// Take makes n requests to one key, and returns how many were admitted.
func Take(l *slowdoor.Limiter, t *testing.T, n int) (admitted int) {
	for range n {
		if must(l.Take(t.Context(), "k", 1)).Allowed {
			admitted++
		}
	}
	return admitted
}
