//go:build unix

package e2e_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"mime/multipart"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const deviceCookie = "slowdoor_device"

// A door is a fresh slowdoor in front of Gitea. The tests stand in for a proxy
// before it, so that they can come from many addresses.
type door struct {
	webtest.Client
	server *proctest.Process
}

func (g *gitea) guarded(t *testing.T, args ...string) door {
	c, p := guarded(t, g.direct.Base, append(args, "--app", "gitea")...)
	return door{c, p}
}

func (d door) logIn(user, password string, headers ...string) webtest.Response {
	form := webtest.Form("user_name", user, "password", password, "remember", "on")
	return d.Do("POST /user/login", form, append(headers, webtest.FormType)...)
}

// spendCeiling makes ten wrong guesses from ten addresses.
func (d door) spendCeiling(user string) {
	for i := range 10 {
		d.logIn(user, strconv.Itoa(i), from(100+i))
	}
}

func from(n int) string { return fmt.Sprintf("X-Forwarded-For: 198.18.%d.1", n) }

func multipartLogin(t *testing.T, user, password string) (body, contentType string) {
	var b strings.Builder
	w := multipart.NewWriter(&b)
	check(t, w.WriteField("user_name", user))
	check(t, w.WriteField("password", password))
	check(t, w.Close())
	return b.String(), "Content-Type: " + w.FormDataContentType()
}

func TestGitea(t *testing.T) {
	g := startGitea(t, "mara", "eve", "odo", "ida", "ola")
	for name, test := range map[string]func(*testing.T, *gitea){
		"the ceiling":            testGiteaCeiling,
		"drill":                  testGiteaDrill,
		"botnet":                 testBotnet,
		"ways to log in":         testWaysToLogIn,
		"borrowed login":         testBorrowedLogin,
		"second factor":          testSecondFactor,
		"parallel logins":        testParallelLogins,
		"other traffic":          testOtherTraffic,
		"basic":                  testBasic,
		"disguised basic":        testDisguisedBasic,
		"tokens":                 testTokens,
		"slow push":              testSlowPush,
		"codes":                  testCodes,
		"codes after a provider": testCodesAfterAProvider,
		"account forms":          testAccountForms,
		"linking":                testLinking,
		"OAuth applications":     testOAuthApplications,
		"dry run":                testDryRun,
		"learn":                  testLearning,
		"ways past a lock":       testWaysPastALock,
		"the drill command":      testDrillCommand,
		"the way back":           testTheWayBackOnGitea,
		"a wave":                 testAWaveOnGitea,
		"accounts":               testGiteaAccounts,
		"git in a wave":          testGitInAWave,
		"git and a challenge":    testGitIsToldTheWayIn,
	} {
		t.Run(name, func(t *testing.T) { test(t, g) })
	}
}

func giteaBasicDoor(path string, headers ...string) presetDoor {
	return presetDoor{strings.Join(append(headers, path), " "), func(c webtest.Client, user, password string) bool {
		return c.Do("GET "+path, "", append(headers, basicAs(user, password))...).Status == 200
	}}
}

func testGiteaCeiling(t *testing.T, g *gitea) {
	g.newRepository(t, "ceiling")
	presetTrial{
		app: g.app(),
		doors: []presetDoor{
			{"the form", func(c webtest.Client, user, password string) bool {
				return door{Client: c}.logIn(user, password).Status == 303
			}},
			giteaBasicDoor("/api/v1/user"),
			giteaBasicDoor("/api/v1/user", "X-Gitea-OTP: 000000"),
			giteaBasicDoor("/api/v1/user", "X-Forgejo-OTP: 000000"),
			giteaBasicDoor("/mara/ceiling.git/info/refs?service=git-upload-pack"),
			giteaBasicDoor("/mara/ceiling/raw/branch/main/README.md"),
		},
		spellings: []string{"mara", "mara@example.com", "MARA", " Mara\u00a0", "MARA@Example.com "},
		checked: func() int {
			return countLogged(g.Process, g.app(), "/mark", `password is invalid \[uid: \d+, name: mara\]`)
		},
	}.run(t)
}

func testGiteaDrill(t *testing.T, g *gitea) {
	drillPreset(t, g.app(), "POST /user/login", "GET /api/v1/user")
}

func testBotnet(t *testing.T, g *gitea) {
	d := g.guarded(t)
	cookie := d.logIn("Mara", giteaPassword, from(0)).Cookie(deviceCookie)

	paths := []string{"/user/login", "//user/login", "/user/login/", "/user//login", "/user/%6cogin", "/USER/LOGIN", "/user/login?a=b"}
	refused := 0
	for i := range 40 {
		user, password := []string{"mara", "MARA", " mara"}[i%3], strconv.Itoa(i)
		body, contentType := webtest.Form("user_name", user, "password", password), webtest.FormType
		if i%2 == 0 {
			body, contentType = multipartLogin(t, user, password)
		}
		if d.Do("POST "+paths[i%len(paths)], body, contentType, from(1+i), "User-Agent: botnet").Status == 429 {
			refused++
		}
	}
	if got := g.received("botnet"); got != 5 || refused != 35 {
		t.Errorf("Gitea received %d guesses and %d were refused, want 5 and 35", got, refused)
	}

	if got := d.logIn("mara", giteaPassword, from(200)).Status; got != 429 {
		t.Errorf("the right password from a new device got %d", got)
	}
	owner := d.logIn("mara", giteaPassword, from(200), "Cookie: "+cookie)
	if page := d.Do("GET /user/settings", "", "Cookie: "+owner.Cookie("i_like_gitea")); owner.Status != 303 || !strings.Contains(page.Body, "mara@example.com") {
		t.Errorf("the owner got %d, and then %d for the settings", owner.Status, page.Status)
	}
}

func testWaysToLogIn(t *testing.T, g *gitea) {
	d := g.guarded(t)
	body, contentType := multipartLogin(t, "mara", giteaPassword)
	for name, got := range map[string]webtest.Response{
		"multipart": d.Do("POST /user/login", body, contentType),
		"htmx":      d.logIn("mara", giteaPassword, "HX-Request: true"),
		"by e-mail": d.logIn("mara@example.com", giteaPassword),
	} {
		if got.Cookie(deviceCookie) == "" || got.Cookie("i_like_gitea") == "" {
			t.Errorf("%s: got %d %v", name, got.Status, got.Header)
		}
	}
}

func testBorrowedLogin(t *testing.T, g *gitea) {
	d := g.guarded(t)
	eve := d.logIn("eve", giteaPassword, from(1))
	session, remembered := eve.Cookie("i_like_gitea"), eve.Cookie("gitea_incredible")
	if got := (door{Client: g.direct}).logIn("mara", "x", "Cookie: "+session).Status; got != 303 || remembered == "" {
		t.Fatalf("unguarded, a signed-in user's POST gets %d, so this test shows nothing", got)
	}

	for i, header := range []string{
		"Cookie: " + session, "Cookie: " + remembered, "Cookie: a=b;" + strings.Replace(session, "=", " =", 1), basic("eve"),
	} {
		if got := d.logIn("mara", "x", from(1), header); got.Status != 200 || got.Cookie(deviceCookie) != "" {
			t.Errorf("variant %d got %d %v", i, got.Status, got.Header)
		}
	}
	// Gitea takes these for other routes, some of which redirect with a new session.
	for _, path := range []string{"/user/logout/../login", "/user%2Flogin/x/..", "/user/settings/../login"} {
		if got := d.Do("POST "+path, "user_name=mara&password=x", webtest.FormType, from(1)); got.Cookie(deviceCookie) != "" {
			t.Errorf("%s earned trust", path)
		}
	}
	d.spendCeiling("mara")
	if got := d.logIn("mara", "y", from(1), "Cookie: "+eve.Cookie(deviceCookie)).Status; got != 429 {
		t.Errorf("with the ceiling spent, eve's guess at mara got %d", got)
	}
}

func testSecondFactor(t *testing.T, g *gitea) {
	g.enrolSecondFactor(t, "odo")
	d := g.guarded(t)
	for i := range 12 {
		header := []string{"Accept: */*", "HX-Request: true"}[i%2]
		got := d.logIn("odo", giteaPassword, from(1), header)
		if got.Header.Get("Location")+got.Header.Get("Hx-Redirect") != "/user/two_factor" || got.Cookie(deviceCookie) != "" {
			t.Fatalf("login %d got %d %v", i, got.Status, got.Header)
		}
	}
	d.spendCeiling("odo")
	if got := d.logIn("odo", giteaPassword, from(1)).Status; got != 429 {
		t.Errorf("the password alone made the address known: got %d", got)
	}
}

func testParallelLogins(t *testing.T, g *gitea) {
	d := g.guarded(t)
	wrong := webtest.Statuses(200, func(i int) webtest.Response {
		return d.logIn("mara", strconv.Itoa(i), from(1), "User-Agent: parallel")
	})
	if got := g.received("parallel"); got != 5 || !maps.Equal(wrong, map[int]int{200: 5, 429: 195}) {
		t.Errorf("Gitea received %d wrong passwords, and the statuses are %v", got, wrong)
	}
	right := webtest.Statuses(50, func(int) webtest.Response { return d.logIn("eve", giteaPassword, from(2)) })
	if !maps.Equal(right, map[int]int{303: 50}) {
		t.Errorf("right passwords got %v", right)
	}
}

func testOtherTraffic(t *testing.T, g *gitea) {
	d := g.guarded(t)
	for _, path := range []string{"/", "/user/login", "/explore/repos?q=a"} {
		if got := d.Do("GET "+path, ""); got.Status != 200 || !strings.Contains(got.Body, "Gitea") {
			t.Errorf("%s got %d", path, got.Status)
		}
	}
	const asset = "GET /assets/js/index.js"
	if got, want := d.Do(asset, ""), g.direct.Do(asset, ""); got.Status != 200 || got.Body != want.Body {
		t.Errorf("the script came with status %d and %d of %d bytes", got.Status, len(got.Body), len(want.Body))
	}

	g.newRepository(t, "big")
	dir, origin := t.TempDir(), remote(d.Base, "mara:"+giteaPassword, "big")
	run(t, git(dir, "clone", origin, "."))
	content := make([]byte, 32<<20)
	rand.Read(content)
	check(t, os.WriteFile(filepath.Join(dir, "random"), content, 0o600))
	run(t, git(dir, "add", "random"))
	run(t, git(dir, "commit", "--message", "Add a large file"))
	run(t, git(dir, "push"))
	run(t, git(dir, "clone", origin, "clone"))
	if !bytes.Equal(must(os.ReadFile(filepath.Join(dir, "clone", "random"))), content) {
		t.Error("the clone differs from what was pushed")
	}
}
