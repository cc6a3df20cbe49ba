package httpguard_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func newLogin(t *testing.T, policy *slowdoor.Policy) httpguard.Login {
	guard, err := slowdoor.New(slowdoor.Config{Policy: policy, MaxWait: -1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guard.Close() })
	return httpguard.Login{Guard: guard}
}

func checkPassword(_ *http.Request, _, password string) (bool, error) {
	switch password {
	case "outage":
		return false, errors.New("the database is down")
	case "panic":
		panic("in the check")
	}
	return password == "right", nil
}

var cacheable = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "max-age=300")
	fmt.Fprint(w, "hello")
})

func try(h http.Handler, password string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.SetBasicAuth("mara", password)
	for _, change := range changes {
		change(r)
	}
	w := httptest.NewRecorder()
	w.Header().Set("Cache-Control", "max-age=300") // as earlier middleware might
	h.ServeHTTP(w, r)
	return w
}

func from(peer string) func(*http.Request) { return func(r *http.Request) { r.RemoteAddr = peer } }

func TestDeviceCookie(t *testing.T) {
	h := newLogin(t, nil).Basic("test", checkPassword)(cacheable)
	first := try(h, "right", func(r *http.Request) { r.TLS = &tls.ConnectionState{} })
	cookie, err := http.ParseSetCookie(first.Header().Get("Set-Cookie"))
	if err != nil || cookie.Name != "slowdoor_device" || !cookie.HttpOnly || !cookie.Secure ||
		cookie.SameSite != http.SameSiteLaxMode || cookie.MaxAge != 180*24*3600 || cookie.Path != "/" {
		t.Fatalf("the cookie is %v (%v)", cookie, err)
	}
	if got := first.Result().Header.Get("Cache-Control"); got != "no-store" {
		t.Errorf("Cache-Control with the cookie is %q", got)
	}
	if plain := try(h, "right").Header().Get("Set-Cookie"); plain == "" || strings.Contains(plain, "Secure") {
		t.Errorf("the cookie over plain HTTP is %q", plain)
	}

	for i := range 10 {
		try(h, strconv.Itoa(i), from(fmt.Sprintf("203.0.%d.1:1", i)))
	}
	if w := try(h, "right", from("198.51.100.1:1")); w.Code != http.StatusTooManyRequests {
		t.Errorf("a stranger got %d", w.Code)
	}
	w := try(h, "right", from("198.51.100.1:1"), func(r *http.Request) { r.AddCookie(cookie) })
	if w.Body.String() != "hello" || w.Header().Get("Cache-Control") != "max-age=300" {
		t.Errorf("the owner got %d %v", w.Code, w.Header())
	}
}

func TestBasicCountsOnlyVerdicts(t *testing.T) {
	login := newLogin(t, slowdoor.LayeredPolicy())
	reported := 0
	login.OnError = func(*http.Request, error) { reported++ }
	h := login.Basic("test", checkPassword)(cacheable)

	for range 10 {
		none := try(h, "", func(r *http.Request) { r.Header.Del("Authorization") })
		if none.Code != http.StatusUnauthorized || !strings.HasPrefix(none.Header().Get("WWW-Authenticate"), `Basic realm="test"`) {
			t.Fatalf("no credentials got %d %v", none.Code, none.Header())
		}
		if w := try(h, "outage"); w.Code != http.StatusServiceUnavailable {
			t.Fatalf("an outage got %d", w.Code)
		}
	}
	for range 5 {
		func() {
			defer func() { _ = recover() }()
			try(h, "panic")
		}()
	}
	if w := try(h, "right"); w.Header().Get("Retry-After") != "300" || reported != 10 {
		t.Errorf("after five panics: %d %v, with %d errors reported", w.Code, w.Header(), reported)
	}
}

func TestBasicGivesEachUserABudget(t *testing.T) {
	login, limiter := newLogin(t, nil), slowdoor.MustLimiter("1/hour")
	defer limiter.Close()
	login.Realm = func(r *http.Request) string { return r.Host }
	h := login.Basic("test", checkPassword)(httpguard.Limit(limiter, httpguard.ByUser)(cacheable))
	var got []int
	for _, who := range [][2]string{{"a", "mara"}, {"a", "odo"}, {"am", "ara"}, {"b", "mara"}, {"a", "mara"}} {
		got = append(got, try(h, "", func(r *http.Request) { r.Host = who[0]; r.SetBasicAuth(who[1], "right") }).Code)
	}
	if fmt.Sprint(got) != "[200 200 200 200 429]" {
		t.Errorf("got %v", got)
	}
}

func TestBasicSettlesBeforeTheNextHandler(t *testing.T) {
	login := newLogin(t, slowdoor.LayeredPolicy())
	tracked := -1
	try(login.Basic("test", checkPassword)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		page, _ := login.Guard.Entries(r.Context(), slowdoor.Query{})
		tracked = page.Tracked
	})), "right")
	if tracked != 0 {
		t.Errorf("the next handler saw %d entries in flight", tracked)
	}
}

func TestLoopbackIsExemptOnlyWithoutForwardingHeaders(t *testing.T) {
	for header, want := range map[string]int{"X-Other": 401, "X-Forwarded-For": 429, "Forwarded": 429, "X-Real-IP": 429} {
		h := newLogin(t, slowdoor.GatewayPolicy()).Basic("test", checkPassword)(cacheable)
		var got int
		for range 11 {
			got = try(h, "wrong", from("127.0.0.1:1"), func(r *http.Request) { r.Header.Set(header, "127.0.0.1") }).Code
		}
		if got != want {
			t.Errorf("with %s the 11th guess got %d, want %d", header, got, want)
		}
	}
}

func TestError(t *testing.T) {
	refusal := &slowdoor.RefusedError{Reason: slowdoor.ReasonLocked, Rule: "user_ip", RetryAfter: 299 * time.Second}
	tests := []struct {
		err           error
		header, value string
		status        int
		contentType   string
		body          string
	}{
		{refusal, "Accept", "*/*", 429, "application/json", `{"detail":"Too many requests. Please try again later."}`},
		{fmt.Errorf("wrapped: %w", refusal), "Accept", "text/html,*/*", 429, "text/html", "Please try again in 5 minutes."},
		{refusal, "User-Agent", "git/2.39.5", 429, "text/plain", "try again in 5 minutes"},
		{slowdoor.ErrIncomplete, "Accept", "*/*", 400, "application/json", "detail"},
		{errors.New("user_ip broke"), "Accept", "*/*", 503, "application/json", "detail"},
	}
	for _, tt := range tests {
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { httpguard.Error(w, r, tt.err) })
		w := try(h, "", func(r *http.Request) { r.Header.Set(tt.header, tt.value) })
		body := w.Body.String()
		if w.Code != tt.status || !strings.HasPrefix(w.Header().Get("Content-Type"), tt.contentType) ||
			!strings.Contains(body, tt.body) || strings.Contains(body, "user_ip") ||
			w.Header().Get("Cache-Control") != "no-store" || (w.Header().Get("Retry-After") == "299") != (tt.status == 429) {
			t.Errorf("%v with %s: got %d %v %s", tt.err, tt.value, w.Code, w.Header(), body)
		}
	}
}
