package httpguard_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
)

// The throttles and the default logger are the process's, so each case runs in one of its own.
func TestMisuseIsLogged(t *testing.T) {
	limited := func(key httpguard.Key) func(*testing.T) http.Handler {
		return func(t *testing.T) http.Handler {
			limiter := slowdoor.MustLimiter("20/minute")
			t.Cleanup(func() { limiter.Close() })
			return httpguard.Limit(limiter, key)(cacheable)
		}
	}
	guarded := func(t *testing.T) http.Handler { return newLogin(t, nil).Basic("test", checkPassword)(cacheable) }
	behind := func(proxy string) func(*http.Request, int) {
		return func(r *http.Request, i int) {
			r.RemoteAddr = proxy
			r.Header.Set("X-Forwarded-For", fmt.Sprintf("198.18.%d.1", i))
		}
	}
	direct := func(r *http.Request, i int) { r.RemoteAddr = fmt.Sprintf("198.18.%d.1:1", i) }
	preflight := func(r *http.Request, i int) {
		direct(r, i)
		r.Method, r.Header = http.MethodOptions, http.Header{"Origin": {"https://app.example"}, "Access-Control-Request-Method": {"POST"}}
	}
	unconfigured, _ := clientip.New(clientip.Config{})

	for name, c := range map[string]struct {
		handler func(*testing.T) http.Handler
		change  func(r *http.Request, i int)
		want    string
		times   int // in 200 requests, which take 100 seconds
	}{
		"ByIP behind a proxy": {limited(httpguard.ByIP(nil)), behind("10.0.0.1:1"), "requests from 10.0.0.1 carry X-Forwarded-For", 1},
		"ByIP behind a new proxy": {func(*testing.T) http.Handler {
			byIP, r := httpguard.ByIP(nil), &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{}}
			for i := range 10_000 {
				if byIP(r); i == 5000 {
					behind("10.0.0.1:1")(r, 0)
				}
			}
			return cacheable
		}, direct, "requests from 10.0.0.1 carry X-Forwarded-For", 1},
		"ByIP behind a CDN":          {limited(httpguard.ByIP(nil)), behind("203.0.113.1:1"), "if a CDN", 1},
		"ByIP behind a socket":       {limited(httpguard.ByIP(nil)), behind("@"), "Unix socket", 1},
		"BySubnet behind a proxy":    {limited(httpguard.BySubnet(unconfigured)), behind("10.0.0.1:1"), "clientip.New", 1},
		"ByUser with no user":        {limited(httpguard.ByUser), direct, "httpguard.WithUser", 2},
		"a missing header":           {limited(httpguard.ByHeader("X-Api-Key")), direct, "lacks the header X-Api-Key", 2},
		"a preflight with no user":   {limited(httpguard.ByUser), preflight, "", 0},
		"a preflight with no header": {limited(httpguard.ByHeader("X-Api-Key")), preflight, "", 0},
		"a login behind a proxy": {guarded, func(r *http.Request, i int) {
			behind("10.0.0.1:1")(r, i)
			r.SetBasicAuth("mara", "right")
		}, "requests from 10.0.0.1 carry", 1},
		"a login behind a mute proxy": {guarded, func(r *http.Request, _ int) { r.RemoteAddr = "10.0.0.1:1" }, "nearly all logins come from 10.0.0.1", 1},
		"no OnError":                  {guarded, func(r *http.Request, _ int) { r.SetBasicAuth("mara", "outage") }, "the database is down", 2},
		"a script asks for the token": {guarded, func(r *http.Request, _ int) {
			r.Header.Set("Origin", "https://app.example")
			r.Header.Set(httpguard.DeviceHeader, "new")
		}, "DeviceForScripts", 2},
		"nothing is wrong": {func(t *testing.T) http.Handler {
			return newLogin(t, nil).Basic("test", checkPassword)(limited(httpguard.ByUser)(t))
		}, func(r *http.Request, i int) {
			if direct(r, i); i%3 == 0 { // some clients make the header up
				r.Header.Set("X-Forwarded-For", "192.0.2.7")
			}
		}, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			const inChild = "HTTPGUARD_TEST_CHILD"
			if os.Getenv(inChild) != "" {
				synctest.Test(t, func(t *testing.T) {
					h := c.handler(t)
					for i := range 200 {
						try(h, "", func(r *http.Request) { r.SetBasicAuth(fmt.Sprint("user", i), "right"); c.change(r, i) })
						time.Sleep(time.Second / 2)
					}
				})
				return
			}
			child := exec.Command(os.Args[0], "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
			child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
			out, err := child.CombinedOutput()
			warnings := regexp.MustCompile(`WARN slowdoor: .*`).FindAllString(string(out), -1)
			if err != nil || len(warnings) != c.times || !strings.Contains(strings.Join(warnings, "\n"), c.want) || strings.Contains(string(out), "right") {
				t.Errorf("want %d with %q, got %v and:\n%s", c.times, c.want, err, out)
			}
		})
	}
}
