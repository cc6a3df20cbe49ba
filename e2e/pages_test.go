//go:build unix

package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

var solves = flag.Int("solves", 1, "how many proofs of work TestTheProofOfWork times")

// The small app has three login pages. All post to /session, which takes nothing but POST.
const (
	smallAppLogin = `logins:
  - match: POST /session
    user: [form:user, json:user]
    secret: [form:password, json:password]
    success: {status: 201}
`
	smallForm = `<!doctype html><form method="post" action="/session">The form
		<input type="hidden" name="user" value="mara"><input name="password"><button>Sign in</button></form><output></output>`
	byFetch = `<script>document.forms[0].onsubmit = async e => {
		e.preventDefault();
		const body = JSON.stringify(Object.fromEntries(new FormData(e.target)));
		const answer = await fetch("/session", {method: "POST", body, headers: {"Content-Type": "application/json"}});
		document.querySelector("output").textContent = answer.ok ? "Welcome" : (await answer.json()).detail;
	}</script>`
	byXHR = `<script>document.forms[0].onsubmit = e => {
		e.preventDefault();
		const xhr = new XMLHttpRequest();
		xhr.open("POST", "/session");
		xhr.setRequestHeader("Accept", "text/html");
		xhr.onload = () => document.querySelector("output").textContent = xhr.status == 201 ? "Welcome" : "Failed";
		xhr.send(new URLSearchParams(new FormData(e.target)));
	}</script>`
)

func guardSmallApp(t *testing.T, settings string) door {
	mux := http.NewServeMux()
	for path, page := range map[string]string{"/{$}": "Home", "/form": smallForm, "/fetch": smallForm + byFetch, "/xhr": smallForm + byXHR} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	}
	mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		login := struct{ Password string }{r.FormValue("password")}
		if login.Password == "" {
			check(t, json.NewDecoder(r.Body).Decode(&login))
		}
		if login.Password != "right" {
			fmt.Fprint(w, smallForm)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "Welcome")
	})
	app := httptest.NewServer(mux)
	t.Cleanup(app.Close)
	c, p := guarded(t, app.URL, "--config", write(t, t.TempDir(), "slowdoor.yaml", smallAppLogin+settings))
	return door{c, p}
}

// lockOut spends a name's ceiling through the API.
func (d door) lockOut(user string) {
	for i := range 10 {
		d.admin("POST /api/v0/record", fmt.Sprintf(`{"user":%q,"ip":"198.18.%d.1"}`, user, i))
	}
}

func (d door) overPlainHTTP() string { return strings.Replace(d.Base, "127.0.0.1", plainHost, 1) }

// behindFront puts a proxy before slowdoor that may change or delay its answers.
func (d door) behindFront(t *testing.T, change func(*http.Response)) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(d.Base)))
	proxy.ModifyResponse = func(r *http.Response) error {
		change(r)
		return nil
	}
	return webtest.ServeFront(t, proxy)
}

// behindFrontAt puts a proxy before slowdoor whose clients all seem to have one address.
func (d door) behindFrontAt(t *testing.T, ip string) string {
	return webtest.ServeFront(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(d.Base)))
		r.Out.Host = r.In.Host
		r.Out.Header.Set("X-Forwarded-For", ip)
	}})
}

func (b browser) withoutScripts() browser {
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	return b
}

func (b browser) dropCookies() {
	must(chromedp.Call(b.ctx, network.ClearBrowserCookies, struct{}{}))
}

// reopened returns a new browser that has only this one's device cookie.
func (b browser) reopened() browser {
	next := startBrowser(b.t)
	check(b.t, chromedp.Do(next.ctx))
	for _, c := range must(chromedp.Call(b.ctx, storage.GetCookies, storage.GetCookiesParams{})).Cookies {
		if c.Name == deviceCookie {
			must(chromedp.Call(next.ctx, network.SetCookie, network.SetCookieParams{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path}))
		}
	}
	return next
}

// Gitea tells the browser to send no referrer.
func testTheWayBackOnGitea(t *testing.T, g *gitea) {
	d := g.guarded(t, "--config", write(t, t.TempDir(), "slowdoor.yaml", noChallenge))
	d.spendCeiling("mara")
	b := startBrowser(t).withoutScripts()
	b.logInToGitea(d.Base)
	b.see(`too many failed logins[\s\S]*try again in \d+ (second|minute)`)
	b.portraits("refusal")
	b.follow("Back to the login")
	b.see("Forgot password")
	if n := d.logged("msg=login_refused guard=login user=mara ip=127.0.0.1"); n > 1 {
		t.Errorf("the password was sent %d times", n)
	}
}

func testGitIsToldTheWayIn(t *testing.T, g *gitea) {
	g.newRepository(t, "told")
	d := g.guarded(t, "--config", write(t, t.TempDir(), "slowdoor.yaml", "challenge: {provider: pow, difficulty: 8}\nguards: {login: {rules: {user: {wait: 20m}}}}"))
	d.spendCeiling("mara")
	list := func() ([]byte, error) {
		return git(t.TempDir(), "ls-remote", remote(d.Base, "mara:"+giteaPassword, "told")).CombinedOutput()
	}
	if out, err := list(); err == nil || !strings.Contains(string(out), "remote: Too many requests. Sign in once in a browser from the same network") {
		t.Fatalf("git says %s, %v", out, err)
	}
	b := startBrowser(t)
	b.logInToGitea(d.Base)
	b.see("Pull Requests")
	if out, err := list(); err != nil {
		t.Errorf("after that, git says %s", out)
	}
}

const noChallenge = "challenge: off\n"

func TestPagesInABrowser(t *testing.T) {
	b := startBrowser(t)
	run := func(name string, test func(*testing.T, browser)) {
		t.Run(name, func(t *testing.T) {
			b.dropCookies()
			test(t, browser{t, b.ctx})
		})
	}

	run("a form that posts elsewhere", func(t *testing.T, b browser) {
		d := guardSmallApp(t, noChallenge)
		d.lockOut("mara")
		b.open(d.Base + "/form")
		b.signIn("right")
		b.follow("Back to the login")
		b.see("The form")

		// After a wrong password the form is at /session, where a GET would get 405.
		for page, link := range map[string]string{"": "Go to the site", "    page: /form\n": "Back to the login"} {
			d := guardSmallApp(t, page+noChallenge)
			b.open(d.Base + "/form")
			b.signIn("wrong")
			d.lockOut("mara")
			b.signIn("right")
			b.seeNo("session")
			b.follow(link)
			b.see("Home|The form")
		}
	})

	run("the wait ends", func(t *testing.T, b browser) {
		d := guardSmallApp(t, "limits: [{match: GET /form, rate: 1/hour}]")
		d.Do("GET /form", "")
		b.open(d.Base + "/form")
		b.see("Please try again in 60 minutes")
		b.script("Date.now = () => Infinity")
		b.see("You can try again now")
	})

	run("a double click", func(t *testing.T, b browser) {
		d := guardSmallApp(t, noChallenge)
		d.lockOut("mara")
		var presses atomic.Int64
		front := d.behindFront(t, func(r *http.Response) {
			if r.Request.URL.Path == "/.slowdoor/unlock" && r.Request.Method == http.MethodPost && presses.Add(1) == 1 {
				<-r.Request.Context().Done() // the second click has the browser give this answer up
			}
		})
		token := webtest.Decode[struct{ Token string }](t, d.admin("POST /api/v0/unlock-links", `{"user":"mara"}`)).Token
		link := front + "/.slowdoor/unlock?token=" + token
		b.open(link)
		b.script("const button = document.querySelector('button'); setTimeout(() => button.click()); setInterval(() => button.click(), 500)")
		b.see("This browser is known")
		b.open(front + "/form")
		b.signIn("right")
		b.see("Welcome")
		b.open(link)
		if b.see("This link does not work"); presses.Load() < 2 {
			t.Errorf("the button was pressed %d times", presses.Load())
		}
	})

	const challenged = "challenge: {provider: pow, difficulty: 10}\nguards: {login: {rules: {user: {wait: 20m}}}}"
	for page, told := range map[string]string{"/fetch": "Reload this page", "/xhr": "Failed"} {
		for _, plain := range []bool{false, true} {
			run(fmt.Sprint("a login by script at ", page, " with plain HTTP ", plain), func(t *testing.T, b browser) {
				d := guardSmallApp(t, challenged)
				d.lockOut("mara")
				if plain {
					d.Base = d.overPlainHTTP()
				}
				logIn := func() {
					b.fill("[name=password]", "right")
					b.script("document.querySelector('button').click()")
				}
				b.open(d.Base + page + "#kept")
				logIn()
				b.see(told)
				b.script("window.leaving = true; location.reload()")
				b.await("!window.leaving && document.querySelector('output') && location.hash == '#kept'")
				logIn()
				b.see("Welcome")
				d.server.Await("login_succeeded .* lane=challenged")
			})
		}
	}

	run("a front proxy that forbids workers", func(t *testing.T, b browser) {
		d := guardSmallApp(t, challenged)
		d.lockOut("mara")
		b.open(d.behindFront(t, func(r *http.Response) { r.Header.Add("Content-Security-Policy", "default-src 'self' 'unsafe-inline'") }) + "/form")
		b.signIn("right")
		b.see("Welcome")
	})
}

// TestTheProofOfWork solves it at the default difficulty, over plain HTTP, with the page's own
// thread unable to help.
func TestTheProofOfWork(t *testing.T) {
	d := guardSmallApp(t, "challenge: {provider: pow}\nguards: {login: {rules: {user: {wait: 20m}}}}")
	var shown, solved atomic.Int64
	front := d.behindFront(t, func(r *http.Response) {
		switch r.StatusCode {
		case http.StatusTooManyRequests:
			shown.Store(time.Now().UnixMilli())
		case http.StatusCreated:
			solved.Store(time.Now().UnixMilli())
		}
	})
	b := startBrowser(t)
	must(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "Math.clz32 = null"}))
	var times []int64
	for i := range *solves {
		user := fmt.Sprint("user", i)
		d.lockOut(user)
		b.open(strings.Replace(front, "127.0.0.1", plainHost, 1) + "/form")
		b.await("!isSecureContext")
		b.fill("[name=user]", user)
		b.signIn("right")
		b.see("Welcome")
		d.server.Await("login_succeeded .*user=" + user + " .*lane=challenged")
		times = append(times, solved.Load()-shown.Load())
	}
	slices.Sort(times)
	t.Logf("from the challenge's page to the app's answer: median %d ms, of %v", times[len(times)/2], times)
}

func TestAskingForALink(t *testing.T) {
	mail, dir := startMailbox(t), t.TempDir()
	users := write(t, dir, "users.csv", "mara,mara@example.com\n")
	d := guardSmallApp(t, fmt.Sprintf(`    page: /form
challenge: {provider: pow}
public_url: http://app.example
guards: {login: {rules: {user: {wait: 20m}}}}
notices: {mail: {server: %q, from: slowdoor@example.org, users_file: %s}}`, mail.url, users))
	d.lockOut("mara")
	mail.await("mara@example.com", 1) // of the lock

	b := startBrowser(t).withoutScripts()
	must(chromedp.Call(b.ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{"Accept-Language": "de"}}))
	b.open(d.Base + "/form")
	b.signIn("right")
	b.see("Dieser Schritt braucht JavaScript")
	b.portraits("challenge")
	b.press("Link zusenden")
	b.see("Sehen Sie in Ihr Postfach")

	sent := mail.await("mara@example.com", 2)[0]
	if sent.Subject != "Ihr Link zur Anmeldung bei app.example" || !strings.Contains(sent.Text, "12 Stunden") {
		t.Fatalf("the mail is %+v", sent)
	}
	b.open(d.Base + regexp.MustCompile(`http://app\.example(\S+)`).FindStringSubmatch(sent.Text)[1])
	b.press("Bestätigen")
	b.follow("Zurück zur Anmeldung")
	b.signIn("right")
	b.see("Welcome")
	d.server.Await("login_succeeded .* lane=device")
}
