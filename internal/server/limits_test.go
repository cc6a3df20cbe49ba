package server_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const pdfLimit = `limits:
  - name: pdf
    match: GET /reports/{id}/pdf
    rate: 5/minute
`

// passes makes 100 requests at once, and returns how many are not refused.
func (f *fixture) passes(line string, headers ...string) int {
	return 100 - webtest.Statuses(100, func(int) webtest.Response { return f.proxy.Do(line, "", headers...) })[429]
}

func TestALimitOnARoute(t *testing.T) {
	f := start(t, behindProxy+pdfLimit, echo)
	for i, path := range []string{"/reports/1/pdf", "/reports/2/pdf", "//reports/3/pdf/", "/REPORTS/4/pdf", "/reports/5/%70df"} {
		got := f.proxy.Do("GET "+path, "", fmt.Sprintf("X-Forwarded-For: 2001:db8:1:2::%d", i))
		if got.Status != 200 || got.Header.Get("X-RateLimit-Remaining") != fmt.Sprint(4-i) {
			t.Errorf("%s got %d %v", path, got.Status, got.Header)
		}
	}
	const client = "X-Forwarded-For: 2001:db8:1:2::99"
	f.advance(1500 * time.Millisecond)
	sixth := f.proxy.Do("GET /reports/6/pdf", "", client)
	f.want(sixth, 429, `{"detail":"Too many requests. Please try again later."}`)
	if h := sixth.Header; h.Get("Retry-After") != "59" || h.Get("X-RateLimit-Limit") != "5" || h.Get("X-RateLimit-Remaining") != "0" {
		t.Errorf("the refusal has %v", h)
	}
	if got := f.proxy.Do("GET /reports/6", "", client); got.Status != 200 || got.Header.Get("X-RateLimit-Limit") != "" {
		t.Errorf("another route got %d %v", got.Status, got.Header)
	}
	if got := f.post("limits/pdf", `{"key":"2001:db8:1:2::7"}`).Status; got != 429 {
		t.Errorf("the API has a budget of its own: got %d", got)
	}
	if got := f.passes("GET /reports/1/pdf"); got != 5 {
		t.Errorf("of 100 at once, %d passed", got)
	}
}

func TestHowLimitsCombine(t *testing.T) {
	f := start(t, `limits:
  - {match: GET /a, rate: 2/minute}
  - {match: GET /b, rate: 2/minute}
  - {name: both, match: GET /c, rate: 3/minute}
  - {name: both, match: [GET /d, "GET /{x...}"], rate: 3/minute}
  - {match: POST /e, rate: 1/minute, dry_run: true}
  - {match: PUT /f, rate: 1/minute, key: "header:X-Key", log_level: warn}
  - {match: "OPTIONS /", rate: 1/minute}`, echo)
	got := []int{
		f.passes("GET /a"), f.passes("GET /b"), f.passes("GET /c"), f.passes("POST /e"),
		f.passes("PUT /f", "X-Key: hunter1"), f.passes("PUT /f", "X-Key: hunter2"),
		f.passes("OPTIONS /a", "Origin: https://app.example", "Access-Control-Request-Method: GET"), f.passes("OPTIONS /a"),
	}
	f.advance(time.Minute)
	if got, want := fmt.Sprint(got, f.passes("GET /c"), f.passes("GET /d")), "[2 1 0 100 1 1 1 1] 3 0"; got != want {
		t.Errorf("%s passed, want %s", got, want)
	}
	log := f.log.String()
	if strings.Count(log, "dry_run=true") != 99 || strings.Count(log, `level=WARN msg=request_refused limit="PUT /f by header:X-Key" key=(hidden)`) != 198 || strings.Contains(log, "hunter") {
		t.Errorf("the log is:\n%.3000s", log)
	}
}

func TestLimitsRunBeforeALoginIsRead(t *testing.T) {
	f := start(t, formLogin+"limits: [{match: POST /login, rate: 1/minute, status: 503}]", &app{})
	if first, second := f.proxy.Do("POST /login", "junk").Status, f.logIn("mara", "x").Status; first != 415 || second != 503 {
		t.Errorf("got %d and %d", first, second)
	}
	f.wantCounted(0)
}

func TestTheAppsOwnLimitHeadersWin(t *testing.T) {
	f := start(t, pdfLimit, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-RateLimit-Limit", "99") }))
	if h := f.proxy.Do("GET /reports/1/pdf", "").Header; fmt.Sprint(h.Values("X-RateLimit-Limit"), h.Values("X-RateLimit-Remaining")) != "[99] []" {
		t.Errorf("got %v", h)
	}
}

func TestADelayedRequestEndsWhenItsClientLeaves(t *testing.T) {
	a := &app{}
	f := start(t, `limits: [{name: slow, match: POST /a, rate: 1/hour, algorithm: leaky_bucket, burst: 9, max_delayed: 1}]`, a)
	hasPlace := func() bool {
		return strings.Contains(f.post("limits/slow", `{"key":"127.0.0.1","peek":true}`).Body, `"allowed":true`)
	}
	f.proxy.Do("POST /a", "")
	for _, body := range []string{"", "with a body"} {
		conn, err := net.Dial("tcp", f.ProxyAddress())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "POST /a HTTP/1.1\r\nHost: app\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		webtest.Eventually(t, "the request to be held", func() bool { return !hasPlace() })
		if got := f.proxy.Do("POST /a", "").Status; got != 429 {
			t.Errorf("one more than max_delayed got %d", got)
		}
		conn.Close()
		webtest.Eventually(t, "its place to be free", hasPlace)
	}
	if got := a.checks.Load(); got != 1 {
		t.Errorf("%d requests reached the app, want 1", got)
	}
}

func TestADelayedRequestKeepsItsBody(t *testing.T) {
	f := start(t, `limits: [{match: POST /a, rate: 100/second, algorithm: leaky_bucket, burst: 9}]`, echo)
	for range 3 {
		f.want(f.proxy.Do("POST /a", "the body"), 200, "the body")
	}
}

func TestLimitsAPI(t *testing.T) {
	f := start(t, `limits:
  - {name: mail, rate: 5/minute, key: user}
  - {name: queue, rate: 10r/m, algorithm: leaky_bucket, burst: 1, key: global}
  - {name: trial, rate: 1/minute, dry_run: true}`, nil)
	f.want(f.post("limits/mail", `{"key":"mara","cost":4}`), 200, `{"allowed":true,"limit":5,"remaining":1,"reset":60,"retry_after":0,"delay_ms":0}`)
	f.want(f.post("limits/mail", `{"key":"mara","peek":true}`), 200, `{"allowed":true,"limit":5,"remaining":1,"reset":60,"retry_after":0,"delay_ms":0}`)
	refused := f.post("limits/mail", `{"key":"mara","cost":2}`)
	f.want(refused, 429, `{"allowed":false,"limit":5,"remaining":1,"reset":60,"retry_after":60,"delay_ms":0,"reason":"limited"}`)
	if h := refused.Header; h.Get("Retry-After") != "60" || h.Get("X-RateLimit-Limit") != "5" {
		t.Errorf("the refusal has %v", h)
	}
	f.want(f.api.Do("POST /api/v0/limits/mail/reset", `{"key":"mara"}`, asAdmin), 200, `{"reset":true}`)
	f.want(f.post("limits/mail", `{"key":"mara"}`), 200, `{"allowed":true,"limit":5,"remaining":4,"reset":60,"retry_after":0,"delay_ms":0}`)

	f.post("limits/queue", `{"key":"a"}`)
	f.want(f.post("limits/queue", `{}`), 200, `{"allowed":true,"limit":10,"remaining":0,"reset":13,"retry_after":0,"delay_ms":6024}`)
	for range 2 {
		f.want(f.post("limits/trial", `{}`), 200, `{"allowed":true,"limit":1,"remaining":1,"reset":0,"retry_after":0,"delay_ms":0}`)
	}

	for request, status := range map[[2]string]int{
		{"mail", `{"cost":0}`}: 400, {"mail", `{"cost":-1}`}: 400, {"mail", `{"cost":6}`}: 400, {"mail", `{"cost":1.5}`}: 400,
		{"mail", `{"cost":99999999999999999999}`}: 400, {"post", `{}`}: 404, {"mail/reset", `{}`}: 403,
	} {
		got := f.post("limits/"+request[0], request[1])
		if detail := webtest.Decode[answer](t, got).Detail; got.Status != status || status == 400 && !strings.Contains(detail, "cost") {
			t.Errorf("%v: got %d %s", request, got.Status, got.Body)
		}
	}
}

func TestReload(t *testing.T) {
	const unnamed = "  - {match: GET /b, rate: %d/minute}\n"
	settings := func(n int) string { return strings.Replace(pdfLimit, "5", fmt.Sprint(n), 1) + fmt.Sprintf(unnamed, n) }
	f := start(t, settings(5), &app{})
	var got []int
	for _, yaml := range []string{settings(5), settings(3), "limits: nonsense", "", settings(7)} {
		f.reload(yaml)
		got = append(got, f.passes("GET /reports/1/pdf"), f.passes("GET /b"))
	}
	if fmt.Sprint(got) != "[5 5 0 0 0 0 0 0 2 2]" || !strings.Contains(f.log.String(), `msg=reload_failed error="slowdoor.yaml:1: limits`) {
		t.Errorf("%v passed, and the log is:\n%.2000s", got, &f.log)
	}

	// Routes, rules and trusted proxies.
	f.reload(formLogin)
	f.logIn("mara", "1", fromBot(1))
	f.logIn("mara", "2", fromBot(2))
	attempt := f.begin(mara)
	f.reload(formLogin + behindProxy + "guards: {login: {rules: {user_ip: {max_failures: 3}}}}\nlog_format: json")
	statuses := webtest.Statuses(5, func(i int) webtest.Response { return f.logIn("mara", fmt.Sprint("new", i)) })
	if !maps.Equal(statuses, map[int]int{200: 1, 429: 4}) || f.logIn("mara", "x", fromBot(1)).Status != 200 || f.passes("GET /b") != 100 {
		t.Errorf("after the change the statuses are %v", statuses)
	}
	f.want(f.post(attempt, failure), 200, `{"settled":true,"locked":false}`)
	if !strings.Contains(f.log.String(), "only with a restart: log_format") {
		t.Error("no warning about log_format")
	}
}

func TestForwardAuth(t *testing.T) {
	ask := func(f *fixture, headers ...string) int {
		return f.api.Do("GET /api/v0/forward-auth", "", append(headers, "X-Forwarded-Method: GET", asApp)...).Status
	}
	const uri, client = "X-Forwarded-Uri: /reports/%zz/pdf?a=b", "X-Forwarded-For: 192.0.2.7"
	f := start(t, pdfLimit+"client_ip: {trusted_proxies: [127.0.0.1, 10.0.0.0/8]}", nil)
	statuses := webtest.Statuses(9, func(i int) webtest.Response {
		return webtest.Response{Status: ask(f, uri, fmt.Sprintf("X-Forwarded-For: 1.1.1.%d, 192.0.2.7, 10.0.0.%[1]d", i))}
	})
	if !maps.Equal(statuses, map[int]int{200: 5, 429: 4}) || ask(f, uri) != 400 || ask(f, client) != 400 {
		t.Errorf("got %v, or an incomplete question was answered", statuses)
	}
	f.reload(pdfLimit + "client_ip: {trusted_proxies: 127.0.0.1, header: X-Real-IP}")
	if got := ask(f, "X-Forwarded-Uri: /reports/1/pdf#x", client, "X-Real-IP: 1.1.1.1"); got != 429 {
		t.Errorf("with a fragment and the client's own X-Real-IP: got %d", got)
	}
	if got := f.api.Do("GET /api/v0/forward-auth", "", uri, client).Status; got != 401 {
		t.Errorf("with no token: got %d", got)
	}

	for settings, want := range map[string]int{"": 429, "forward_auth: {locks: off}": 200, "dry_run: true": 200} {
		f := start(t, settings, nil)
		for range 20 {
			f.post("record", `{"ip":"192.0.2.7"}`)
		}
		if got := ask(f, uri, client); got != want {
			t.Errorf("with %q a locked address got %d, want %d", settings, got, want)
		}
	}
}

func TestAddingAShortLimitKeepsALongOnesHistory(t *testing.T) {
	const daily = "- {match: GET /a, rate: 3/day}"
	f := start(t, "limits:\n"+daily, echo)
	before := f.passes("GET /a")
	f.reload("limits:\n- {match: GET /a, rate: 10/second}\n" + daily)
	if after := f.passes("GET /a"); before != 3 || after != 0 {
		t.Errorf("%d passed, and %d after the reload", before, after)
	}
}

func TestLimitHeadersSurviveAnInterimAnswer(t *testing.T) {
	f := start(t, "limits: [{match: POST /a, rate: 5/minute}]", echo)
	if got := f.proxy.Do("POST /a", "body", "Expect: 100-continue"); got.Header.Get("X-RateLimit-Remaining") != "4" {
		t.Errorf("got %v", got.Header)
	}
}

func TestAChallengeLiftsNoLockInForwardAuth(t *testing.T) {
	const rules = "guards: {login: {rules: {ip_slow: {free: 3}}}}\n"
	for _, settings := range []string{rules, rules + "challenge: {provider: pow}"} {
		f := start(t, settings, nil)
		for range 3 {
			f.post("record", `{"ip":"192.0.2.7"}`)
		}
		got := f.api.Do("GET /api/v0/forward-auth", "", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /", "X-Forwarded-For: 192.0.2.7", asApp)
		if got.Status != 429 || got.Header.Get("Retry-After") != "60" {
			t.Errorf("with %q: got %d, to retry after %q", settings, got.Status, got.Header.Get("Retry-After"))
		}
	}
}
