//go:build unix

package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// plainHost leads to loopback, but a browser does not trust it as it trusts 127.0.0.1
// and HTTPS. So its pages lack what any site on plain HTTP lacks.
const plainHost = "plain.test"

// A browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(proctest.Need(t, "chromium")), chromedp.WindowSize(1000, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP "+plainHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
	)
	ctx, timeUp := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, endProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		endProcess()
		timeUp()
	})
	return browser{t, ctx}
}

// press clicks a button that leads to another page.
func (b browser) press(label string, first ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, append(first, chromedp.Click(chromedp.Search(`//button[text()="`+label+`"]`)))...)
	check(b.t, err)
}

func (b browser) signIn(password string) {
	b.t.Helper()
	b.press("Sign in", chromedp.SendKeys(chromedp.CSS("[name=password]"), password))
}

func (b browser) see(pattern string) {
	b.t.Helper()
	webtest.Eventually(b.t, "the page to show "+pattern, func() bool {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return err == nil && regexp.MustCompile(pattern).MatchString(text)
	})
}

// screenshot saves a picture, which go test -artifacts keeps.
func (b browser) screenshot(name string) {
	picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
	check(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), picture, 0o600))
}

// TestDemo does what the demo tells a newcomer to try.
func TestDemo(t *testing.T) {
	b := startBrowser(t)
	demo := slowdoor(t, nil, "demo")
	page, password := demo.Await(`Open\s+(http\S+)`), demo.Await(`its password is (\S+)`)
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(page)))

	b.see("is a stranger. After 5 more wrong passwords")
	for i := range 5 {
		b.signIn("wrong" + strconv.Itoa(i))
	}
	b.see(`This browser is refused for 5 minutes[\s\S]*Locked[\s\S]*Wrong password`)
	b.screenshot("locked")
	b.signIn(password)
	b.see(`Too many failed logins[\s\S]*Please try again in 5 minutes`)
	b.screenshot("refused")

	b.follow("Go to the site")
	b.press("Start over")
	b.signIn(password)
	b.see("Signed in as mara")
	check(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("#botnet"))))
	b.see(`is a known device. After 10 more[\s\S]*Challenged × 30[\s\S]*Wrong password × 10`)
	b.press("Sign out")
	b.signIn(password)
	b.see(`Signed in as mara[\s\S]*device lane`)
	b.screenshot("owner")

	webtest.Client{T: t, Base: page}.Do("POST login", webtest.Form("username", "<b>bold", "password", "x"), webtest.FormType)
	b.see("<b>bold from")

	locks := webtest.Client{T: t, Base: demo.Await(`curl .* (http\S+)`)}.Do("GET ", "", demo.Await(`-H '(.*?)'`))
	if !regexp.MustCompile(`"scope":"user","identifier":"mara"`).MatchString(locks.Body) {
		t.Errorf("the printed command gives %d %s", locks.Status, locks.Body)
	}

	check(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("#stuffing")), chromedp.WaitEnabled(chromedp.CSS("#stuffing"))))
	b.see(`Challenged[^\n]*\s+[\d:]+\s+There is a wave`)
	b.see("A wave has started")
	b.press("Sign out")
	b.signIn(password)
	b.see(`Signed in as mara[\s\S]*is a known device`)
	b.screenshot("wave")
	b.press("Start over")
	b.see("is a stranger, and there is a wave")
	b.signIn(password)
	b.see(`Signed in as mara[\s\S]*Challenged`)
}

func TestDemoAttackShowsInTheDashboard(t *testing.T) {
	b := startBrowser(t)
	demo := slowdoor(t, nil, "demo")
	link := demo.Await(`filled in:\s+(http\S+)`)
	if got := (webtest.Client{T: t, Base: demo.Await(`Open\s+(http\S+)`)}).Do("POST attack", "").Header.Get("Location"); got != link {
		t.Errorf("the attack's button leads to %q, want %q", got, link)
	}
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(link)))
	b.press("Sign in")
	b.see(`Succeeded [1-9]\d*\s+Failed [1-9]\d*\s+Refused [1-9][\s\S]*Account attacked odo[\s\S]*198.51.100.23`)
	if at := must(chromedp.Run(b.ctx, chromedp.Location())); strings.Contains(at, "token") {
		t.Errorf("the address bar shows %s", at)
	}
	b.follow("odo")
	b.press("Make unlock link")
	b.portraits("unlock-link")
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(must(chromedp.Run(b.ctx, chromedp.Value(chromedp.CSS("#secret")))))))
	b.see("Confirm, and this browser can log in")
}
