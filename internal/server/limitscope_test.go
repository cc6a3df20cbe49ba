package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A limitCase is a request, as its line and then its headers with | between them, and whether it counts.
type limitCase struct {
	request string
	counts  bool
}

// wantLimited sends each request through the proxy, and asks about it as a front proxy would.
func wantLimited(t *testing.T, f *fixture, cases []limitCase) {
	t.Helper()
	proxy := webtest.Client{T: t, Base: "http://" + f.ProxyAddress()}
	for _, c := range cases {
		parts := strings.Split(c.request, "|")
		method, target, _ := strings.Cut(parts[0], " ")
		headers := parts[1:]
		if !strings.Contains(c.request, "X-Forwarded-For") {
			headers = append(headers, fromBot(1))
		}
		if got := proxy.Do(parts[0], "", headers...); got.Status != 200 || isLimited(got) != c.counts {
			t.Errorf("%s in the proxy: got %d, counted: %v", c.request, got.Status, isLimited(got))
		}
		headers = append(headers, "X-Slowdoor-Token: "+strings.Fields(asApp)[2], "X-Forwarded-Method: "+method, "X-Forwarded-Uri: "+target)
		if got := f.api.Do("GET /api/v0/forward-auth", "", headers...); got.Status != 200 || isLimited(got) != c.counts {
			t.Errorf("%s through forward auth: got %d, counted: %v", c.request, got.Status, isLimited(got))
		}
	}
}

func isLimited(r webtest.Response) bool { return r.Header.Get("X-RateLimit-Limit") != "" }

var echoBody = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the test compares it
	_, _ = w.Write(body)
})

func TestAnExceptionIsNoWayRoundALimit(t *testing.T) {
	f := start(t, behindProxy+`limits:
- {match: "* /", rate: 1000/hour, key: global, except: [GET /health, "GET /static/{file...}", 192.0.2.0/28, "2001:db8::7"]}`, echoBody)
	wantLimited(t, f, []limitCase{
		{"GET /health", false}, {"HEAD /health?full=1", false}, {"GET /static/css/a.css", false},
		{"POST /login|X-Forwarded-For: 192.0.2.7", false}, {"POST /login|X-Forwarded-For: 2001:db8::7", false},
		{"POST /login|X-Forwarded-For: 192.0.2.16", true}, {"POST /health", true},
		{"GET /health/../login", true}, {"GET /health;x", true}, {"GET //health", true}, {"GET /%68ealth", true},
		{"GET /static/%2e%2e/login", true}, {"GET /static/..;/login", true},
		{"GET /health?_method=POST", true}, {"GET /health|X-HTTP-Method-Override: POST", true}, {"GET /health|X_Original_URL: /login", true},
	})
}

func TestALimitCountsUnlessAConditionSurelyFails(t *testing.T) {
	f := start(t, behindProxy+`limits:
- {match: "* /search", rate: 1000/hour, when: {"query:q": .}}
- {match: GET /export, rate: 1000/hour, when: {"header:X-Format": ^pdf$, "session:sid": {not: .}}}
- {match: GET /git, rate: 1000/hour, when: {"header:Authorization": {not: ^token}}}
- {match: GET /feed, rate: 1000/hour, when: {"header:Upgrade": {not: websocket}}}`, echoBody)
	wantLimited(t, f, []limitCase{
		{"GET /search", false}, {"GET /search?q=&page=2", false},
		{"GET /search?q=a", true}, {"GET /search?q=&q=a", true}, {"GET /search?q[]=a", true}, {"GET /search?x=1;q=a", true}, {"GET /search?%71=a", true},
		{"GET /export", false}, {"GET /export|X-Format: csv", false}, {"GET /export|X-Format: pdf|Cookie: sid=1", false},
		{"GET /export|X-Format: pdf", true}, {"GET /export|X-Format: csv|X-Format: pdf", true}, {"GET /export|X_Format: pdf", true},
		{"GET /git|Authorization: token 1", false}, {"GET /git", true},
	})
	if got := f.proxy.Do("POST /search", "q=a", webtest.FormType); !isLimited(got) || got.Body != "q=a" {
		t.Errorf("a field in the body: counted: %v, and the app got %q", isLimited(got), got.Body)
	}
	if !isLimited(f.proxy.Do("GET /git", "", "Authorization: token 1", "Connection: Authorization")) {
		t.Error("a header that the app never sees has lifted the limit")
	}
	if !isLimited(f.proxy.Do("GET /feed", "", "Upgrade: websocket")) || isLimited(f.proxy.Do("GET /feed", "", "Upgrade: websocket", "Connection: Upgrade")) {
		t.Error("Upgrade should lift the limit only along with Connection")
	}
	for _, line := range []string{"POST /search", "GET /search?x=%zz#", "GET /search?x#&q=a"} {
		method, target, _ := strings.Cut(line, " ")
		if !isLimited(f.api.Do("GET /api/v0/forward-auth", "", asApp, "X-Forwarded-Method: "+method, "X-Forwarded-Uri: "+target, fromBot(1))) {
			t.Errorf("%s does not count through forward auth", line)
		}
	}
}

func TestEntriesWithOneNameKeepTheirOwnExceptions(t *testing.T) {
	f := start(t, behindProxy+`limits:
- {name: api, match: GET /plain, rate: 1000/hour}
- {name: api, match: "* /api/{rest...}", except: [GET /api/ping, GET /api/report, 192.0.2.7]}
- {name: api, match: GET /api/report, when: {"query:full": .}}`, echoBody)
	wantLimited(t, f, []limitCase{
		{"GET /api/ping", false}, {"GET /api/report", false}, {"GET /api/users|X-Forwarded-For: 192.0.2.7", false},
		{"GET /plain|X-Forwarded-For: 192.0.2.7", true}, {"GET /api/users", true}, {"GET /api/report?full=1", true},
	})
}

func TestExceptionsUnderASitesPath(t *testing.T) {
	upstream := httptest.NewServer(echoBody)
	defer upstream.Close()
	f := start(t, behindProxy+fmt.Sprintf(`limits: [{match: "POST /", rate: 1000/hour, except: [POST /git/hook, POST /ping]}]
sites:
  git:
    path: /git
    upstream: %s
    limits: [{match: "GET /", rate: 1000/hour, except: [GET /health, GET /git/version, GET /git]}]`, upstream.URL), echoBody)
	wantLimited(t, f, []limitCase{
		{"GET /git/health", false}, {"GET /git/version", false}, {"GET /git/git/version", true}, {"GET /git/git/health", true}, {"GET /git/other", true},
		{"POST /git/hook", false}, {"POST /ping", false}, {"POST /git/ping", true}, {"POST /hook", true},
	})
}
