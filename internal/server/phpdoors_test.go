package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const callSettings = `logins:
  - {match: "POST /{dirs...}/rpc.php", when: {"xmlrpc:method": ^upload$}, user: "xmlrpc:2", secret: "xmlrpc:3", success: {status: 302}}
closed:
  - {match: "POST /{dirs...}/rpc.php", when: {"xmlrpc:method": {not: ["(?i)^upload$", ^ping$]}}}
`

func TestALargeCallIsJudgedByItsStartAndCannotChangeLater(t *testing.T) {
	a := &reader{}
	f := start(t, callSettings, a)
	file := "<base64>" + strings.Repeat("AAAA", 25_000) + "</base64>"
	upload := call("upload", "1", "mara", "wrong", file, "&lt;methodName&gt; :params ")
	ending := func(body, tags string) string { return strings.Replace(body, "</methodCall>", tags+"</methodCall>", 1) }
	for i, c := range []struct {
		body   string
		status int
	}{
		{upload, 200},
		{call("ping", "1", file), 200},
		{call("PING", "1"), 403},
		{call("other", "1", file), 403},
		{call("system.multicall", "1", file), 403},
		{call("upload", file, "mara", "guess"), 403},
		{call("upload", "1", "mara", file), 413},
		{call("upload", "1", "<![CDATA[</param>"+file+"]]>", "guess"), 403},
		{ending(call("ping", "1", "mara", "guess", file), "<methodName>upload</methodName>"), 413},
		{ending(call("ping", "1", "mara", "guess", file), "<x:METHODNAME\n>upload</x:METHODNAME>"), 413},
		{ending(call("ping", "1", file), "<params></params>"), 413},
	} {
		got := f.proxy.Do("POST /blog/rpc.php", c.body, "Content-Type: text/xml")
		if whole := a.whole.Swap(0) == 1; got.Status != c.status || whole != (c.status == 200) {
			t.Errorf("call %d: got %d %s, and the app read all of it: %t", i, got.Status, got.Body, whole)
		}
	}
	f.wantAgainstMara(1)
}

func TestALargeCallThatOutlastsItsReservationIsCountedAndGoesOn(t *testing.T) {
	t.Parallel() // it takes the shortest reservation, five seconds
	a := &app{gate: make(chan struct{})}
	f := start(t, "guards: {login: {rules: {user_ip: {window: 1s}}}}\n"+callSettings, a)
	status := make(chan int, 1)
	go func() {
		status <- f.proxy.Do("POST /rpc.php", call("upload", "1", "mara", "x", strings.Repeat("A", 100_000)), "Content-Type: text/xml").Status
	}()
	webtest.Eventually(t, "the call to be counted", func() bool { return f.againstMara() == 1 })
	close(a.gate)
	if got := <-status; got != 200 {
		t.Errorf("got %d, want the app's answer", got)
	}
}

func TestASignedCookieReachesTheAppOnlyAsItWasSet(t *testing.T) {
	const settings = "sign_cookies: [auth*]\n"
	f := start(t, settings, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"auth1=eve|secret ; Path=/", "theme=dark"}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	}))
	first := f.proxy.Do("GET /", "")
	signed := first.Cookie("auth1")
	if lines := first.Header["Set-Cookie"]; lines[0] != signed+"; Path=/" || lines[1] != "theme=dark" {
		t.Errorf("the client gets %q", lines)
	}
	want := func(sent, received string) {
		t.Helper()
		if got := f.proxy.Do("GET /", "", "Cookie: "+sent).Body; got != received {
			t.Errorf("of %q the app gets %q, want %q", sent, got, received)
		}
	}
	want("a=b; "+signed, "a=b; auth1=eve|secret")
	for _, forged := range []string{
		"auth1=eve|secret", "%61uth1=mara|secret", "x=y, auth1=mara|secret", "auth1=mara~", signed + "A",
		strings.Replace(signed, "eve", "mara", 1), strings.Replace(signed, "auth1", "auth2", 1),
	} {
		want(forged+"; a=b", "a=b")
	}

	f.reload(settings + "dry_run: true")
	want(signed+"; auth2=unsigned", "auth1=eve|secret; auth2=unsigned")
	if got := f.proxy.Do("GET /", "").Cookie("auth1"); strings.Contains(got, "~") {
		t.Errorf("a dry run sets %q", got)
	}
}
