//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// startWave makes one wrong guess at each of 110 names, each from a network of its own.
func (d door) startWave() {
	for i := range 110 {
		d.admin("POST /api/v0/record", fmt.Sprintf(`{"user":"victim%d","ip":"198.19.%d.1"}`, i, i))
	}
	d.server.Await("msg=stuffing_detected")
}

func (d door) logged(text string) int { return strings.Count(d.server.Output.String(), text) }

// mailSettings is all that it takes to have logins confirmed during a wave.
func mailSettings(t *testing.T, server string) string {
	return fmt.Sprintf("public_url: http://app.example\nnotices: {mail: {server: %q, from: slowdoor@example.org, users_file: %s}}\n",
		server, write(t, t.TempDir(), "users.csv", "mara,mara@example.com"))
}

// confirmation returns the code and the link's path in the newest mail to mara, once she has so many.
func (m mailbox) confirmation(n int) (code, path string) {
	text := m.await("mara@example.com", n)[0].Text
	return regexp.MustCompile(`(?m)^\d{8}`).FindString(text), regexp.MustCompile(`http://app\.example(\S+)`).FindStringSubmatch(text)[1]
}

// A waveTrial follows mara's browsers through a wave, in front of a real app.
type waveTrial struct {
	app      *realApp
	logIn    func(b browser, base string)
	inside   string // a page that sends anyone who is not logged in to the login
	welcome  string // what she sees once she is in
	stranger string // what the login page says
}

// behind returns a fresh slowdoor, and a way to reach it from the nth of many networks.
func (w waveTrial) behind(t *testing.T, settings string) (door, func(n int) string) {
	c, p := guarded(t, w.app.direct.Base, "--app", w.app.name, "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
	d := door{c, p}
	return d, func(n int) string { return d.behindFrontAt(t, fmt.Sprintf("198.18.%d.1", n)) }
}

func (w waveTrial) run(t *testing.T) {
	t.Run("by default", func(t *testing.T) {
		d, from := w.behind(t, "")
		b := startBrowser(t)
		w.logIn(b, from(1))
		b.see(w.welcome)
		d.startWave()

		b = b.reopened()
		w.logIn(b, from(2))
		if b.see(w.welcome); d.logged("msg=login_refused") > 0 {
			t.Error("a known browser has noticed the wave")
		}
		b = startBrowser(t)
		w.logIn(b, from(3))
		b.see(w.welcome)
		d.server.Await(`login_refused .*ip=198\.18\.3\.1 .*reason=challenge`)
	})

	t.Run("with mail", func(t *testing.T) {
		mail := startMailbox(t)
		d, from := w.behind(t, mailSettings(t, mail.url))
		d.startWave()
		b, base := startBrowser(t), from(1)
		w.logIn(b, base)
		b.see("Check your e-mail")
		b.portraits("held")
		b.open(base + w.inside)
		b.see(w.stranger)

		code, _ := mail.confirmation(1)
		b.open(base + "/.slowdoor/confirm")
		b.fill("[name=code]", code)
		b.press("Confirm")
		b.see("This browser is known")
		w.logIn(b, base)
		b.see(w.welcome)

		b, base = startBrowser(t), from(2)
		w.logIn(b, base)
		b.see("Check your e-mail")
		_, link := mail.confirmation(2)
		d.Do("GET "+link, "") // as a mail scanner would
		phone := startBrowser(t)
		phone.open(from(3) + link)
		phone.see(`198\.18\.2\.1`)
		phone.portraits("confirm")
		phone.press("Yes, that was me")
		phone.see("Go back to the device")
		b.follow("I have opened the link")
		b.see("This browser is known")
		w.logIn(b, base)
		b.see(w.welcome)
	})
}

func testAWaveOnGitea(t *testing.T, g *gitea) {
	waveTrial{g.app(), browser.logInToGitea, "/user/settings", "Pull Requests", "Forgot password"}.run(t)
}

func testAWaveOnWordPress(t *testing.T, trial presetTrial, _ *phpSite) {
	logIn := func(b browser, base string) {
		b.visit(base + "/wp-login.php")
		b.fill("#user_login", "mara", "#user_pass", appPassword)
		b.click("#wp-submit")
	}
	waveTrial{trial.app, logIn, "/wp-admin/profile.php", "Howdy, mara", "Lost your password"}.run(t)
}

func testGitInAWave(t *testing.T, g *gitea) {
	g.newRepository(t, "wave")
	mail := startMailbox(t)
	for _, settings := range []string{"", mailSettings(t, mail.url)} {
		d := g.guarded(t, "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
		d.startWave()
		list := func() ([]byte, error) {
			return git(t.TempDir(), "ls-remote", remote(d.Base, "mara:"+giteaPassword, "wave")).CombinedOutput()
		}
		if out, err := list(); err == nil || !strings.Contains(string(out), "Sign in once in a browser from the same network") {
			t.Fatalf("git says %s, %v", out, err)
		}
		b := startBrowser(t)
		if b.logInToGitea(d.Base); settings == "" {
			b.see("Pull Requests")
		} else {
			b.see("Check your e-mail")
			_, link := mail.confirmation(1)
			b.open(d.Base + link)
			b.press("Yes, that was me")
			b.see("This browser is known")
		}
		if out, err := list(); err != nil {
			t.Errorf("after that, git says %s", out)
		}
	}
}

func TestAPageThatLogsInByScriptIsToldToConfirm(t *testing.T) {
	mail := startMailbox(t)
	d, b := guardSmallApp(t, "confirm: always\n"+mailSettings(t, mail.url)), startBrowser(t)
	logIn := func() {
		b.fill("[name=password]", "right")
		b.script("document.querySelector('button').click()")
	}
	b.open(d.Base + "/fetch")
	logIn()
	b.see("Open its link, and then log in again")
	_, link := mail.confirmation(1)
	_, token, _ := strings.Cut(link, "token=")
	d.Do("POST "+link, "token="+token, webtest.FormType, from(1)) // on another device
	logIn()
	b.see("Welcome")
}

func TestADeadMailServer(t *testing.T) {
	d, b := guardSmallApp(t, "confirm: always\n"+mailSettings(t, "smtp://"+proctest.FreeAddress())), startBrowser(t)
	b.open(d.Base + "/form")
	b.signIn("right")
	b.see("no message can be sent right now")
	d.server.Await("msg=confirmation_failed guard=login user=mara")
}

func TestAConfirmationHoldsAcrossReplicas(t *testing.T) {
	site, mail := newSite(t), startMailbox(t)
	write(t, filepath.Dir(site.settings), "slowdoor.yaml", string(must(os.ReadFile(site.settings)))+"\nconfirm: always\n"+mailSettings(t, mail.url))
	r := site.shared(valkeytest.Start(t, "valkey-server").URL())
	hold := func(ip string) string { return "Cookie: " + r[0].logIn("mara", ip, "right").Cookie("slowdoor_waiting") }
	enter := func(i int, code, waiting string) webtest.Response {
		return r[i%2].proxy.Do("POST /.slowdoor/confirm", "code="+code, webtest.FormType, waiting)
	}

	waiting := hold("192.0.2.1")
	code, _ := mail.confirmation(1)
	if got := webtest.Statuses(20, func(i int) webtest.Response { return enter(i, code, waiting) }); got[200] != 1 {
		t.Errorf("twenty uses at once get %v", got)
	}

	waiting = hold("192.0.2.2")
	code, _ = mail.confirmation(2)
	webtest.Statuses(5, func(i int) webtest.Response { return enter(i, strconv.Itoa(i), waiting) })
	if got := enter(1, code, waiting).Status; got != http.StatusForbidden {
		t.Errorf("after five wrong codes the right one gets %d", got)
	}
}
