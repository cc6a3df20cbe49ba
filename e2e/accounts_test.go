//go:build unix

package e2e_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// behindWith returns a fresh slowdoor with an app's preset and some further settings.
func behindWith(t *testing.T, app *realApp, settings string) door {
	c, p := guarded(t, app.direct.Base, "--app", app.name, "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
	return door{c, p}
}

// mailAlone sets up mail, and says nothing of where the users' addresses are.
func mailAlone(m mailbox) string {
	return fmt.Sprintf("public_url: http://app.example\nnotices: {mail: {server: %q, from: slowdoor@example.org}}\n", m.url)
}

// command runs one of slowdoor's commands against the door's server, and returns what it prints.
func (d door) command(args ...string) string {
	d.T.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{"HOME=" + d.T.TempDir(), "SLOWDOOR_ADMIN_TOKEN=" + adminToken, "SLOWDOOR_API_LISTEN=" + d.server.Await(`api_listening address=(\S+)`)}
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.T.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

// wantKnown checks whether an address is known for some names, as it is for all those of an account.
func (d door) wantKnown(ip string, want bool, names ...string) {
	d.T.Helper()
	for _, name := range names {
		got := d.admin("POST /api/v0/check", fmt.Sprintf(`{"user":%q,"ip":%q}`, name, ip))
		if lane := webtest.Decode[struct{ Lane string }](d.T, got).Lane; (lane == "known") != want {
			d.T.Errorf("%s is in the %s lane at %s; the log is\n%s", name, lane, ip, d.server.Output.String())
		}
	}
}

func (d door) wantIdentified() {
	d.T.Helper()
	if failure := regexp.MustCompile(`.*identify_failed.*`).FindString(d.server.Output.String()); failure != "" {
		d.T.Error(failure)
	}
}

func ipOf(n int) string { return fmt.Sprintf("198.18.%d.1", n) }

func testGiteaAccounts(t *testing.T, g *gitea) {
	t.Run("her name and her address", func(t *testing.T) { testMarasNames(t, g) })
	t.Run("mail with no users_file", func(t *testing.T) { testMailToALearnedAddress(t, g) })
	t.Run("other doors", func(t *testing.T) { testGiteaIdentifiesAtOtherDoors(t, g) })
	t.Run("a user's own profile", func(t *testing.T) { testGiteaProfile(t, g) })
}

func testMarasNames(t *testing.T, g *gitea) {
	const address = "mara@example.com"
	d := behindWith(t, g.app(), "challenge: off")
	laptop := "Cookie: " + d.logIn("mara", giteaPassword, from(1)).Cookie(deviceCookie)

	// What a stranger sees while guessing at a name and then at an address is the same
	// for her two as for two that do not belong together.
	guess := func(network int, names ...string) (seen []string) {
		for i := range 7 * len(names) {
			got := d.logIn(names[i/7], "guess"+strconv.Itoa(i), from(network+i))
			seen = append(seen, fmt.Sprint(got.Status, got.Header["Retry-After"] != nil))
		}
		return seen
	}
	if hers, others := fmt.Sprint(guess(20, "mara", address)), fmt.Sprint(guess(40, "eve", "ola@example.com")); hers != others || !strings.Contains(hers, "429") {
		t.Errorf("a stranger sees %s for her names, and %s for two others", hers, others)
	}

	wantStatus := func(what string, want int, headers ...string) {
		t.Helper()
		if got := d.logIn(address, giteaPassword, headers...).Status; got != want {
			t.Errorf("%s gets %d under her address, want %d", what, got, want)
		}
	}
	wantStatus("a stranger", 429, from(2))
	wantStatus("her network", 303, from(1))
	wantStatus("her laptop, elsewhere", 303, from(3), laptop)
	if why := d.command("why", "mara"); !strings.Contains(why, address) {
		t.Errorf("why says\n%s", why)
	}

	d.command("block", "mara")
	wantStatus("after a block, her laptop", 429, from(1), laptop)
	d.command("unblock", "mara")
	wantStatus("after that, her laptop", 303, from(1), laptop)

	d.command("forget", "mara")
	wantStatus("once forgotten, her laptop", 429, from(1), laptop)
	d.wantIdentified()
}

func testMailToALearnedAddress(t *testing.T, g *gitea) {
	mail := startMailbox(t)
	d := behindWith(t, g.app(), "challenge: off\n"+mailAlone(mail))

	// Eve has logged in before, so she hears of a lock, and can ask for a link.
	d.logIn("eve", giteaPassword, from(1))
	d.spendCeiling("eve")
	if got := mail.await("eve@example.com", 1)[0].Text; !strings.Contains(got, "/.slowdoor/unlock?token=") {
		t.Errorf("the notice is\n%s", got)
	}
	ask := func(name string) string {
		d.spendCeiling(name)
		sealed := regexp.MustCompile(`name="slowdoor_ask" value="(.*?)"`).FindStringSubmatch(d.logIn(name, "wrong", from(2), "Accept: text/html").Body)
		got := d.Do("POST /.slowdoor/unlock?ask", webtest.Form("slowdoor_ask", sealed[1]), webtest.FormType, from(2))
		return fmt.Sprint(got.Status, got.Body)
	}
	if invented, byName, byAddress := ask("nobody"), ask("eve"), ask("eve@example.com"); invented != byName || invented != byAddress {
		t.Errorf("asking for a link gets\n%s\n%s\n%s", invented, byName, byAddress)
	}
	mail.await("eve@example.com", 3) // a link for each name

	// Mara's first login is during a wave.
	d.startWave()
	held := d.logIn("mara", giteaPassword, from(3))
	if held.Status != 403 || held.Cookie("i_like_gitea") != "" {
		t.Fatalf("her login gets %d %v", held.Status, held.Header)
	}
	code, _ := mail.confirmation(1)
	known := d.Do("POST /.slowdoor/confirm", "code="+code, webtest.FormType, from(3), "Cookie: "+held.Cookie("slowdoor_waiting"))
	if got := d.logIn("mara", giteaPassword, from(4), "Cookie: "+known.Cookie(deviceCookie)).Status; got != 303 {
		t.Errorf("once confirmed, it gets %d", got)
	}
	d.wantIdentified()
}

func testGiteaIdentifiesAtOtherDoors(t *testing.T, g *gitea) {
	g.addUser(t, "tove")
	secret := g.enrolSecondFactor(t, "tove")
	d := g.guarded(t)
	session := d.logIn("tove", giteaPassword, from(1)).Cookie("i_like_gitea")
	d.wantKnown(ipOf(1), false, "tove", "tove@example.com")
	d.Do("POST /user/two_factor", "passcode="+totp(secret, 1), webtest.FormType, "Cookie: "+session, from(1))
	d.wantKnown(ipOf(1), true, "tove", "tove@example.com")

	d.Do("GET /api/v1/version", "", basic("eve@example.com"), from(2))
	d.wantKnown(ipOf(2), true, "eve", "eve@example.com")

	// A block is found by the first login under another name, which gets no session.
	d.command("block", "mara")
	for _, got := range []webtest.Response{d.logIn("mara@example.com", giteaPassword, from(3)), d.Do("GET /api/v1/user", "", basic("mara@example.com"), from(3))} {
		if got.Status != 429 || got.Header["Set-Cookie"] != nil {
			t.Errorf("a blocked account gets %d %v", got.Status, got.Header)
		}
	}
	d.wantIdentified()
}

// A giteaUser changes their own settings, straight at Gitea.
type giteaUser struct{ door }

func (g *gitea) signIn(t *testing.T, name string) giteaUser {
	u := giteaUser{door{Client: webtest.Client{T: t, Base: g.direct.Base}}.browser()}
	u.logIn(name, giteaPassword)
	return u
}

func (u giteaUser) change(path string, pairs ...string) {
	u.submit("/user/settings"+path, from(0), pairs...)
}

// addAddress returns the id under which Gitea lists the address last.
func (u giteaUser) addAddress(address string) string {
	u.change("/account/email", "email", address)
	ids := regexp.MustCompile(`data-id="(\d+)"`).FindAllStringSubmatch(u.Do("GET /user/settings/account", "").Body, -1)
	return ids[len(ids)-1][1]
}

// This Gitea verifies no addresses, as by default.
func testGiteaProfile(t *testing.T, g *gitea) {
	g.addUser(t, "uma")
	g.addUser(t, "vic")
	d, uma, vic := g.guarded(t), g.signIn(t, "uma"), g.signIn(t, "vic")

	const imitation = `</strong><strong>mara@example.com</strong><div class="primary green label">`
	uma.change("", "name", "uma", "full_name", imitation, "description", imitation, "keep_email_private", "on")
	uma.change("/account/email", "email", "mara@example.com") // which Gitea refuses
	second := uma.addAddress("second@example.com")
	d.logIn("uma", giteaPassword, from(1))
	d.Do("GET /api/v1/user", "", basic("uma"), from(2))
	for _, ip := range []string{ipOf(1), ipOf(2)} {
		d.wantKnown(ip, true, "uma@example.com")
		d.wantKnown(ip, false, "mara", "mara@example.com", "second@example.com", "uma@noreply.localhost")
	}

	d.logIn("second@example.com", giteaPassword, from(3))
	d.wantKnown(ipOf(3), true, "uma", "uma@example.com", "second@example.com")

	// Vic takes the name that Uma gives up.
	uma.change("", "name", "ursula")
	vic.change("", "name", "uma")
	d.logIn("uma", giteaPassword, from(4))
	d.wantKnown(ipOf(4), true, "uma", "vic@example.com")
	d.wantKnown(ipOf(4), false, "ursula", "uma@example.com", "second@example.com")
	d.wantKnown(ipOf(1), false, "uma", "vic@example.com")

	uma.change("/account/email", "_method", "PRIMARY", "id", second)
	d.logIn("ursula", giteaPassword, from(5))
	d.wantKnown(ipOf(5), true, "ursula", "second@example.com")
	d.wantKnown(ipOf(5), false, "uma", "uma@example.com")
	d.wantIdentified()
}

func testWordPressAccounts(t *testing.T, trial presetTrial, site *phpSite) {
	logIn := func(d door, n int, name string) string {
		c := visitor(d.Client, n)
		if !trial.doors[0].try(c, name, appPassword) {
			t.Fatalf("%s cannot log in", name)
		}
		return c.From
	}
	d := behindWith(t, trial.app, "{}")
	d.wantKnown(logIn(d, 1, "mara"), false, "mara@example.com")
	d.wantKnown(logIn(d, 2, "mara@example.com"), true, "mara")
	d.wantKnown(logIn(d, 3, "mara"), true, "mara@example.com")

	// A user sets an address through the REST API, and no mail is sent to check it.
	run(t, site.php("-r", `require 'wp-load.php'; wp_insert_user(['user_login' => 'uma', 'user_email' => 'uma@example.com', 'user_pass' => $argv[1]]);`, appPassword))
	uma := visitor(trial.app.direct, 0)
	trial.doors[0].try(uma, "uma", appPassword)
	nonce := uma.Do("GET /wp-admin/admin-ajax.php?action=rest-nonce", "").Body
	got := uma.Do("POST /?rest_route=/wp/v2/users/me", webtest.Form("email", "new@example.com", "name", "mara", "nickname", "mara"), webtest.FormType, "X-WP-Nonce: "+nonce)
	if !strings.Contains(got.Body, `"email":"new@example.com"`) {
		t.Errorf("WordPress answers %s; if it now verifies addresses, the preset can read them", got.Body)
	}
	d.wantKnown(logIn(d, 4, "uma"), false, "new@example.com", "mara")
	d.wantIdentified()

	d = behindWith(t, trial.app, shownBlocks("apps.md", "yaml")[0])
	d.wantKnown(logIn(d, 5, "mara"), true, "mara@example.com")
}

func testWikiAccounts(t *testing.T, trial presetTrial) {
	d := behindWith(t, trial.app, "{}")
	logIn := func(n, door int, name string) string {
		c := visitor(d.Client, n)
		if !trial.doors[door].try(c, name, appPassword) || wikiUser(c) == c.From {
			t.Fatalf("%s cannot log in", name)
		}
		return c.From
	}
	for door := range trial.doors {
		d.wantKnown(logIn(door, door, "mara"), true, "Mara", "mara@example.com")
	}

	// Kofi enters an address, and does not confirm it.
	kofi := visitor(trial.app.direct, 0)
	logInToWiki(kofi, wikiLoginPage, "Kofi", appPassword)
	kofi.Do("POST /index.php?title=Special:ChangeEmail", webtest.Form("wpNewEmail", "eve@example.com", "wpEditToken", wikiToken(kofi, "csrf")), webtest.FormType)
	if !strings.Contains(kofi.Do("GET /api.php?action=query&meta=userinfo&uiprop=email&format=json", "").Body, "eve@example.com") {
		t.Fatal("the address has not been changed")
	}
	d.wantKnown(logIn(10, 0, "Kofi"), false, "eve@example.com", "Eve")
	d.wantIdentified()

	mail := startMailbox(t)
	d = behindWith(t, trial.app, "confirm: always\n"+mailAlone(mail))
	if got := logInToWiki(visitor(d.Client, 11), wikiLoginPage, "mara", appPassword); got.Status != 403 {
		t.Fatalf("her first login gets %d", got.Status)
	}
	mail.confirmation(1)
}

func testHubAccounts(t *testing.T, trial presetTrial) {
	d := behindWith(t, trial.app, "{}")
	c := visitor(d.Client, 0)
	logInToHub(c, "Evelyn", appPassword)
	d.wantKnown(c.From, true, "eve")
	if got := c.Do("GET /hub/home", ""); got.Status != 200 {
		t.Errorf("her session then gets %d", got.Status)
	}
	d.wantIdentified()
}
