//go:build unix

package e2e_test

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	library "github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// An example is a running app in another language. Its user odo has a second factor.
type example struct {
	wrong, right int // the statuses for a password
	logIn        func(user, password string, headers ...string) webtest.Response
	sendCode     func(afterPassword webtest.Response, code string, headers ...string) webtest.Response
	lastCode     func() string
}

func startDjangoExample(t *testing.T, api string) example {
	c := webtest.Client{T: t, Base: startDjango(t, api)}
	c.Do("GET /example/add-odo", "")
	return example{
		wrong: 200, right: 302,
		logIn: func(user, password string, headers ...string) webtest.Response {
			return postToDjango(c, "/example/login/", webtest.Form("username", user, "password", password), headers...)
		},
		sendCode: func(afterPassword webtest.Response, code string, headers ...string) webtest.Response {
			return postToDjango(c, "/example/login/", webtest.Form("code", code), append(headers, "Cookie: "+afterPassword.Cookie("sessionid"))...)
		},
		lastCode: func() string { return c.Do("GET /example/last-mail", "").Body },
	}
}

func startNodeExample(t *testing.T, api string) example {
	cmd := exec.Command(proctest.Need(t, "node"), "../examples/node/login.mjs")
	cmd.Env = []string{"SLOWDOOR_URL=" + api, "SLOWDOOR_API_TOKEN=" + apiToken, "PORT=0"}
	p := proctest.Launch(t, cmd)
	c, codes := webtest.Client{T: t, Base: "http://127.0.0.1:" + p.Await(`listening on (\d+)\n`)}, 0
	return example{
		wrong: 401, right: 200,
		logIn: func(user, password string, headers ...string) webtest.Response {
			got := c.Do("POST /login", webtest.Form("username", user, "password", password), headers...)
			if got.Status == 202 {
				codes++
			}
			return got
		},
		sendCode: func(afterPassword webtest.Response, code string, headers ...string) webtest.Response {
			return c.Do("POST /code", webtest.Form("ticket", webtest.Decode[struct{ Ticket string }](t, afterPassword).Ticket, "code", code), headers...)
		},
		lastCode: func() string { return p.Await(`(?:the code for odo is (\d+)\n){` + strconv.Itoa(codes) + `}`) },
	}
}

// serveForExample leaves the challenge at its default, which only step_up asks for.
func serveForExample(t *testing.T) (p *proctest.Process, api string) {
	p = slowdoor(t, []string{"SLOWDOOR_TRUSTED_PROXIES=127.0.0.1", "SLOWDOOR_API_TOKEN=" + apiToken},
		"serve", "--config", write(t, t.TempDir(), "slowdoor.yaml", "guards: {otp: {preset: code}}"))
	return p, "http://" + p.Await(`api_listening address=(\S+)`)
}

func (e example) spendCeiling(user string) {
	for i := range 10 {
		e.logIn(user, "guess"+strconv.Itoa(i), from(10+i))
	}
}

func TestExamplesInOtherLanguages(t *testing.T) {
	for name, start := range map[string]func(*testing.T, string) example{"django": startDjangoExample, "node": startNodeExample} {
		t.Run(name, func(t *testing.T) {
			p, api := serveForExample(t)
			e := start(t, api)
			e.testCeiling(t)
			e.testSecondFactor(t, p)
			p.Stop()
			if got := e.logIn("mara", sitePassword, from(1)).Status; got != 503 {
				t.Errorf("without slowdoor, a login gets %d", got)
			}
		})
	}
}

func (e example) testCeiling(t *testing.T) {
	device := e.logIn("mara", sitePassword, from(1)).Cookie(deviceCookie)
	wantLock(t, e.wrong, func(password string) webtest.Response { return e.logIn("mara", password, from(2)) })
	e.spendCeiling("mara")
	if got := e.logIn("mara", sitePassword, from(3), "Cookie: "+device).Status; got != e.right {
		t.Errorf("with the ceiling spent, the known device gets %d", got)
	}

	refused := e.logIn("mara", sitePassword, from(4))
	if refused.Status != 429 || refused.Header.Get("Retry-After") == "" {
		t.Fatalf("a new device gets %d %v", refused.Status, refused.Header)
	}
	pass := must(challenge.Solve(t.Context(), webtest.Decode[struct{ Challenge library.Challenge }](t, refused).Challenge))
	if got := e.logIn("mara", sitePassword, from(4), "X-Slowdoor-Pass: "+pass); got.Status != e.right || got.Cookie(deviceCookie) == "" {
		t.Errorf("with the challenge solved, it gets %d %v", got.Status, got.Header)
	}
}

func (e example) testSecondFactor(t *testing.T, p *proctest.Process) {
	waiting := e.logIn("odo", sitePassword, from(5))
	p.Await(`msg=login_pending guard=login user=(odo)`)
	done := e.sendCode(waiting, e.lastCode(), from(5))
	if waiting.Cookie(deviceCookie) != "" || done.Status != e.right {
		t.Fatalf("the password gets %v, and the code %d %s", waiting.Header, done.Status, done.Body)
	}

	e.spendCeiling("odo")
	known := "Cookie: " + done.Cookie(deviceCookie)
	wantLock(t, 401, func(code string) webtest.Response {
		return e.sendCode(e.logIn("odo", sitePassword, from(6), known), code, from(6))
	})
}

// Node stands in for the browser, with the two things of a page's that the script uses.
func TestTheDjangoExamplesPageSolvesAChallenge(t *testing.T) {
	_, api := serveForExample(t)
	e := startDjangoExample(t, api)
	e.spendCeiling("mara")
	page := e.logIn("mara", sitePassword, from(1), "Accept: text/html")
	script := regexp.MustCompile(`(?s)<script type="module">(.*)</script>`).FindStringSubmatch(page.Body)
	if page.Status != 429 || script == nil {
		t.Fatalf("a browser gets %d %s", page.Status, page.Body)
	}
	const browser = `import {webcrypto as crypto} from "node:crypto"; const document = {}, location = {replace: () => console.log(document.cookie)};`
	cookie, _, _ := strings.Cut(string(must(exec.Command(proctest.Need(t, "node"), "--input-type=module", "--eval", browser+script[1]).Output())), ";")
	if got := e.logIn("mara", sitePassword, from(1), "Cookie: "+cookie); got.Status != e.right {
		t.Errorf("with the cookie %q, it gets %d", cookie, got.Status)
	}
}
