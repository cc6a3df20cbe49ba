//go:build unix

package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const jsonType = "Content-Type: application/json"

func (d door) lane(user string, address int) string {
	body := fmt.Sprintf(`{"user":%q,"ip":"198.18.%d.1"}`, user, address)
	return webtest.Decode[struct{ Lane string }](d.T, d.admin("POST /api/v0/check", body)).Lane
}

func (d door) admin(line, body string) webtest.Response {
	api := webtest.Client{T: d.T, Base: "http://" + d.server.Await(`api_listening address=(\S+)`)}
	return api.Do(line, body, "Authorization: Bearer "+adminToken)
}

func (d door) browser() door {
	d.Jar = must(cookiejar.New(nil))
	return d
}

// submit posts a form with the CSRF token of the browser's session.
func (d door) submit(path, address string, pairs ...string) webtest.Response {
	return d.Do("POST "+path, webtest.Form(append(pairs, "_csrf", d.cookie("_csrf"))...), webtest.FormType, address)
}

func (d door) cookie(name string) string {
	for _, c := range d.Jar.Cookies(must(url.Parse(d.Base))) {
		if c.Name == name {
			return c.Value
		}
	}
	return ""
}

func (g *gitea) newToken(t *testing.T, user string) string {
	body := fmt.Sprintf(`{"name":"token%d","scopes":["all"]}`, guesses.Add(1))
	return webtest.Decode[struct{ SHA1 string }](t, g.direct.Do("POST /api/v1/users/"+user+"/tokens", body, basic(user), jsonType)).SHA1
}

func (g *gitea) newRepository(t *testing.T, name string) {
	body := fmt.Sprintf(`{"name":%q,"private":true,"auto_init":true,"default_branch":"main"}`, name)
	if got := g.direct.Do("POST /api/v1/user/repos", body, basic("mara"), jsonType); got.Status != 201 {
		t.Fatalf("creating a repository got %d %s", got.Status, got.Body)
	}
}

func git(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "user.name=mara", "-c", "user.email=mara@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	return cmd
}

func remote(base, credentials, repository string) string {
	return strings.Replace(base, "//", "//"+credentials+"@", 1) + "/mara/" + repository + ".git"
}

func testBasic(t *testing.T, g *gitea) {
	d := g.guarded(t)
	g.newRepository(t, "basic")
	paths := []string{"/api/v1/user", "/mara/basic.git/info/refs?service=git-upload-pack", "/mara/basic/raw/branch/main/README.md", "/v2/token", "/", "/api/v1/repos/mara/basic"}
	wantLock(t, 401, func(password string) webtest.Response {
		return d.Do("GET "+paths[password[5]-'0'], "", basicAs("mara", password), from(1))
	})
	if got := d.logIn("mara", giteaPassword, from(2)).Status; got != 429 {
		t.Errorf("after five guesses by Basic, the form gets %d", got)
	}
	// A decoy form must not carry a guess past the ceiling.
	decoy := webtest.Form("user_name", "decoy", "password", "x")
	if got := d.Do("POST /api/v1/user/../../../user/login", decoy, webtest.FormType, basicAs("mara", "x"), from(2)).Status; got != 429 {
		t.Errorf("Basic beside a form gets %d", got)
	}

	right := webtest.Statuses(20, func(int) webtest.Response { return d.Do("GET /api/v1/user/repos", "", basic("eve"), from(3)) })
	if !maps.Equal(right, map[int]int{200: 20}) {
		t.Errorf("right passwords got %v", right)
	}
	for range 12 {
		if got := d.Do("GET /api/v1/repos/mara/basic", "", basic("eve"), from(4)).Status; got != 404 {
			t.Fatalf("a right password with no access gets %d", got)
		}
	}
}

func testDisguisedBasic(t *testing.T, g *gitea) {
	d := g.guarded(t)
	d.spendCeiling("mara")
	right := strings.TrimPrefix(basic("mara"), "Authorization: Basic ")
	spaces := []string{" ", "\t", "\u0085", "\u00a0", "\u1680", "\u2003", "\u2028", "\u202f", "\u205f", "\u3000", "\xa0", ","}
	giteaTakes := 0
	for _, space := range spaces {
		for _, value := range []string{
			space + "Basic " + right, "bASIC" + space + right, "Basic " + space + right, "Basic " + right + space, "Bearer x" + space + "Basic " + right,
		} {
			header := "Authorization: " + value
			if g.direct.Do("GET /api/v1/user", "", header).Status == 200 {
				giteaTakes++
			}
			if got := d.Do("GET /api/v1/user", "", header, from(2)).Status; got != 400 && got != 429 {
				t.Errorf("while mara is locked, %q gets %d", strings.Replace(value, right, "RIGHT", 1), got)
			}
		}
	}
	if giteaTakes < 30 {
		t.Errorf("Gitea itself takes only %d of these spellings, so they test little", giteaTakes)
	}
}

func testTokens(t *testing.T, g *gitea) {
	d, dir := g.guarded(t), t.TempDir()
	g.newRepository(t, "tokens")
	token, others, revoked := g.newToken(t, "mara"), g.newToken(t, "eve"), strings.Repeat("5e", 20)
	clone := func(credentials string, address int) *exec.Cmd {
		return git(dir, "-c", "http.extraHeader="+from(address), "clone", remote(d.Base, credentials, "tokens"), fmt.Sprint("clone", guesses.Add(1)))
	}
	run(t, clone("mara:"+giteaPassword, 1))
	if got := d.Do("GET /api/v1/user", "", basicAs("mara", others), from(2)); got.Status != 200 || d.lane("mara", 2) != "stranger" {
		t.Errorf("eve's token under mara's name gets %d, and the %s lane", got.Status, d.lane("mara", 2))
	}
	d.spendCeiling("mara")

	run(t, clone("mara:"+giteaPassword, 1))
	if out, err := clone("mara:"+giteaPassword, 3).CombinedOutput(); err == nil || !strings.Contains(string(out), "Too many requests") {
		t.Errorf("from a new address, git says %s", out)
	}
	for range 30 {
		d.Do("GET /api/v1/user", "", basicAs(revoked, ""), from(3))
	}
	run(t, clone("mara:"+token, 3))
	for range 12 { // git tries the name alone first
		run(t, git(dir, "-c", "credential.helper=!echo password="+token+" #", "ls-remote", remote(d.Base, "mara", "tokens")))
	}
	for i := range 30 {
		d.Do("GET /api/v1/user", "", basicAs("ci", fmt.Sprintf("%040d", i%6)), from(3))
	}
	for i, header := range []string{
		basicAs("mara", token), basicAs("oauth2", token), basicAs("", token), basicAs(token, "x-oauth-basic"), basicAs(token, ""),
		"Authorization: Bearer " + token, "Authorization: token " + token, "Accept: */*",
	} {
		target := "/api/v1/repos/mara/tokens" + map[bool]string{true: "?token=" + token}[header == "Accept: */*"]
		if got := d.Do("GET "+target, "", header, from(3)).Status; got != 200 {
			t.Errorf("form %d of the token gets %d", i, got)
		}
	}

	shown := d.admin("GET /api/v0/meta/login-rate-limit?include=all", "").Body + d.admin("GET /api/v0/meta/login-rate-limit?include=all&guard=tokens", "").Body
	d.server.Stop()
	for _, hidden := range []string{token, others, revoked, giteaPassword} {
		if strings.Contains(shown+d.server.Output.String(), hidden[:12]) {
			t.Errorf("%s is in the log or the admin list", hidden)
		}
	}
}

// The hook holds the push for longer than this guard's reservations last.
func testSlowPush(t *testing.T, g *gitea) {
	d, dir := g.guarded(t, "--config", write(t, t.TempDir(), "short.yaml", "guards: {login: {rules: {ip: {window: 5s}}}}")), t.TempDir()
	g.newRepository(t, "slow")
	check(t, os.WriteFile(filepath.Join(g.dir, "data/gitea-repositories/mara/slow.git/hooks/pre-receive.d/slow"), []byte("#!/bin/sh\nsleep 6\n"), 0o755))
	run(t, git(dir, "clone", remote(d.Base, "mara:"+giteaPassword, "slow"), "."))
	run(t, git(dir, "commit", "--allow-empty", "--message", "Change nothing"))
	run(t, git(dir, "push"))
	if list := d.admin("GET /api/v0/meta/login-rate-limit?include=all", "").Body; !strings.Contains(list, `"tracked_entries":0`) {
		t.Errorf("the push has left %s", list)
	}
}

func testCodes(t *testing.T, g *gitea) {
	secret := g.enrolSecondFactor(t, "ida")
	d := g.guarded(t)
	code := func(session, path, code string, address int) webtest.Response {
		field := map[string]string{"": "passcode", "/scratch": "token"}[path]
		return d.Do("POST /user/two_factor"+path, field+"="+code, webtest.FormType, "Cookie: "+session, from(address))
	}
	pending := func(name string, address int) string {
		return d.logIn(name, giteaPassword, from(address)).Cookie("i_like_gitea")
	}

	for range 10 {
		if got := code("i_like_gitea=0123456789abcdef", "", "000000", 1).Status; got != 500 {
			t.Fatalf("with no login pending, a code gets %d", got)
		}
	}
	if got := d.Do("GET /api/v1/user", "", basic("ida"), from(1)).Status; got != 401 || d.lane("ida", 1) != "stranger" {
		t.Errorf("the password alone gets %d by Basic, and the %s lane", got, d.lane("ida", 1))
	}
	if got := d.Do("GET /api/v1/user/repos", "", basic("ida"), "X-Gitea-OTP: "+totp(secret, 0), from(2)).Status; got != 200 || d.lane("ida", 2) != "stranger" {
		t.Errorf("with a code it gets %d, and the %s lane", got, d.lane("ida", 2))
	}

	owner := code(pending("ida", 3), "", totp(secret, 1), 3)
	if owner.Status != 303 || owner.Cookie(deviceCookie) == "" || d.lane("ida", 3) != "known" {
		t.Errorf("both factors get %d %v", owner.Status, owner.Header)
	}

	wantLock(t, 200, func(guess string) webtest.Response {
		n := int(guess[5] - '0')
		session := pending([]string{"ida", "IDA"}[n%2], 10+n)
		if name, value, _ := strings.Cut(session, "="); n >= 3 { // Gitea decodes the cookie
			session = fmt.Sprintf("%s=%%%x%s", name, value[0], value[1:])
		}
		return code(session, []string{"", "/scratch"}[n%2], guess, 10+n)
	})
	// A visit to an OAuth provider replaces the cookie, and leaves the login pending.
	for what, decoy := range map[string]string{"": "", "beside a decoy": "; i_like_gitea=decoy"} {
		checked := 0
		for i := range 7 {
			b := d.browser()
			b.logIn("ida", giteaPassword, from(30))
			first := b.cookie("i_like_gitea")
			b.visitProvider(t, decoy)
			if second := b.cookie("i_like_gitea"); second == first {
				t.Fatal("the cookie is the same, so this shows nothing")
			} else if code("i_like_gitea="+second, "", strconv.Itoa(i), 30).Status == 200 {
				checked++
			}
		}
		if checked > 0 {
			t.Errorf("in replaced sessions %s, %d more codes were checked", what, checked)
		}
	}
	// A signed-in session gets a redirect for any code, and the cookie "lang" if it asks.
	signedIn := "Cookie: " + d.logIn("eve", giteaPassword, from(40)).Cookie("i_like_gitea")
	if got := d.Do("POST /user/two_factor?lang=de-DE", "passcode=1", webtest.FormType, signedIn, from(41)); got.Status != 303 || got.Cookie("lang") == "" {
		t.Errorf("choosing a language gets %d %v, which tests nothing", got.Status, got.Header)
	}
	d.server.Await("login_failed guard=otp user=eve")
	if got := code(pending("ida", 20)+"; i_like_gitea=decoy", "", "000000", 20).Status; got != 400 {
		t.Errorf("two sessions get %d", got)
	}
}

func testAccountForms(t *testing.T, g *gitea) {
	d := g.guarded(t)
	b := d.browser()
	b.logIn("eve", giteaPassword, from(1))
	b.Do("GET /user/settings/account", "")
	change := func(old string, address int) webtest.Response {
		return b.submit("/user/settings/account", from(address), "old_password", old, "password", giteaPassword, "retype", giteaPassword)
	}
	if got := change(giteaPassword, 2); got.Cookie(deviceCookie) == "" || d.lane("eve", 2) != "known" {
		t.Errorf("a change of password gets %d %v", got.Status, got.Header)
	}

	// A stolen session comes without the device's token.
	b.Jar.SetCookies(must(url.Parse(d.Base)), []*http.Cookie{{Name: deviceCookie, MaxAge: -1}})
	for i, want := range []int{303, 303, 303, 200, 200, 429} {
		var got webtest.Response
		if i < 3 {
			got = change(strconv.Itoa(i), 10+i)
		} else {
			got = b.submit("/user/settings/account/delete", from(10+i), "password", strconv.Itoa(i))
		}
		if got.Status != want {
			t.Errorf("guess %d gets %d, want %d", i+1, got.Status, want)
		}
	}
	if got := d.logIn("eve", giteaPassword, from(5)).Status; got != 429 {
		t.Errorf("those guesses have not spent the ceiling: %d", got)
	}

	if got := d.Do("GET /user/recover_account?code=0123", "").Status; got != 200 {
		t.Errorf("a reset link gets %d", got)
	}
	resets := webtest.Statuses(12, func(i int) webtest.Response {
		return d.Do("POST /user/recover_account", webtest.Form("code", strconv.Itoa(i), "password", giteaPassword), webtest.FormType, from(6))
	})
	if !maps.Equal(resets, map[int]int{200: 10, 429: 2}) {
		t.Errorf("wrong reset codes get %v", resets)
	}
}

// A login at an outside provider begins a session that slowdoor cannot name.
func testCodesAfterAProvider(t *testing.T, g *gitea) {
	const account = "4000000" // at the provider
	b := door{Client: g.direct}.browser()
	b.signInOutside(t, account, "", "/user/link_account")
	b.submit("/user/link_account_signin", from(1), "user_name", "ola", "password", giteaPassword)
	secret := g.enrolSecondFactor(t, "ola")

	d := g.guarded(t)
	code := func(code string, address int) webtest.Response {
		b := d.browser()
		b.signInOutside(t, account, "", "/user/two_factor")
		return b.submit("/user/two_factor", from(address), "passcode", code)
	}
	if got := code(totp(secret, 1), 1).Status; got != 303 {
		t.Errorf("the right code gets %d", got)
	}
	wantLock(t, 200, func(guess string) webtest.Response { return code(guess, 10+int(guess[5]-'0')) })
	session := "Cookie: " + d.logIn("ola", giteaPassword, from(2)).Cookie("i_like_gitea")
	if got := d.Do("POST /user/two_factor", "passcode=1", webtest.FormType, session, from(2)).Status; got != 200 {
		t.Errorf("after the password, a code gets %d", got)
	}
}

// startProvider is an OAuth provider for which a code is an account's number.
func startProvider(t *testing.T) string {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/token" {
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer"}`, r.FormValue("code"))
			return
		}
		fmt.Fprintf(w, `{"id":%s,"login":"outsider"}`, r.FormValue("access_token"))
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

// visitProvider signs in there as someone whom Gitea does not know.
func (d door) visitProvider(t *testing.T, moreCookies string) {
	d.signInOutside(t, fmt.Sprint(guesses.Add(1)), moreCookies, "/user/link_account")
}

func (d door) signInOutside(t *testing.T, account, moreCookies, wantRedirect string) {
	state := regexp.MustCompile(`state=[^&]+`).FindString(d.Do("GET /user/oauth2/outside", "").Header.Get("Location"))
	back := webtest.Client{T: t, Base: d.Base}
	got := back.Do("GET /user/oauth2/outside/callback?code="+account+"&"+state, "", "Cookie: i_like_gitea="+d.cookie("i_like_gitea")+moreCookies)
	if got.Header.Get("Location") != wantRedirect {
		t.Fatalf("the provider's callback gets %d %v", got.Status, got.Header)
	}
	d.Jar.SetCookies(must(url.Parse(d.Base)), (&http.Response{Header: got.Header}).Cookies())
}

func testLinking(t *testing.T, g *gitea) {
	d := g.guarded(t)
	signedIn := d.browser()
	signedIn.logIn("eve", giteaPassword, from(1))
	signedIn.Do("GET /user/settings", "")
	for _, b := range []door{d.browser(), signedIn} {
		for _, path := range []string{"/user/openid/connect", "/user/link_account_signin"} {
			if got := b.submit(path, from(1), "user_name", "mara", "password", "anything"); got.Cookie(deviceCookie) != "" || d.lane("mara", 1) != "stranger" {
				t.Errorf("%s with nothing pending earns trust: %d %v", path, got.Status, got.Header)
			}
		}
	}

	b := g.guarded(t).browser()
	b.visitProvider(t, "")
	link := func(password string, address int) webtest.Response {
		return b.submit("/user/link_account_signin", from(address), "user_name", "mara", "password", password)
	}
	wantLock(t, 200, func(password string) webtest.Response { return link(password, 2) })
	b.Base = g.guarded(t).Base // where the ceiling is not spent
	if got := link(giteaPassword, 3); got.Status != 303 || got.Cookie(deviceCookie) == "" {
		t.Errorf("the right password gets %d %v", got.Status, got.Header)
	}
}

func testOAuthApplications(t *testing.T, g *gitea) {
	d := g.guarded(t)
	const app = `{"name":"ci","redirect_uris":["http://127.0.0.1/"],"confidential_client":true}`
	client := webtest.Decode[struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}](t, g.direct.Do("POST /api/v1/user/applications/oauth2", app, basic("mara"), jsonType))
	got := d.Do("POST /login/oauth/access_token", "grant_type=refresh_token&refresh_token=x", webtest.FormType, basicAs(client.ID, client.Secret))
	if !strings.Contains(got.Body, "unable to parse refresh token") { // which comes after the check of the secret
		t.Errorf("an application's own credentials get %d %s", got.Status, got.Body)
	}
}

func testDryRun(t *testing.T, g *gitea) {
	state := t.TempDir()
	d := g.guarded(t, "--dry-run", "--state-dir", state)
	for i := range 100 {
		d.logIn("mara", strconv.Itoa(i), from(100+i), "User-Agent: dry")
	}
	d.logIn("mara", giteaPassword, from(1))
	d.server.Stop()
	wouldRefuse := regexp.MustCompile(`msg=login_refused .* rule=user .*dry_run=true`).FindAllString(d.server.Output.String(), -1)
	if got := g.received("dry"); got != 100 || len(wouldRefuse) != 96 {
		t.Errorf("Gitea received %d guesses, and the log would have refused %d logins", got, len(wouldRefuse))
	}

	d = g.guarded(t, "--state-dir", state)
	if owner, stranger := d.logIn("mara", giteaPassword, from(1)).Status, d.logIn("mara", giteaPassword, from(2)).Status; owner != 303 || stranger != 429 {
		t.Errorf("in earnest, the owner gets %d and a stranger %d", owner, stranger)
	}
}

func testLearning(t *testing.T, g *gitea) {
	settings := learned(t, g.direct.Base, func(c webtest.Client) {
		b := door{Client: c}.browser()
		b.Do("GET /user/login", "")
		for _, password := range []string{"wrong", giteaPassword} {
			b.submit("/user/login", from(1), "user_name", "mara", "password", password, "remember", "on")
		}
	})
	c, _ := guarded(t, g.direct.Base, "--config", settings)
	d := door{Client: c}
	wantLock(t, 200, func(password string) webtest.Response { return d.logIn("mara", password, from(1)) })
	eve := d.Do("POST /user/login", webtest.Form("user_name", "eve", "password", giteaPassword), webtest.FormType, from(2))
	if eve.Cookie(deviceCookie) == "" {
		t.Errorf("the right password got %d %v", eve.Status, eve.Header)
	}
	if got := d.logIn("mara", "x", from(2), "Cookie: "+eve.Cookie("i_like_gitea")+"; "+d.logIn("eve", giteaPassword, from(2)).Cookie("gitea_incredible")); got.Cookie(deviceCookie) != "" {
		t.Error("eve's session earns mara's trust")
	}
}
