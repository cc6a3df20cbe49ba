package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/internal/web"
)

// These tests hold that a request reaches a door uncounted only if the app cannot
// read a password from it, and that what cannot be told is counted.

const onlyWithPassword = `logins:
  - match: POST /
    when: {"form:password": .}
    user: form:username
    secret: form:password
    success: {status: 302}
`

// botnet sends 40 guesses from 40 addresses, one after another.
func botnet(guess func(i int, from string)) {
	for i := range 40 {
		guess(i, fromBot(i))
	}
}

func TestNamesThatAnAppMayRewriteStayWithinACeiling(t *testing.T) {
	withNames := formLogin + "    names: '[\\w.@-]+'\n"
	for _, c := range []struct {
		settings string
		name     func(i int) string
		checked  int64
	}{
		{formLogin, func(i int) string { return fmt.Sprintf("admin<x%d>", i) }, 10},
		{formLogin, func(i int) string { return "mara" + strings.Repeat("_", i) }, 10},
		{formLogin, func(i int) string { return strings.Repeat(" .", i) + "mara_" + strings.Repeat("-", i) + "k" }, 10},
		{formLogin, func(i int) string { return fmt.Sprintf("o'néil+%d@example.org", i) }, 40}, // these are 40 people
		{withNames, func(i int) string { return fmt.Sprintf("admin<x%d>", i) }, 0},
		{withNames, func(int) string { return "admin\n" }, 0},
		{formLogin + "    names: 'mara|#\\d+'\n", func(i int) string { return fmt.Sprint("#", i) }, 40},
		{formLogin + "guards: {login: {names_per_account: 2}}", func(i int) string { return []string{"mara", "mara@example.org"}[i%2] }, 10},
	} {
		a := &app{}
		f := start(t, behindProxy+c.settings, a)
		botnet(func(i int, from string) { f.logIn(c.name(i), strconv.Itoa(i), from) })
		if got := a.checks.Load(); got != c.checked {
			t.Errorf("of names like %q, the app checked %d, want %d", c.name(2), got, c.checked)
		}
	}
}

func TestOtherSpellingsOfAFieldAreNeverUnguarded(t *testing.T) {
	a := &app{}
	f := start(t, onlyWithPassword, a)
	for _, field := range []string{"password.x", "password[x]", "password[]", "password(x)", "password:string", "model.password", "+Password", "[password]"} {
		for _, r := range []struct{ target, body, contentType string }{
			{"/", "username=mara&" + field + "=guess", webtest.FormType},
			{"/", "username=mara&password=&" + field + "=guess", webtest.FormType},
			{"/?" + url.QueryEscape(strings.TrimPrefix(field, "+")) + "=guess", "username=mara", webtest.FormType},
			{"/", `{"username":"mara","` + strings.TrimPrefix(field, "+") + `":"guess"}`, "Content-Type: application/json"},
		} {
			if got := f.proxy.Do("POST "+r.target, r.body, r.contentType).Status; got/100 != 4 || a.checks.Load() != 0 {
				t.Fatalf("%+v: got %d, and the app saw %d", r, got, a.checks.Load())
			}
		}
	}
}

func TestVerifyDoesNotFailOpen(t *testing.T) {
	for status, wantServed := range map[int]int64{200: 10, 302: 10, 403: 10, 404: 10, 429: 0, 500: 0} {
		for _, own := range []int{200, 401} {
			var asked, served atomic.Int64
			f := start(t, behindProxy+verified, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/me" {
					asked.Add(1)
					w.WriteHeader(status)
					return
				}
				served.Add(1)
				w.WriteHeader(own)
			}))
			botnet(func(i int, from string) { f.proxy.Do("GET /private", "", basicAs("mara", strconv.Itoa(i)), from) })
			failures, _ := f.counted()
			if asked.Load() != 10 || served.Load() != wantServed || (failures == 10) != (own == 401 && wantServed > 0) {
				t.Errorf("verify gets %d and the route %d: %d asked, %d served, %d held against addresses", status, own, asked.Load(), served.Load(), failures)
			}
		}
	}
}

func TestAConditionOnTheHost(t *testing.T) {
	f := start(t, formLogin+`    when: {"header:Host": ^blog$}`, &app{})
	for i, host := range []string{"blog", "BLOG.:8080", "wiki"} {
		f.logIn("mara", strconv.Itoa(i), "Host: "+host)
	}
	f.wantCounted(2)
}

// A reader is an app that reads whole bodies, and keeps the end of the last.
type reader struct {
	tail  atomic.Pointer[string]
	whole atomic.Int64
}

func (a *reader) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	a.tail.Store(new(string(body[max(0, len(body)-200):])))
	if err == nil {
		a.whole.Add(1)
	}
}

const partsType = "Content-Type: multipart/form-data; boundary=Boundary7MA4YW"

// parts takes each part's disposition, and its value.
func parts(pairs ...string) string {
	var body strings.Builder
	for part := range slices.Chunk(pairs, 2) {
		fmt.Fprintf(&body, "--Boundary7MA4YW\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n", part[0], part[1])
	}
	return body.String() + "--Boundary7MA4YW--\r\n"
}

func TestOneScriptTakesLargeBodiesButNoLoginHiddenInThem(t *testing.T) {
	a := &reader{}
	f := start(t, onlyWithPassword, a)
	text, file := strings.Repeat("word+", 20_000), strings.Repeat("\x00&password=x;\r\n--", 130_000)
	const json, binary = "Content-Type: application/json", "Content-Type: application/octet-stream"
	for i, r := range [][2]string{
		{"message=" + text + "&user=mara", webtest.FormType},
		{parts(`name="f"; filename="50% off; a=b.png"`+"\r\nContent-Type: image/png", file, `name="note"`, `name="password"`), partsType},
		{parts(`name="f"; filename="a;b.txt"`, "small"), partsType},
		{`{"text":"` + text + `\"password\":","smtp":{"password":"x"}}`, json},
		{`{"small":true}`, json},
		{file, binary},
		{`{\rtf1 ` + text, binary},
		{"a=%zz;b&_method=put", webtest.FormType},
		{"", "Accept: */*"},
	} {
		for _, method := range []string{"POST", "PUT"} {
			if method == "PUT" && strings.Contains(r[0], "_method") {
				continue
			}
			if got := f.proxy.Do(method+" /", r[0], r[1]); got.Status != 200 || a.whole.Swap(0) != 1 {
				t.Errorf("%s of body %d: got %d %s", method, i, got.Status, got.Body)
			}
		}
	}

	for i, r := range [][2]string{
		{"message=" + text + "&username=mara&password=guess", webtest.FormType},
		{"password=guess&username=mara&message=" + text, webtest.FormType},
		{"message=" + text + ";" + strings.Repeat("+", 5000) + "p%41ssword[0]=guess", webtest.FormType},
		{parts(`name="f"; filename="a"`, file, `name="password"`, "guess"), partsType},
		{parts(`name="f"; filename="a"`, file, `name="a"; name*=utf-8''password`, "guess"), partsType},
		{parts(`name="f"; filename="a"`, file, `name="password"`+"\n", "guess"), partsType},
		{parts(`name="f"; filename="a"`, file) + parts(`name="password"`, "guess"), partsType},
		{`{"text":"` + text + `","p\u0061ssword" :"guess"}`, json},
		{`{"text":"` + text + `",password:"guess"}`, json},
	} {
		a.tail.Store(new(""))
		got := f.proxy.Do("POST /", r[0], r[1])
		if got.Status != 413 || a.whole.Load() != 0 || strings.Contains(*a.tail.Load(), "guess") {
			t.Errorf("hidden login %d: got %d, and the app read ...%q", i, got.Status, *a.tail.Load())
		}
	}
	f.wantCounted(0)
}

type letters struct{}

func (letters) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'a'
	}
	return len(p), nil
}

func TestAWatchedUploadIsNotHeldInMemory(t *testing.T) {
	const size = 20 << 20
	var received atomic.Int64
	f := start(t, onlyWithPassword, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body) // the count tells of an error
		received.Store(n)
	}))
	head, tail, _ := strings.Cut(parts(`name="f"; filename="a"`, "@"), "@")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	resp, err := http.Post(f.proxy.Base, strings.TrimPrefix(partsType, "Content-Type: "),
		io.MultiReader(strings.NewReader(head), io.LimitReader(letters{}, size), strings.NewReader(tail)))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; received.Load() < size || allocated > size/4 {
		t.Errorf("the app got %d bytes, and %d were allocated", received.Load(), allocated)
	}
}

func call(method string, params ...string) string {
	return `<?xml version="1.0"?><methodCall><methodName>` + method + `</methodName><params><param><value>` +
		strings.Join(params, `</value></param><param><value>`) + `</value></param></params></methodCall>`
}

func TestEveryKindOfSourceCountsAgainstTheName(t *testing.T) {
	f := start(t, `logins:
  - {match: "* /wiki", when: {"form:p": .}, user: "form:u", secret: "form:p", success: {status: 302}}
  - {match: "* /wiki", when: {"query:p": .}, user: "query:u", secret: "query:p", success: {status: 302}}
  - {match: "* /wiki", when: {"form:p2": .}, user: "form:u2", secret: "form:p2", success: {status: 302}}
  - {match: POST /rpc, when: {"xmlrpc:method": ^first$}, user: "xmlrpc:1", secret: "xmlrpc:2", success: {status: 302}}
  - {match: POST /rpc, user: "xmlrpc:2", secret: "xmlrpc:3", success: {status: 302}}
  - {match: POST /one, user: "fixed:mara", secret: "form:p", success: {status: 302}}
  - {match: POST /both, user: ["form:u", "json:name"], secret: ["form:p", "json:p"], success: {status: 302}}
guards: {login: {rules: {user_ip: off, suspect: off, user: {free: 100}}}}`, &app{})
	const form, xml, json = webtest.FormType, "Content-Type: text/xml", "Content-Type: application/json"
	for _, r := range []struct {
		line, body, contentType string
		status, counted         int
	}{
		{"POST /wiki", "u=mara&p=1", form, 200, 1},
		{"GET /wiki?u=mara&p=2", "", form, 200, 1},
		{"GET /wiki?id=start;x", "", form, 200, 0},
		{"POST /wiki?u=mara", "p=3", form, 400, 0},
		{"POST /wiki?u=decoy&p=4", "u=mara", form, 400, 0},
		{"POST /wiki?u=decoy&p=4", "u=mara&p=5", form, 400, 0},
		{"POST /wiki", "u=decoy&p=6&u2=mara&p2=7", form, 400, 0},
		{"POST /rpc", call("first", "mara", "<string>8</string>"), xml, 200, 1},
		{"POST /rpc", call("other", "<int>1</int>", "m&#97;ra", "9", "<struct></struct>"), form, 200, 1},
		{"POST /rpc", call("system.multicall", "1", "decoy", "x"), xml, 400, 0},
		{"PUT /rpc", call("first", "mara", "10"), xml, 400, 0},
		{"GET /rpc?rsd", "", xml, 200, 0},
		{"POST /one", "p=11", form, 200, 1},
		{"POST /both", "u=mara&p=12", form, 200, 1},
		{"POST /both", `{"name":"mara","p":"13"}`, json, 200, 1},
		{"POST /both", `{"name":"decoy","u":"mara","p":"14"}`, json, 415, 0},
	} {
		before := f.againstMara()
		if got := f.proxy.Do(r.line, r.body, r.contentType); got.Status != r.status || f.againstMara()-before != r.counted {
			t.Errorf("%+v: got %d %s, and %d counted", r, got.Status, got.Body, f.againstMara()-before)
		}
	}
}

func TestClosedRoutes(t *testing.T) {
	const settings = `closed:
  - POST /graphql
  - {name: old, match: "* /api", when: {"form:action": ^login$}, message: The old login cannot be counted.}
`
	a := &reader{}
	f := start(t, settings, a)
	for _, r := range []struct {
		line, body string
		status     int
	}{
		{"POST //GraphQL/", "", 403}, {"GET /graphql?_method=POST", "", 403}, {"GET /graphql", "", 200},
		{"POST /api", "action=login", 403}, {"POST /api", "action=edit&action=login", 403}, {"POST /api?action=login", "", 403},
		{"POST /api", "a=" + strings.Repeat("a", 100_000) + "&action=login", 403},
		{"POST /api", "action=edit", 200}, {"GET /api", "", 200},
	} {
		if got := f.proxy.Do(r.line, r.body, webtest.FormType); got.Status != r.status || (a.whole.Swap(0) == 1) != (r.status == 200) {
			t.Errorf("%s %.30s: got %d %s", r.line, r.body, got.Status, got.Body)
		}
	}
	f.want(f.proxy.Do("POST /api", "action=login", webtest.FormType), 403,
		`{"detail":"The old login cannot be counted. To open it, add open: [old] to slowdoor's settings."}`)
	for _, more := range []string{"open: [old]", "dry_run: true"} {
		if f.reload(settings + more); f.proxy.Do("POST /api", "action=login", webtest.FormType).Status != 200 {
			t.Errorf("with %s, the route is still closed", more)
		}
	}
}

func TestOtherHeadersForBasicAreRemoved(t *testing.T) {
	f := start(t, `logins: [{match: GET /api, user: basic, success: {status: 204}}]`, echo)
	for header, arrives := range map[string]bool{
		"XAuthorization: Basic bWFyYTp4": false, "X-Authorization: \u00a0basic bWFyYTp4": false, "Http_Authorization: BasicbWFyYTp4": false,
		"Php-Auth-User: mara k": false, "Php-Auth-Pw: x": false,
		"X-Authorization: Bearer abc": true, `X-Emby-Authorization: MediaBrowser Client="web", Version="1"`: true,
	} {
		name, _, _ := strings.Cut(header, ":")
		if got := f.proxy.Do("GET /page", "", header).Header.Get("Seen-" + name); (got != "") != arrives {
			t.Errorf("%s arrives as %q", header, got)
		}
	}
}

func TestBasicBesideAFormIsCountedToo(t *testing.T) {
	a := &app{}
	f := start(t, behindProxy+formLogin+`  - {match: "* /", user: basic, success: {status: 204}}`, a)
	botnet(func(i int, from string) { f.logIn(fmt.Sprint("decoy", i), "x", basicAs("mara", strconv.Itoa(i)), from) })
	if got := a.checks.Load(); got != 10 {
		t.Errorf("the app saw %d guesses at mara", got)
	}
}

func TestASessionCookieWithOddCharactersIsASuccess(t *testing.T) {
	for _, cookie := range []string{`session={"id":"7f3a"}`, `session=a b\c,é; Path=/`, ` session = "x" `} {
		f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", cookie)
			w.WriteHeader(http.StatusFound)
		}))
		if f.logIn("mara", "right").Cookie(deviceCookie) == "" {
			t.Errorf("%s is no success", cookie)
		}
	}
}

func TestABrokenAppLocksNobodyOut(t *testing.T) {
	var broken atomic.Bool
	a := &app{}
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		a.ServeHTTP(w, r)
	}))
	users := slices.Repeat([]string{"mara"}, 12)
	for i := range 25 {
		users = append(users, fmt.Sprint("colleague", i))
	}
	for _, want := range []int{500, 302} {
		broken.Store(want == 500)
		for _, user := range users {
			if got := f.logIn(user, "right").Status; got != want {
				t.Fatalf("%s gets %d, want %d", user, got, want)
			}
		}
	}

	// But a guess that ends in a 500 is not free.
	broken.Store(true)
	if got := webtest.Statuses(40, func(i int) webtest.Response { return f.logIn("odo", strconv.Itoa(i)) }); got[500] != 10 {
		t.Errorf("40 different guesses got %v", got)
	}
}

func TestASlowAppLetsAWholeOfficeIn(t *testing.T) {
	t.Parallel() // the last of them wait for six seconds
	a := &app{}
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		web.PauseUntil(r.Context(), time.Now().Add(3*time.Second))
		a.ServeHTTP(w, r)
	}))
	if got := webtest.Statuses(60, func(i int) webtest.Response { return f.logIn(fmt.Sprint("user", i), "right") }); got[302] != 60 {
		t.Errorf("got %v", got)
	}
}

func TestALabelOnASCIIIsHarmless(t *testing.T) {
	f := start(t, formLogin, &app{})
	for _, c := range []struct {
		label, user string
		status      int
	}{
		{"ISO-8859-1", "mara", 302}, {"us-ascii", "mara", 302}, {"windows-1252", "mara", 302},
		{"ISO-8859-1", "m%E1ra", 415}, {"utf-7", "mara", 415}, {"utf-16", "mara", 415}, {"ibm037", "mara", 415},
	} {
		if got := f.proxy.Do("POST /login", "password=right&username="+c.user, webtest.FormType+"; charset="+c.label).Status; got != c.status {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestADryRunNamesWhatTheSettingsGetWrong(t *testing.T) {
	f := start(t, "dry_run: true\n"+formLogin, &app{})
	for range 2 {
		f.proxy.Do("POST /api/users/Xk29fhQ7/tokens", `{"auth":{"password":"hunter2"}}`, "Content-Type: application/json")
		f.proxy.Do("GET /feed?pwd=hunter2", "")
		f.proxy.Do("GET /dav", "", basicAs("mara", "hunter2"))
		f.proxy.Do("POST /search", "q=password&passenger=1", webtest.FormType)
		f.proxy.Do("POST /login", "email=mara&action=reset", webtest.FormType)
		f.logIn("mara", "hunter2")
	}
	log := f.log.String()
	for _, want := range []string{
		`route="POST /api/users/{x}/tokens" message="this route carries json:auth.password`, `route="GET /feed" message="this route carries query:pwd`,
		`route="GET /dav" message="this route carries basic`, `route="POST /login" message="the app has accepted a request that will get 400`,
	} {
		if strings.Count(log, want) != 1 {
			t.Errorf("the log should have this once: %s", want)
		}
	}
	if strings.Count(log, "this route carries") != 3 || strings.Contains(log, "hunter2") || strings.Contains(log, "Xk29") {
		t.Errorf("the log is:\n%s", log)
	}
}
