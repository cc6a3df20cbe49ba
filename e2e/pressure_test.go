//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestCostlyLoginsFakeNoOutage(t *testing.T) {
	r := newSite(t).start("--store", valkeytest.Start(t, "valkey-server").URL()+"?timeout=1s") // which suits a busy test machine
	const attacker = "198.51.100.1"
	for i := range 20 {
		r.guess(fmt.Sprint("user", i), attacker, 1)
	}
	costly := []string{
		"password=a&user=" + strings.Repeat("\ufdfa", 21_000), // each becomes 18 letters when normalized
		"password=a&user=a" + strings.Repeat("&%61_=1", 9_000),
	}
	var attack sync.WaitGroup
	for i := range 60 {
		attack.Go(func() {
			if got := r.proxy.Do("POST /login", costly[i%2], webtest.FormType, "X-Forwarded-For: "+attacker).Status; got/100 != 4 || got == http.StatusUnauthorized {
				t.Errorf("the locked address gets %d", got)
			}
		})
	}
	for range 20 {
		if got := r.logIn("mara", "192.0.2.1", "right").Status; got != http.StatusOK {
			t.Errorf("the owner gets %d", got)
		}
	}
	if attack.Wait(); r.metric("slowdoor_login_limiter_backend_failures_total") > 0 {
		t.Error("a healthy Valkey was taken to be down")
	}
}

func TestTheListenersFollowTheMemoryLimit(t *testing.T) {
	p := slowdoor(t, []string{"GOMEMLIMIT=27MiB"}, "serve")
	// The least that it counts on is 32 MiB, of which a third holds this many of 36 KiB.
	if got := p.Await(`api_listening .* max_connections=(\d+)`); got != "303" {
		t.Errorf("there is room for %s connections", got)
	}
}
