//go:build unix

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const sitePassword = "open-sesame"

// startDjango returns the URL of a Django whose example view calls an API.
func startDjango(t *testing.T, api string) string { return startDjangoWith(t, api, sitePassword) }

func startDjangoWith(t *testing.T, api, password string) string {
	program, home := proctest.Need(t, "django-admin"), t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{
			"HOME=" + home, "PATH=/usr/bin:" + os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1", "DJANGO_SETTINGS_MODULE=settings",
			"PYTHONPATH=" + must(filepath.Abs("testdata/django")) + ":" + must(filepath.Abs("../examples/django")),
			appPathVariable + "=" + os.Getenv(appPathVariable), "SLOWDOOR_URL=" + api, "SLOWDOOR_API_TOKEN=" + apiToken, "DJANGO_SUPERUSER_PASSWORD=" + password,
		}
		return cmd
	}
	run(t, command("migrate"))
	run(t, command("createsuperuser", "--no-input", "--username", "mara", "--email", "mara@example.com"))
	address := proctest.FreeAddress()
	proctest.Launch(t, command("runserver", "--noreload", address))
	proctest.AwaitListener(t, address)
	return "http://" + address
}

// postToDjango sends a form with a CSRF token, and any cookies in the last header.
func postToDjango(c webtest.Client, path, form string, headers ...string) webtest.Response {
	token := strings.Repeat("t", 64)
	cookies := "Cookie: csrftoken=" + token
	if n := len(headers) - 1; n >= 0 && strings.HasPrefix(headers[n], "Cookie: ") {
		cookies, headers = headers[n]+"; csrftoken="+token, headers[:n]
	}
	return c.Do("POST "+path, form+"&csrfmiddlewaretoken="+token, append(headers, cookies, webtest.FormType)...)
}

func asMara(password string) string { return webtest.Form("username", "mara", "password", password) }

// guarded returns a client of a fresh slowdoor that believes X-Forwarded-For.
func guarded(t *testing.T, upstream string, args ...string) (webtest.Client, *proctest.Process) {
	env := []string{"SLOWDOOR_TRUSTED_PROXIES=127.0.0.1", "SLOWDOOR_ADMIN_TOKEN=" + adminToken}
	p := slowdoor(t, env, append([]string{"serve", "--upstream", upstream}, args...)...)
	return webtest.Client{T: t, Base: "http://" + p.Await(`proxy_listening address=(\S+)`)}, p
}

// wantLock checks that five wrong secrets get the app's answer, and the sixth a refusal.
func wantLock(t *testing.T, wrongStatus int, guess func(secret string) webtest.Response) {
	t.Helper()
	for i, want := range []int{wrongStatus, wrongStatus, wrongStatus, wrongStatus, wrongStatus, 429} {
		if got := guess(strconv.Itoa(100_000 + i)); got.Status != want {
			t.Fatalf("guess %d got %d, want %d", i+1, got.Status, want)
		}
	}
}

func djangoDoor(path string) presetDoor {
	return presetDoor{path, func(c webtest.Client, user, password string) bool {
		token := strings.TrimPrefix(c.Do("GET "+path, "").Cookie("csrftoken"), "csrftoken=")
		form := webtest.Form("csrfmiddlewaretoken", token, "username", user, "password", password)
		return c.Do("POST "+path, form, webtest.FormType).Cookie("sessionid") != ""
	}}
}

func TestDjangoCeiling(t *testing.T) {
	app := &realApp{name: "django", direct: webtest.Client{T: t, Base: startDjangoWith(t, "", appPassword)}, loginPage: "/admin/login/"}
	presetTrial{
		app:       app,
		doors:     []presetDoor{djangoDoor("/admin/login/"), djangoDoor("/accounts/login/"), djangoDoor("/de/accounts/login/")},
		spellings: []string{"mara", " mara\u00a0", "ｍａｒａ", "\x1cmªra", "𝐦ara"},
		checked:   func() int { return strings.Count(app.direct.Do("GET /failed-logins", "").Body, "'mara'") },
	}.run(t)
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "POST /admin/login/", "POST /accounts/login/") })
}

func TestDjango(t *testing.T) {
	django := startDjango(t, "")

	t.Run("both logins share a budget", func(t *testing.T) {
		c, _ := guarded(t, django, "--app", "django")
		for i := range 10 {
			if got := c.Do("POST /admin/login/", asMara(strconv.Itoa(i)), webtest.FormType, from(1)); got.Status != 403 {
				t.Fatalf("with no CSRF token, try %d got %d", i, got.Status)
			}
		}
		paths := []string{"/admin/login/?next=/admin/", "/accounts/login/"}
		wantLock(t, 200, func(password string) webtest.Response {
			return postToDjango(c, paths[password[5]%2], asMara(password), from(1))
		})
		for i, path := range paths {
			if got := postToDjango(c, path, asMara(sitePassword), from(2+i)); got.Status != 302 || got.Cookie(deviceCookie) == "" {
				t.Errorf("%s: the right password got %d %v", path, got.Status, got.Header)
			}
		}
	})

	t.Run("a bad request can come after the check", func(t *testing.T) {
		c, _ := guarded(t, django, "--app", "django")
		wantLock(t, 400, func(password string) webtest.Response {
			return postToDjango(c, "/accounts/login/?"+strings.Repeat("a&", 1001), asMara(password), from(1))
		})
	})

	t.Run("a redirect is no login", func(t *testing.T) {
		c, p := guarded(t, django, "--app", "django")
		if got := postToDjango(c, "/admin/login", asMara("wrong"), from(1)); got.Status != 302 || got.Cookie(deviceCookie) != "" {
			t.Errorf("without the slash: %d %v", got.Status, got.Header)
		}
		if p.Stop(); strings.Contains(p.Output.String(), "login_succeeded") {
			t.Error("it counted as a success")
		}
	})

	t.Run("changing the password", func(t *testing.T) {
		c, p := guarded(t, django, "--app", "django")
		change := func(old, session string) webtest.Response {
			form := webtest.Form("old_password", old, "new_password1", sitePassword, "new_password2", sitePassword)
			return postToDjango(c, "/admin/password_change/", form, from(2), "Cookie: "+session)
		}
		session := postToDjango(c, "/admin/login/", asMara(sitePassword), from(1)).Cookie("sessionid")
		wantLock(t, 200, func(old string) webtest.Response { return change(old, session) })
		p.Await(`msg=locked guard=login user=mara ip=198.18.2.1`)
	})

	t.Run("learn", func(t *testing.T) {
		settings := learned(t, django, func(c webtest.Client) {
			for _, password := range []string{"wrong", "wrong again", sitePassword} {
				postToDjango(c, "/admin/login/?next=/admin/", asMara(password)+"&next=/admin/")
			}
		})
		c, _ := guarded(t, django, "--config", settings)
		for i := range 6 {
			c.Do("POST /admin/login/", asMara(strconv.Itoa(i)), webtest.FormType, from(1))
		}
		wantLock(t, 200, func(password string) webtest.Response {
			return postToDjango(c, "/admin/login/", asMara(password), from(1))
		})
		if got := postToDjango(c, "/admin/login/", asMara(sitePassword), from(2)); got.Cookie(deviceCookie) == "" {
			t.Errorf("the right password got %d %v", got.Status, got.Header)
		}
	})
}

// learned returns a file with what the learn command prints after some logins.
func learned(t *testing.T, upstream string, logIn func(webtest.Client)) string {
	cmd := exec.Command(binary, "learn", "--upstream", upstream, "--listen", "127.0.0.1:0")
	var settings webtest.Log
	cmd.Stdout = &settings
	p := proctest.Launch(t, cmd)
	logIn(webtest.Client{T: t, Base: p.Await(`Open (\S+)`)})
	p.Await("for the right password")
	status, all := p.Wait(), settings.String()+p.Output.String()
	if t.Log(all); status != 0 || strings.Contains(all, sitePassword) || strings.Contains(all, giteaPassword) {
		t.Fatalf("learn exits with %d, or shows the password", status)
	}
	return write(t, t.TempDir(), "learned.yaml", settings.String())
}
