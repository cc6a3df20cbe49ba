//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// forbidMischief fails the test on a request to another origin, a dialog, an
// exception or a breach of the content policy.
func (b browser) forbidMischief(origin string) {
	var mischief webtest.Log
	check(b.t, chromedp.Listen(b.ctx, func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin+"/") || strings.HasSuffix(e.Request.URL, "/x") {
				fmt.Fprintln(&mischief, "a request for", e.Request.URL)
			}
		case *page.EventJavascriptDialogOpening:
			fmt.Fprintln(&mischief, "a dialog:", e.Message)
		case *runtime.EventExceptionThrown:
			fmt.Fprintln(&mischief, "an exception:", e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				fmt.Fprintln(&mischief, e.Entry.Text)
			}
		}
	}))
	b.t.Cleanup(func() {
		if mischief.String() != "" {
			b.t.Error(mischief.String())
		}
	})
}

func (b browser) follow(label string) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.Search(`(//a[.="`+label+`"])[1]`)))
	check(b.t, err)
}

// enter types in a field and sends its form, by keyboard.
func (b browser) enter(field, text string) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.SendKeys(chromedp.CSS("input[name="+field+"]"), text+kb.Enter))
	check(b.t, err)
}

func (b browser) seeNo(text string) {
	b.t.Helper()
	if html := must(chromedp.Run(b.ctx, chromedp.OuterHTML(chromedp.CSS("html")))); strings.Contains(html, text) {
		b.t.Errorf("the page has %s:\n%s", text, html)
	}
}

// useScheme makes the browser prefer "light" or "dark".
func (b browser) useScheme(scheme string) {
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

// portraits takes the page's picture in the light, and in the dark on a phone, where it has to fit.
func (b browser) portraits(name string) {
	b.t.Helper()
	b.screenshot(name)
	b.useScheme("dark")
	check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 1400)))
	b.screenshot(name + "-phone")
	if width := must(chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth"))); width > 360 {
		b.t.Errorf("on a phone, the page %s is %d wide", name, width)
	}
	b.useScheme("light")
	check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(1100, 900)))
}

func TestDashboard(t *testing.T) {
	const markup, home = "<img src=x onerror=alert(1)>", "198.51.100.1"
	b, r := startBrowser(t), newSite(t).start()
	b.forbidMischief(r.api.Base)
	r.api.Do("POST /api/v0/trust", `{"user":"`+markup+`","ip":"192.0.2.200"}`, "Authorization: Bearer "+adminToken) // or it would be hidden
	r.guess(markup, "203.0.113.9", 6)
	r.guess(strings.Repeat("long.", 24), "2001:db8:1234:5678::1", 5)

	check(t, chromedp.Do(b.ctx, chromedp.Navigate(r.api.Base)))
	b.seeNo("203.0.113.9")
	b.enter("token", "wrong")
	b.see("That is not the admin token")
	b.portraits("sign-in")
	b.enter("token", adminToken)
	b.see(`Locks\s+2\s[\s\S]*Failed 10\s+Refused 1[\s\S]*203.0.113.9\s+6[\s\S]*<img src=x onerror=alert\(1\)>\s+6`)
	b.portraits("overview")
	b.follow(markup)
	b.see(`<img src=x onerror=alert\(1\)>[\s\S]*Locked only at some addresses[\s\S]*Refused from 203.0.113.9`)

	b.follow("Locks")
	b.seeNo("odo")
	r.guess("odo", home, 5)
	b.see(`<imgsrc=xonerror=alert\(1\)> at[\s\S]*odo at 198.51.100.1\s+user_ip\s+5\s+Locked for [34]:\d\d`)
	b.portraits("locks")

	b.enter("q", "ODO")
	b.seeNo("onerror")
	if got := r.logIn("odo", home, "right").Status; got != http.StatusTooManyRequests {
		t.Fatalf("before the release, the right password gets %d", got)
	}
	b.follow("odo")
	b.see(`As odo from 198.51.100.1\s*\. Too many failures on this name from this address`)
	b.portraits("user")
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(r.api.Base+"/slowdoor/locks?q=odo")))
	b.press("Release")
	b.see(`Released odo at 198.51.100.1 [\s\S]*Nothing matches`)
	if got := r.logIn("odo", home, "right").Status; got != http.StatusOK {
		t.Errorf("after the release, the right password gets %d", got)
	}

	b.follow("Blocks")
	r.call("POST /api/v0/blocks", `{"user":"`+markup+`","expires_in":7200}`)
	b.see(`alert\(1\)>\s+Blocked for 1:5\d:\d\d`)
	b.portraits("blocks")
	b.press("Lift")
	b.see("Nobody is blocked")

	b.press("Sign out")
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(r.api.Base+"/slowdoor/locks")))
	b.see("Admin token")
	b.seeNo("203.0.113.9")

	b.enter("token", adminToken)
	r.Stop()
	b.see("The server is not answering")
	if strings.Contains(r.Output.String(), adminToken) {
		t.Error("the log has the admin token")
	}
}

func TestDashboardOnReplicasAndInAnOutage(t *testing.T) {
	onValkeyAndPostgres(t, testDashboardOnReplicasAndInAnOutage)
}

func testDashboardOnReplicasAndInAnOutage(t *testing.T, store outage) {
	r := newSite(t).shared(store.url)
	jar := must(cookiejar.New(nil)) // which ignores ports, as a browser does
	tabs := [2]webtest.Client{{T: t, Base: r[0].api.Base, Jar: jar}, {T: t, Base: r[1].api.Base, Jar: jar}}
	signIn := func() webtest.Response {
		return tabs[0].Do("POST /slowdoor/", webtest.Form("do", "sign-in", "token", adminToken), webtest.FormType)
	}
	otherShows := func(page, text string) {
		t.Helper()
		webtest.Eventually(t, "the other replica to show "+text, func() bool { return strings.Contains(tabs[1].Do("GET /slowdoor/"+page, "").Body, text) })
	}

	session := "Cookie: " + signIn().Cookie("slowdoor_session")
	for bot := range 12 {
		r[0].guess("odo", fmt.Sprint("203.0.113.", bot), 1)
	}
	otherShows("", "Account attacked")
	otherShows("locks", "<bdi>odo</bdi>")
	tabs[0].Do("POST /slowdoor/", "do=sign-out", webtest.FormType)
	if got := r[1].api.Do("GET /slowdoor/locks", "", session).Body; !strings.Contains(got, "Admin token") {
		t.Errorf("a session that was signed out on one replica gets this from the other:\n%s", got)
	}

	store.begin()
	signIn()
	otherShows("", "The store is down. Each replica decides from its own memory")
	otherShows("locks", "The store is unavailable")
	otherShows("user?name=odo", "Recent attempts")
	if got := tabs[1].Do("POST /slowdoor/user?name=odo", webtest.Form("do", "release", "subject", "user=odo"), webtest.FormType); got.Status != http.StatusServiceUnavailable || strings.Contains(got.Body, "Released") {
		t.Errorf("a release in an outage gets %d:\n%s", got.Status, got.Body)
	}
}
