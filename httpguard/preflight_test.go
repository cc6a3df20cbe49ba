package httpguard_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/httpguard"
)

func asPreflight(r *http.Request) {
	r.Method = http.MethodOptions
	r.Header.Set("Origin", "https://app.example")
	r.Header.Set("Access-Control-Request-Method", "GET")
}

func TestABrowsersPreflightsDoNotRunOutForAMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := httpguard.Limit(limiter(t, "1/month"), httpguard.ByUser)(cacheable)
		got := []int{try(h, "", asPreflight).Code, try(h, "", asPreflight).Code}
		time.Sleep(time.Minute)
		if got = append(got, try(h, "", asPreflight).Code); fmt.Sprint(got) != "[200 429 200]" {
			t.Errorf("got %v", got)
		}
	})
}

func TestPreflightsHaveABudgetOfTheirOwn(t *testing.T) {
	type change = func(*http.Request)
	address := func(i int) string { return fmt.Sprintf("203.0.113.%d", i%4) }
	for name, tt := range map[string]struct {
		key     httpguard.Key
		request func(i int) []change
		budgets int
	}{
		"one address": {httpguard.ByIP(nil), func(int) []change { return nil }, 1},
		"one credential from many addresses": {httpguard.ByHeader("Authorization"), func(i int) []change {
			return []change{with("Authorization", "Bearer k1"), from(address(i) + ":1")}
		}, 1},
		"browsers, which send no credential": {httpguard.ByHeader("Authorization"), func(i int) []change {
			return []change{with("Authorization", ""), from(address(i) + ":1")}
		}, 4},
		"browsers behind a proxy": {httpguard.ByUser, func(i int) []change {
			return []change{from("10.0.0.1:1"), with("X-Forwarded-For", fmt.Sprintf("198.51.100.%d, %s", i, address(i)))}
		}, 4},
		"a forged address":  {httpguard.ByUser, func(i int) []change { return []change{from("198.51.100.1:1"), with("X-Forwarded-For", address(i))} }, 1},
		"everyone together": {httpguard.Global, func(i int) []change { return []change{from(address(i) + ":1")} }, 1},
	} {
		h, passed := httpguard.Limit(limiter(t, "5/minute"), tt.key)(cacheable), 0
		for i := range 200 {
			if try(h, "", append(tt.request(i), asPreflight)...).Code == http.StatusOK {
				passed++
			}
		}
		if passed != 5*tt.budgets {
			t.Errorf("%s: %d preflights passed, want %d", name, passed, 5*tt.budgets)
		}
		if left := try(h, "", tt.request(0)...).Header().Get("X-RateLimit-Remaining"); left != "4" {
			t.Errorf("%s: the request after them leaves %s, want 4", name, left)
		}
	}
}
