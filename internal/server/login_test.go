package server_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const deviceCookie = "slowdoor_device"

func TestBotnetGetsTenGuessesOverAllSpellings(t *testing.T) {
	a := &app{}
	f := start(t, behindProxy+formLogin, a)
	first := f.logIn("mara", "right", "X-Forwarded-Proto: https")
	if got := first.Header.Values("Cache-Control"); !cmp.Equal(got, []string{"no-store"}) ||
		first.Cookie("session") == "" || !strings.Contains(first.Header.Get("Set-Cookie"), "Secure") {
		t.Errorf("a success has the headers %v", first.Header)
	}

	paths := []string{"/login", "//login", "/login/", "/%6cogin", "/a/../login", "/LOGIN", "/login;x", "/login.json"}
	names := []string{"mara", "MARA", " mara", "ma ra", "ｍara", "mára"}
	for i := range 40 {
		f.proxy.Do("POST "+paths[i%len(paths)], webtest.Form("username", names[i%len(names)], "password", strconv.Itoa(i)), webtest.FormType, fromBot(i))
	}
	if got := a.checks.Load() - 1; got != 10 {
		t.Errorf("%d guesses reached the app, want 10", got)
	}
	if got := f.logIn("mara", "right", fromBot(99)).Status; got != 429 {
		t.Errorf("a new device got %d", got)
	}
	if got := f.logIn("mara", "right", fromBot(99), "Cookie: "+first.Cookie(deviceCookie)).Status; got != 302 {
		t.Errorf("the owner got %d", got)
	}
}

func TestParallelLogins(t *testing.T) {
	t.Run("wrong", func(t *testing.T) {
		a := &app{}
		f := start(t, formLogin, a)
		got := webtest.Statuses(200, func(i int) webtest.Response { return f.logIn("mara", strconv.Itoa(i)) })
		if want := map[int]int{200: 5, 429: 195}; !maps.Equal(got, want) || a.checks.Load() != 5 {
			t.Errorf("got %v with %d checked, want %v", got, a.checks.Load(), want)
		}
	})
	t.Run("right", func(t *testing.T) {
		f := start(t, formLogin, &app{})
		got := webtest.Statuses(50, func(int) webtest.Response { return f.logIn("mara", "right") })
		if want := map[int]int{302: 50}; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
	t.Run("hanging up", func(t *testing.T) {
		a := &app{gate: make(chan struct{})}
		f := start(t, formLogin, a)
		for i := range 200 {
			f.sendAndHangUp(webtest.Form("username", "mara", "password", strconv.Itoa(i)))
		}
		webtest.Eventually(t, "five checks", func() bool { return a.checks.Load() >= 5 })
		close(a.gate)
		f.stop()
		if f.wantCounted(5); a.checks.Load() != 5 {
			t.Errorf("%d were checked, want 5", a.checks.Load())
		}
	})
}

func (f *fixture) sendAndHangUp(body string) {
	conn, err := net.Dial("tcp", f.ProxyAddress())
	if err != nil {
		f.t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /login HTTP/1.1\r\nHost: app\r\n%s\r\nContent-Length: %d\r\n\r\n%s", webtest.FormType, len(body), body)
}

func TestTheAppsAnswerSettlesALoginWhoseClientHasLeft(t *testing.T) {
	a := &app{gate: make(chan struct{})}
	f := start(t, formLogin, a)
	f.sendAndHangUp("username=mara&password=right")
	webtest.Eventually(t, "the check", func() bool { return a.checks.Load() == 1 })
	close(a.gate)
	webtest.Eventually(t, "a success", func() bool { return strings.Contains(f.log.String(), "login_succeeded") })
}

func TestOutcomes(t *testing.T) {
	tests := []struct {
		path, password, header string
		status, failures       int
		inconclusive           int
		trusted                bool
	}{
		{password: "right", status: 302, trusted: true},
		{password: "wrong", status: 200, failures: 1},
		{password: "no-cookie", status: 302, failures: 1},
		{password: "deleted-cookie", status: 302, failures: 1},
		{password: "status500", status: 500, inconclusive: 1},
		{password: "crash", status: 502, inconclusive: 1},
		{password: "status403", status: 403},
		{password: "status502", status: 502, inconclusive: 1},
		{password: "status504", status: 504, inconclusive: 1},
		{password: "first-factor", status: 302},
		{password: "right", path: "/../login", status: 302},
		{password: "someone else's session", header: "Cookie: a=b;  session=eve", status: 200, failures: 1},
		{password: "right", header: "Connection: Content-Type", status: 302, trusted: true},
	}
	for _, tt := range tests {
		t.Run(tt.password, func(t *testing.T) {
			f := start(t, formLogin, &app{})
			headers := []string{webtest.FormType}
			if tt.header != "" {
				headers = append(headers, tt.header)
			}
			got := f.proxy.Do("POST /login"+tt.path, webtest.Form("username", "mara", "password", tt.password), headers...)
			if got.Status != tt.status || (got.Cookie(deviceCookie) != "") != tt.trusted {
				t.Errorf("got %d %v", got.Status, got.Header)
			}
			f.wantCounted(tt.failures)
			f.wantAgainstMara(tt.failures + tt.inconclusive)
		})
	}
}

func TestNothingCountsWhileTheAppIsDown(t *testing.T) {
	f := start(t, formLogin, &app{})
	f.upstream.Close()
	for i := range 10 {
		if got := f.logIn("mara", strconv.Itoa(i)); got.Status != 502 || !strings.Contains(got.Body, "detail") {
			t.Fatalf("got %d %s", got.Status, got.Body)
		}
	}
	if got := f.logIn("mara", "right", "Accept: text/html"); got.Status != 502 || !strings.Contains(got.Body, "<p>The app is not answering.") {
		t.Errorf("a browser got %d %s", got.Status, got.Body)
	}
	f.wantCounted(0)
	f.wantAgainstMara(0)
}

func TestNoAnswerCountsAgainstTheName(t *testing.T) {
	t.Parallel() // it takes the shortest reservation, five seconds
	f := start(t, "guards: {login: {rules: {user_ip: {window: 1s}}}}\n"+formLogin, &app{gate: make(chan struct{})})
	if got := f.logIn("mara", "right").Status; got != 504 {
		t.Errorf("got %d, want 504", got)
	}
	f.wantCounted(0)
	f.wantAgainstMara(1)
}

func TestRefusalsRevealNothing(t *testing.T) {
	a := &app{}
	f := start(t, behindProxy+formLogin, a)
	f.logIn("mara", "right")
	answers := func(user string, bot int) (all []webtest.Response) {
		for _, password := range []string{"1", "2", "3", "4", "5", "6", "right"} {
			r := f.logIn(user, password, fromBot(bot), "Accept: text/html")
			r.Header.Del("Date")
			all = append(all, r)
		}
		return all
	}
	existing, invented := answers("mara", 1), answers("nobody", 2)
	if diff := cmp.Diff(existing, invented) + cmp.Diff(existing[5], existing[6]); diff != "" {
		t.Error(diff)
	}
	if existing[6].Status != 429 || a.checks.Load() != 11 {
		t.Errorf("the right password got %d, and the app made %d checks", existing[6].Status, a.checks.Load())
	}
}

func TestAmbiguousLoginsAreNotForwarded(t *testing.T) {
	requests := []struct {
		line, body, header string
		status             int
	}{
		{"POST /login", "username=decoy&username=mara&password=hunter2", webtest.FormType, 400},
		{"POST /login", `{"username":"mara","password":"hunter2"}`, "Content-Type: application/json", 415},
		{"POST /login", "username=mara&password=hunter2", webtest.FormType + "; charset=utf-7", 415},
		{"POST /login", "username=mara&password=hunter2" + strings.Repeat("x", 70_000), webtest.FormType, 413},
		{"GET /login?username=mara&password=hunter2", "", "Accept: */*", 400},
		{"PUT /login", "_method=POST", webtest.FormType, 400},
	}
	a := &app{}
	f := start(t, formLogin, a)
	for _, r := range requests {
		if got := f.proxy.Do(r.line, r.body, r.header); got.Status != r.status || !strings.HasPrefix(got.Body, `{"detail":"`) {
			t.Errorf("%s %.40s: got %d %s", r.line, r.body, got.Status, got.Body)
		}
	}
	if got := f.proxy.Do("GET /login", "").Status; got != 200 || a.checks.Load() != 1 || strings.Contains(f.log.String(), "hunter2") {
		t.Errorf("a plain GET got %d, and the app saw %d requests; the log is:\n%s", got, a.checks.Load(), &f.log)
	}

	// A dry run forwards them whole.
	dry := start(t, "dry_run: true\n"+formLogin, echo)
	for _, r := range requests {
		if got := dry.proxy.Do(r.line, r.body, r.header); got.Body != r.body {
			t.Errorf("dry run of %s %.40s: got %d %.40s", r.line, r.body, got.Status, got.Body)
		}
	}
	dry.wantCounted(0)
}

func TestOddNamesAreCountedAndLoggedAsText(t *testing.T) {
	f := start(t, behindProxy+formLogin+"    names: (?s).*", &app{})
	for i, name := range []string{"a\x00b", "\xff\xfe", "c\nlevel=ERROR", strings.Repeat("d.", 500)} {
		got := webtest.Statuses(6, func(n int) webtest.Response { return f.logIn(name, "hunter"+strconv.Itoa(n), fromBot(i)) })
		if want := map[int]int{200: 5, 429: 1}; !maps.Equal(got, want) {
			t.Errorf("%.20q: got %v", name, got)
		}
	}
	if got := f.logIn(strings.Repeat("\ufdfa", 342), "hunter2").Status; got != http.StatusBadRequest {
		t.Errorf("a name of over 1 KiB got %d", got)
	}
	log := f.log.String()
	if strings.Contains(log, "\nlevel=ERROR") || strings.Contains(log, "\x00") || strings.Contains(log, "hunter") {
		t.Errorf("the log is:\n%s", log)
	}
	if list := webtest.Decode[listing](t, f.api.Do("GET "+listPath, "", asAdmin)); list.LockedEntries != 4 {
		t.Errorf("%d entries are locked, want 4", list.LockedEntries)
	}
}

func TestSamePasswordWithNewCodesIsNoRepeat(t *testing.T) {
	f := start(t, `logins: [{match: POST /login, user: json:name, secret: [json:password, json:otp.code],
  success: {body: '"ok":true', header: {Content-Type: application/*}}}]`,
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"ok":%t}`, r.URL.RawQuery == "right" && r.Header.Get("Accept-Encoding") == "")
		}))
	try := func(query, user string, code int) webtest.Response {
		body := fmt.Sprintf(`{"name":%q,"password":"right","otp":{"code":%d}}`, user, code)
		return f.proxy.Do("POST /login?"+query, body, "Content-Type: application/json", "Accept-Encoding: gzip")
	}
	if got := try("right", "odo", 1); got.Body != `{"ok":true}` || got.Cookie(deviceCookie) == "" {
		t.Errorf("a success got %v %s", got.Header, got.Body)
	}
	got := webtest.Statuses(6, func(code int) webtest.Response { return try("", "mara", code) })
	if want := map[int]int{200: 5, 429: 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBasicRoutes(t *testing.T) {
	f := start(t, `logins:
  - {match: "* /", user: basic, success: {status: 204}}
  - {match: POST /login, user: form:username, secret: form:password, success: {status: 302}}`,
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	for range 10 {
		f.proxy.Do("GET /repo.git/info/refs", "")
		f.proxy.Do("GET /api", "", "Authorization: Bearer basic_abc")
	}
	f.wantCounted(0)
	f.logIn("mara", "on the form", "Authorization: Basic ZGVjb3k6eA==")
	for _, credentials := range []string{"bWFyYTox", "bWFyYToy", "bWFyYToz", "bWFyYTo0"} {
		f.proxy.Do("GET /api", "", "Authorization: Basic "+credentials)
	}
	got := f.proxy.Do("GET /repo.git/info/refs", "", "Authorization: Basic bWFyYTo1", "User-Agent: git/2.39")
	if got.Status != 429 || !strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain") {
		t.Errorf("git got %d %v", got.Status, got.Header)
	}
}

func TestBasicInDisguiseIsRejectedOnEveryPath(t *testing.T) {
	const login, disguised = `logins: [{match: GET /api, user: basic, success: {status: 204}}]`, "Authorization: \u00a0Basic bWFyYTp4"
	for settings, want := range map[string]int{login: 400, login + "\ndry_run: true": 200, formLogin: 200} {
		if got := start(t, settings, &app{}).proxy.Do("GET /elsewhere", "", disguised).Status; got != want {
			t.Errorf("with %q: got %d, want %d", settings, got, want)
		}
	}
}

func TestClaimedLoopbackIsLimitedWithAWarning(t *testing.T) {
	f := start(t, "guards: {login: {preset: gateway}}\n"+formLogin, &app{})
	local := webtest.Statuses(11, func(int) webtest.Response { return f.logIn("", "x") })
	claimed := webtest.Statuses(11, func(int) webtest.Response { return f.logIn("", "x", "X-Forwarded-For: 127.0.0.1") })
	if local[429] != 0 || claimed[429] != 1 || strings.Count(f.log.String(), "trusted_proxies") != 1 {
		t.Errorf("local: %v, claimed: %v, log:\n%s", local, claimed, &f.log)
	}
}

func TestAnExactRouteBeatsAnotherOnesSpelling(t *testing.T) {
	f := start(t, formLogin+"  - {match: POST /login.json, user: json:username, success: {status: 302}}", &app{})
	if got := f.proxy.Do("POST /login.json", `{"username":"mara"}`, "Content-Type: application/json").Status; got != 200 {
		t.Errorf("got %d", got)
	}
	f.wantCounted(1)
}

func TestADryRunForwardsWhatNoRuleCanCount(t *testing.T) {
	for dryRun, want := range map[string]int{"false": 400, "true": 200} {
		f := start(t, "guards: {login: {preset: code, rules: {ip: off}, dry_run: "+dryRun+"}}\n"+formLogin, &app{})
		if got := f.logIn("", "x").Status; got != want {
			t.Errorf("with dry_run %s: got %d, want %d", dryRun, got, want)
		}
	}
}
