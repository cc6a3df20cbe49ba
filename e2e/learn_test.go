//go:build unix

package e2e_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// learnFrom runs learn while mara logs in with a wrong password and then with the
// right one. It returns the settings, without their upstream.
func learnFrom(t *testing.T, app *realApp, args ...string) string {
	const wrongPassword = "incorrect-zebra"
	logIn := func(base, password string) {
		webtest.Client{T: t, Base: base}.Do("PROPFIND /mara/", "", basicAs("mara", password))
	}
	if app.loginPage != "" {
		logIn = typeInto(startBrowser(t), app)
	}
	cmd := exec.Command(binary, append([]string{"learn", "--upstream", app.direct.Base, "--listen", "127.0.0.1:0"}, args...)...)
	var settings webtest.Log
	cmd.Stdout = &settings
	p := proctest.Launch(t, cmd)
	base := p.Await(`Open (\S+)`)
	logIn(base, wrongPassword)
	logIn(base, appPassword)
	p.Await(`slowdoor drill \S+ --user NAME --config`)
	status, all := p.Stop(), p.Output.String()+settings.String()
	if t.Log(all); status != 0 || strings.Contains(all, appPassword) || strings.Contains(all, wrongPassword) {
		t.Fatalf("learn exits with %d, or shows a password", status)
	}
	return regexp.MustCompile(`^upstream: .*\n`).ReplaceAllString(settings.String(), "")
}

// typeInto logs in with a browser, knowing no more about the page than a person would.
func typeInto(b browser, app *realApp) func(base, password string) {
	return func(base, password string) {
		b.visit(base + app.loginPage)
		b.script(`{
			const password = document.querySelector("[type=password]"), inputs = [...password.form.elements]
			password.value = %s
			inputs.find(e => e.type == "text").value = "mara"
			inputs.find(e => e.type == "submit").classList.add("to-press")
		}`, password)
		b.click(".to-press")
	}
}

// TestLearnOnRealApps also treats each app as one that has no preset. What learn then
// writes must hold in the drill, and leave ordinary use alone.
func TestLearnOnRealApps(t *testing.T) {
	for name, c := range map[string]struct {
		start func(*testing.T) *realApp
		door  string // as the drill names it
		use   func(t *testing.T, base string)
	}{
		"wordpress":  {startWordPress, "POST /wp-login.php (form:pwd)", useWordPress},
		"roundcube":  {startRoundcube, "(form:_pass)", useRoundcube},
		"mediawiki":  {startMediaWiki, "(form:wpPassword)", useMediaWiki},
		"dokuwiki":   {startDokuWiki, "POST /doku.php (form:p)", useDokuWiki},
		"jupyterhub": {startJupyterHub, "POST /hub/login (form:password)", useJupyterHub},
		"radicale":   {startRadicale, "GET /.web/ (basic)", useRadicale},
		"gitea":      {startGiteaApp, "POST /user/login (form:password)", useGitea},
		"django":     {startDjangoApp, "POST /admin/login/ (form:password)", useDjango},
	} {
		t.Run(name, func(t *testing.T) {
			app := c.start(t)
			if got := learnFrom(t, app); !strings.HasSuffix(got, "\napp: "+name+"\n") {
				t.Error("it has not recognised the app")
			}
			settings := learnFrom(t, app, "--no-preset")
			if strings.Contains(settings, "NOT SETTLED") {
				t.Error("something is not settled")
			}

			findings := drillApp(t, app, settings, settings)
			wantFinding(t, findings, drill.Held, c.door)
			for _, f := range findings {
				// The preset's other doors are open, and learn says that there may be some.
				if f.Outcome.Fails() && f.Preset == "" {
					t.Error(f)
				}
			}

			proxy, server := guarded(t, app.direct.Base, "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
			c.use(t, proxy.Base)
			if server.Stop(); regexp.MustCompile(`login_(invalid|refused)`).MatchString(server.Output.String()) {
				t.Errorf("ordinary use has been turned down:\n%s", server.Output.String())
			}
		})
	}
}

func startGiteaApp(t *testing.T) *realApp {
	return &realApp{name: "gitea", direct: startGitea(t, "mara").direct, loginPage: "/user/login"}
}

// useGitea logs in, and saves a form.
func useGitea(t *testing.T, base string) {
	b := startBrowser(t)
	typeInto(b, &realApp{loginPage: "/user/login?redirect_to=/user/settings"})(base, appPassword)
	b.fill("#full_name", "Mara Lind")
	b.click("form[action='/user/settings'] .primary.button")
	b.see("Your profile has been updated")
}

func startDjangoApp(t *testing.T) *realApp {
	direct := webtest.Client{T: t, Base: startDjango(t, "")}
	session := postToDjango(direct, "/admin/login/", asMara(sitePassword)).Cookie("sessionid")
	form := webtest.Form("old_password", sitePassword, "new_password1", appPassword, "new_password2", appPassword)
	postToDjango(direct, "/admin/password_change/", form, "Cookie: "+session)
	return &realApp{name: "django", direct: direct, loginPage: "/admin/login/"}
}

// useDjango logs in, and changes the password.
func useDjango(t *testing.T, base string) {
	b := startBrowser(t)
	typeInto(b, &realApp{loginPage: "/admin/password_change/"})(base, appPassword)
	b.fill("#id_old_password", appPassword, "#id_new_password1", sitePassword, "#id_new_password2", sitePassword)
	b.click("#content [type=submit]")
	b.see("Your password was changed")
}
