package httpguard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

func TestSpellingsOfAHeaderShareABudget(t *testing.T) {
	limiter := slowdoor.MustLimiter("1/hour")
	defer limiter.Close()
	h := httpguard.Limit(limiter, httpguard.ByHeader("authorization"))(cacheable)
	var got []int
	for _, value := range []string{"Bearer k1", "bearer  k1", "Bearer k2"} {
		got = append(got, try(h, "", header("Authorization", value)).Code)
	}
	if fmt.Sprint(got) != "[200 429 200]" {
		t.Errorf("got %v", got)
	}
}

func TestThePeersKey(t *testing.T) {
	r, byIP := httptest.NewRequest(http.MethodGet, "/", nil), httpguard.ByIP(nil)
	if allocations := testing.AllocsPerRun(100, func() { byIP(r) }); allocations != 0 {
		t.Errorf("it makes %v allocations", allocations)
	}
	for peer, want := range map[string]string{
		"192.0.2.7:1": "192.0.2.7", "192.0.2.7": "192.0.2.7", "[::ffff:192.0.2.7]:1": "192.0.2.7", "0:0:0:0:0:ffff:192.0.2.7": "192.0.2.7", "[2001:db8::1]:1": "2001:db8::/64",
	} {
		if r.RemoteAddr = peer; byIP(r) != want {
			t.Errorf("%s has the key %q", peer, byIP(r))
		}
	}
}
