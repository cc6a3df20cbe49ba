package httpguard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
)

func limiter(t *testing.T, rate string) *slowdoor.Limiter {
	l := slowdoor.MustLimiter(rate)
	t.Cleanup(func() { l.Close() })
	return l
}

func with(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

func TestKeys(t *testing.T) {
	peers := func(format string) func(int) func(*http.Request) {
		return func(i int) func(*http.Request) {
			return from(strings.ReplaceAll(format, "N", strconv.FormatInt(int64(i), 16)))
		}
	}
	tests := map[string]struct {
		key     httpguard.Key
		request func(i int) func(*http.Request)
		budgets int
	}{
		"one /64":           {httpguard.ByIP(nil), peers("[2001:db8:1:2::N]:1"), 1},
		"a /56 by address":  {httpguard.ByIP(nil), peers("[2001:db8:1:N::1]:1"), 256},
		"a /56 by subnet":   {httpguard.BySubnet(nil), peers("[2001:db8:1:N::1]:1"), 1},
		"NAT64":             {httpguard.ByIP(nil), peers("[64:ff9b::c000:N]:1"), 256},
		"no address":        {httpguard.ByIP(nil), peers("@N"), 1},
		"a forged header":   {httpguard.ByIP(nil), func(i int) func(*http.Request) { return with("X-Forwarded-For", "10.0.0."+strconv.Itoa(i)) }, 1},
		"a header":          {httpguard.ByHeader("x-key"), func(i int) func(*http.Request) { return with("X-Key", strconv.Itoa(i%3)) }, 3},
		"the host":          {httpguard.ByHeader("host"), func(i int) func(*http.Request) { return func(r *http.Request) { r.Host = strconv.Itoa(i % 3) } }, 3},
		"a missing header":  {httpguard.ByHeader("X-Key"), peers("[2001:db8:N::1]:1"), 1},
		"no user":           {httpguard.ByUser, peers("[2001:db8:N::1]:1"), 1},
		"everyone together": {httpguard.Global, peers("[2001:db8:N::1]:1"), 1},
	}
	for name, tt := range tests {
		h, passed := httpguard.Limit(limiter(t, "1/hour"), tt.key)(cacheable), 0
		for i := range 256 {
			if try(h, "", tt.request(i)).Code == http.StatusOK {
				passed++
			}
		}
		if passed != tt.budgets {
			t.Errorf("%s: %d passed, want %d", name, passed, tt.budgets)
		}
	}
}

func TestLimitAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cost := func(r *http.Request) int {
			n, _ := strconv.Atoi(r.Header.Get("Cost"))
			return n
		}
		h := httpguard.Limit(limiter(t, "6/hour"), httpguard.Global)(httpguard.LimitAll(
			httpguard.Budget{Limiter: limiter(t, "5/minute"), Key: httpguard.Global, Cost: cost, Status: 503},
		)(cacheable))
		for i, step := range []struct {
			request func(*http.Request)
			want    string // the status, the limit, what remains, Retry-After and Cache-Control
		}{
			{with("Cost", "3"), "200 5 2  max-age=300"},
			{asPreflight, "200 6 5  max-age=300"},
			{with("Cost", "3"), "503 5 2 60 no-store"},
			{with("Cost", "9"), "400 6 3  no-store"},
			{with("Cost", "0"), "200 6 2  max-age=300"},
			{with("Cost", "0"), "200 6 1  max-age=300"},
			{with("Cost", "1"), "200 6 0  max-age=300"},
			{func(r *http.Request) { r.Method = http.MethodOptions }, "429 6 0 3600 no-store"},
		} {
			w := try(h, "", step.request)
			get := w.Header().Get
			got := fmt.Sprintf("%d %s %s %s %s", w.Code, get("X-RateLimit-Limit"), get("X-RateLimit-Remaining"), get("Retry-After"), get("Cache-Control"))
			if got != step.want {
				t.Errorf("step %d: got %q, want %q", i, got, step.want)
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func TestLimitDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(t, "1/second")
		if err := l.Update(slowdoor.LimitConfig{Rate: slowdoor.Rate{Count: 2, Per: time.Second}, Algorithm: slowdoor.LeakyBucket, Burst: 1}); err != nil {
			t.Fatal(err)
		}
		h, start := httpguard.Limit(l, httpguard.Global)(cacheable), time.Now()
		for range 5 {
			if w := try(h, ""); w.Code != http.StatusOK {
				t.Errorf("got %d", w.Code)
			}
		}
		if got := time.Since(start); got != 2*time.Second {
			t.Errorf("five requests took %v, want 2s", got)
		}
	})
}

func TestAPeerHasOneKeyWithOrWithoutAResolver(t *testing.T) {
	resolver, err := clientip.New(clientip.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for _, peer := range []string{
		"192.0.2.1:1", "192.0.2.1", " 192.0.2.1:1", "192.0.2.01:1", "192.0.2.256:1", "192.0.2.1%eth0:1",
		"[::ffff:192.0.2.1]:1", "::ffff:192.0.2.1", "[2001:db8::1]:1", "2001:db8::1", "@", "",
	} {
		r := &http.Request{RemoteAddr: peer}
		if got, want := httpguard.ByIP(nil)(r), httpguard.ByIP(resolver)(r); got != want {
			t.Errorf("the key of %q is %q, want %q", peer, got, want)
		}
	}
}

func TestLimitAllocatesOnlyItsHeaders(t *testing.T) {
	l := limiter(t, "1000/hour")
	if err := l.Update(slowdoor.LimitConfig{Algorithm: slowdoor.TokenBucket, Rate: slowdoor.Rate{Count: 1000, Per: time.Hour}}); err != nil {
		t.Fatal(err)
	}
	h := httpguard.Limit(l, httpguard.ByIP(nil))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	if n := testing.AllocsPerRun(100, func() { h.ServeHTTP(w, r) }); n != 2 {
		t.Errorf("%v allocations, want 2", n)
	}
}
