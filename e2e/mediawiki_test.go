//go:build unix

package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// wikiToken returns a token of some type for the client's session.
func wikiToken(c webtest.Client, kind string) string {
	answer := c.Do("GET /api.php?action=query&meta=tokens&format=json&type="+kind, "")
	return webtest.Decode[struct {
		Query struct{ Tokens map[string]string }
	}](c.T, answer).Query.Tokens[kind+"token"]
}

// postToWiki sends a form with a login token in the given field.
func postToWiki(c webtest.Client, target, tokenField string, pairs ...string) webtest.Response {
	return c.Do("POST "+target, webtest.Form(append(pairs, tokenField, wikiToken(c, "login"))...), webtest.FormType)
}

func logInToWiki(c webtest.Client, target, user, password string, pairs ...string) webtest.Response {
	return postToWiki(c, target, "wpLoginToken", append(pairs, "authAction", "login", "wpName", user, "wpPassword", password)...)
}

func wikiAPILogin(c webtest.Client, user, password string) bool {
	answer := postToWiki(c, "/api.php?format=json", "lgtoken", "action", "login", "lgname", user, "lgpassword", password)
	return strings.Contains(answer.Body, `"result":"Success"`)
}

func wikiClientLogin(c webtest.Client, pairs ...string) string {
	return postToWiki(c, "/api.php?format=json&action=clientlogin", "logintoken", append(pairs, "loginreturnurl", c.Base)...).Body
}

func wikiPageDoor(target string, pairs ...string) presetDoor {
	return presetDoor{target, func(c webtest.Client, user, password string) bool {
		return logInToWiki(c, target, user, password, pairs...).Cookie("wikiUserID") != ""
	}}
}

// wikiUser returns whom the wiki takes the client for, which is an address for a stranger.
func wikiUser(c webtest.Client) string {
	answer := c.Do("GET /api.php?action=query&meta=userinfo&format=json", "")
	return webtest.Decode[struct {
		Query struct{ UserInfo struct{ Name string } }
	}](c.T, answer).Query.UserInfo.Name
}

func TestMediaWiki(t *testing.T) {
	app, site := launchMediaWiki(t)
	trial := presetTrial{
		app: app,
		doors: []presetDoor{
			wikiPageDoor(wikiLoginPage),
			wikiPageDoor("/index.php?title=Main_Page", "title", "special:login"),
			{"login", wikiAPILogin},
			{"clientlogin", func(c webtest.Client, user, password string) bool {
				return strings.Contains(wikiClientLogin(c, "username", user, "password", password), `"status":"PASS"`)
			}},
		},
		spellings: []string{"Mara", "mara", " Mara  ", "_mara__", "User:Mara", "user : _mara", "Ma&lrm;ra", "Ma\u200era", "Mara\u3000"},
		checked:   site.checked("Mara"),
	}
	trial.run(t)
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "wpPassword", "form:lgpassword", "form:password") })
	for name, test := range map[string]func(*testing.T, presetTrial){
		"names":                   testWikiNames,
		"stored requests":         testWikiStoredRequests,
		"borrowed trust":          testWikiBorrowedTrust,
		"signed in":               testWikiSignedIn,
		"bots":                    testWikiBots,
		"codes":                   testWikiCodes,
		"codes under other names": testWikiCodesUnderOtherNames,
		"prompts and waves":       testWikiPromptsPutOffNoWave,
		"accounts":                testWikiAccounts,
		"sign-ups":                testWikiSignUps,
	} {
		t.Run(name, func(t *testing.T) { test(t, trial) })
	}
	t.Run("browser", func(t *testing.T) {
		c, server := guarded(t, app.direct.Base, "--app", app.name)
		if useMediaWiki(t, c.Base); strings.Contains(server.Output.String(), "login_failed") {
			t.Error("ordinary use has counted as a wrong password")
		}
	})
}

func testWikiNames(t *testing.T, trial presetTrial) {
	for _, name := range trial.spellings {
		if !trial.doors[0].try(visitor(trial.app.direct, 0), name, appPassword) {
			t.Errorf("MediaWiki itself does not take %q, so it tests nothing", name)
		}
	}
	c := behindPreset(t, trial.app)
	for _, name := range []string{"Józef Nowak", "józef  Nowak ", "Jo\u0301zef Nowak"} {
		if got := logInToWiki(visitor(c, 0), wikiLoginPage, name, appPassword); got.Cookie(deviceCookie) == "" {
			t.Errorf("%q gets %d and no trust", name, got.Status)
		}
	}
	if got := logInToWiki(visitor(c, 0), wikiLoginPage, "Józef_Nowak", appPassword).Status; got != 400 {
		t.Errorf("an underscore, which would be a new budget, gets %d", got)
	}
}

// This page keeps a request's fields in the session, and the next visit to the
// login page uses them in place of its own.
const wikiStorePage = "/index.php?title=Special:UserLogin/return"

func testWikiStoredRequests(t *testing.T, trial presetTrial) {
	c := behindPreset(t, trial.app)
	fields := func(c webtest.Client, password string) string {
		return webtest.Form("authAction", "login", "wpLoginToken", wikiToken(c, "login"), "wpName", "Mara", "wpPassword", password)
	}
	stores := []func(c webtest.Client, password string){
		func(c webtest.Client, password string) { c.Do("GET "+wikiStorePage+"&"+fields(c, password), "") },
		func(c webtest.Client, password string) { c.Do("POST "+wikiStorePage+"&"+fields(c, password), "") },
		func(c webtest.Client, password string) {
			c.Do("POST "+wikiStorePage, fields(c, password), webtest.FormType)
		},
		func(c webtest.Client, password string) { // with the name left for later
			c.Do("POST "+wikiStorePage, strings.Replace(fields(c, password), "&wpName=Mara", "", 1), webtest.FormType)
			c.Do("GET "+wikiLoginPage+"&wpName=Mara", "")
		},
		func(c webtest.Client, password string) { // in two halves
			c.Do("GET "+wikiStorePage+"&"+strings.Replace(fields(c, ""), "&wpPassword=", "", 1), "")
			c.Do("GET "+wikiLoginPage+"&wpPassword="+password, "")
		},
	}
	getsIn := func(c webtest.Client, way int, password string) bool {
		stores[way](c, password)
		c.Do("GET "+wikiLoginPage, "")
		return wikiUser(c) == "Mara"
	}

	before := trial.checked()
	for i := range 12 {
		getsIn(visitor(c, i), 2, "stored-"+strconv.Itoa(i))
	}
	if got := trial.checked() - before; got != ceiling {
		t.Errorf("MediaWiki checked %d stored guesses", got)
	}
	for way := range stores {
		if !getsIn(visitor(trial.app.direct, 0), way, appPassword) {
			t.Errorf("MediaWiki itself does not take way %d, so it tests nothing", way)
		}
		if getsIn(visitor(c, 20+way), way, appPassword) {
			t.Errorf("way %d got in while the account was locked", way)
		}
	}
}

func testWikiBorrowedTrust(t *testing.T, trial presetTrial) {
	for name, trick := range map[string]func(eve webtest.Client) webtest.Response{
		"her own stored password": func(eve webtest.Client) webtest.Response {
			logInToWiki(eve, wikiStorePage, "Eve", appPassword)
			return logInToWiki(eve, wikiLoginPage, "Mara", "x")
		},
		"a remember-me cookie": func(eve webtest.Client) webtest.Response {
			in := logInToWiki(eve, wikiLoginPage, "Eve", appPassword, "wpRemember", "1")
			cookies := "Cookie: " + in.Cookie("wikiUserID") + "; " + in.Cookie("wikiUserName") + "; " + in.Cookie("wikiToken")
			eve.Jar = nil
			return eve.Do("POST /index.php?title=Special:UserLogin/return", "wpName=Mara&wpPassword=x", webtest.FormType, cookies)
		},
		"a new account that looks alike": func(eve webtest.Client) webtest.Response {
			if signUpAtWiki(eve, "MARA", appPassword, appPassword); wikiUser(eve) != "MARA" {
				t.Error("no account was created")
			}
			logInToWiki(eve, wikiStorePage, "MARA", appPassword)
			return logInToWiki(eve, wikiLoginPage, "Mara", "x")
		},
	} {
		t.Run(name, func(t *testing.T) {
			eve := visitor(behindPreset(t, trial.app), 0)
			if got := trick(eve); got.Status != 302 || got.Cookie("wikiUserID") == "" {
				t.Errorf("the answer is %d %v, which does not look like a login and so tests nothing", got.Status, got.Header)
			}
			trial.wantLocked(t, eve)
		})
	}
}

func testWikiSignedIn(t *testing.T, trial presetTrial) {
	c := visitor(behindPreset(t, trial.app), 0)
	logInToWiki(c, wikiLoginPage, "Eve", appPassword)
	if got := wikiUser(visitor(c, 7)); got != "127.8.0.1" {
		t.Errorf("MediaWiki takes a visitor for %s", got)
	}
	if got := logInToWiki(c, wikiLoginPage, "Eve", appPassword, "force", "LinkAccounts"); got.Cookie(deviceCookie) == "" {
		t.Errorf("confirming the password gets %d %v", got.Status, got.Header)
	}
	form := webtest.Form("action", "changeauthenticationdata", "changeauthrequest", `MediaWiki\Auth\PasswordAuthenticationRequest`,
		"password", appPassword, "retype", appPassword, "changeauthtoken", wikiToken(c, "csrf"))
	if got := c.Do("POST /api.php?format=json", form, webtest.FormType); !strings.Contains(got.Body, `"status":"success"`) {
		t.Errorf("changing the password gets %d %s", got.Status, got.Body)
	}
	// Older bots send the password once without a token, to be given one.
	for i := range ceiling + 1 {
		form := webtest.Form("action", "login", "lgname", "Eve", "lgpassword", strconv.Itoa(i))
		if got := visitor(c, 1).Do("POST /api.php?format=json", form, webtest.FormType); !strings.Contains(got.Body, "NeedToken") {
			t.Fatalf("with no token, try %d gets %d", i, got.Status)
		}
	}
}

func testWikiBots(t *testing.T, trial presetTrial) {
	c := behindPreset(t, trial.app)
	known := visitor(c, 0)
	if !wikiAPILogin(known, "Mara", "my_bot@"+wikiBotPassword) {
		t.Error("a bot cannot log in under the account's name")
	}
	trial.wantLocked(t, visitor(c, 1))
	if wikiAPILogin(visitor(c, 2), "Mara", "my_bot@"+wikiBotPassword) {
		t.Error("a bot at a new address got in under the locked name")
	}
	if !wikiAPILogin(visitor(c, 0), "Mara", "my_bot@"+wikiBotPassword) || !wikiAPILogin(visitor(c, 3), "Mara@my_bot", wikiBotPassword) {
		t.Error("a bot cannot log in from its known address, or under its own name")
	}
}

func testWikiCodes(t *testing.T, trial presetTrial) {
	c := behindPreset(t, trial.app)
	onPage := func(c webtest.Client, code string) webtest.Response {
		logInToWiki(c, wikiLoginPage, "Ida", appPassword)
		return postToWiki(c, wikiLoginPage, "wpLoginToken", "authAction", "login-continue", "OATHToken", code)
	}
	owner := visitor(c, 0)
	if got := onPage(owner, totp(wikiCodeSecret, 0)); got.Status != 302 || got.Cookie(deviceCookie) == "" {
		t.Fatalf("both factors get %d %v", got.Status, got.Header)
	}

	checked := 0
	for i := range 16 {
		thief, code, answer := visitor(c, 1+i), strconv.Itoa(100_000+i), ""
		if i%2 == 0 {
			answer = onPage(thief, code).Body
		} else {
			wikiClientLogin(thief, "username", "ida", "password", appPassword)
			answer = wikiClientLogin(thief, "logincontinue", "1", "OATHToken", code)
		}
		if strings.Contains(answer, "Verification failed") {
			checked++
		}
	}
	if checked != ceiling {
		t.Errorf("MediaWiki checked %d codes", checked)
	}

	for i := range ceiling {
		logInToWiki(visitor(c, 50+i), wikiLoginPage, "Ida", "guess-"+strconv.Itoa(i))
	}
	if got := logInToWiki(visitor(c, 1), wikiLoginPage, "Ida", appPassword).Status; got != 429 {
		t.Errorf("the password alone made an address known: got %d", got)
	}
	if got := onPage(returning(owner, 100), totp(wikiCodeSecret, 1)).Status; got != 302 {
		t.Errorf("with both ceilings spent, the owner's browser gets %d", got)
	}
}

// Someone who has Ida's password begins her login, and then has the prompt for her
// code shown in answer to a login under a new name.
func testWikiCodesUnderOtherNames(t *testing.T, trial presetTrial) {
	for name, begin := range map[string]func(thief webtest.Client){
		"on the page":     func(thief webtest.Client) { logInToWiki(thief, wikiLoginPage, "Ida", appPassword) },
		"by action=login": func(thief webtest.Client) { wikiAPILogin(thief, "Ida", appPassword) },
		"by a stored request": func(thief webtest.Client) {
			logInToWiki(thief, wikiStorePage, "Ida", appPassword)
			thief.Do("GET "+wikiLoginPage, "")
		},
	} {
		c, checked := behindPreset(t, trial.app), 0
		for i := range ceiling + 2 {
			thief, n := visitor(c, i), strconv.Itoa(100_000+i)
			begin(thief)
			postToWiki(thief, wikiLoginPage, "wpLoginToken", "authAction", "login-continue", "wpName", "Decoy"+n, "wpPassword", "x")
			for _, code := range []string{n, "2" + n[1:]} {
				if strings.Contains(wikiClientLogin(thief, "logincontinue", "1", "OATHToken", code), "Verification failed") {
					checked++
				}
			}
		}
		if checked != ceiling {
			t.Errorf("%s: MediaWiki checked %d codes", name, checked)
		}
	}
}

// signUpAtWiki sends the form for a new account.
func signUpAtWiki(c webtest.Client, user, password, again string) webtest.Response {
	form := webtest.Form("authAction", "create", "wpCreateaccountToken", wikiToken(c, "createaccount"),
		"wpName", user, "wpPassword", password, "retype", again)
	return c.Do("POST /index.php?title=Special:CreateAccount", form, webtest.FormType)
}

func testWikiSignUps(t *testing.T, trial presetTrial) {
	c, server := guarded(t, trial.app.direct.Base, "--app", trial.app.name)
	for i := range ceiling + 1 {
		if got := signUpAtWiki(visitor(c, 0), "Mara", appPassword, "mistyped-"+strconv.Itoa(i)); got.Status != 200 {
			t.Fatalf("form %d for a new account gets %d", i+1, got.Status)
		}
	}
	if server.Stop(); strings.Contains(server.Output.String(), "login_failed") {
		t.Error("it has counted as a wrong password")
	}
}

// A right password takes a little off the debt that starts a wave. None of these
// answers may, since a client can have each for any name, without its password.
func testWikiPromptsPutOffNoWave(t *testing.T, trial presetTrial) {
	const rawPage = "/index.php?title=Aborted&action=raw&ctype=application/json"
	author := visitor(trial.app.direct, 0)
	text := `"result":"Aborted","reason":"Authentication requires user interaction "clientlogin":{"status":"UI"`
	author.Do("POST /api.php?format=json", webtest.Form("action", "edit", "title", "Aborted", "text", text, "token", wikiToken(author, "csrf")), webtest.FormType)

	for name, trick := range map[string]struct {
		answerFor func(c webtest.Client, user string) string
		has       string
	}{
		"the form for a new account": {func(c webtest.Client, user string) string {
			return signUpAtWiki(c, user, "x", "y").Body
		}, `id="wpRetype"`},
		"a login from another origin": {func(c webtest.Client, user string) string {
			return postToWiki(c, "/api.php?format=json&origin=*", "lgtoken", "action", "login", "lgname", user, "lgpassword", "x").Body
		}, `"result":"Aborted"`},
		"a page of one's own": {func(c webtest.Client, user string) string {
			return postToWiki(c, rawPage, "logintoken", "username", user, "password", "x").Body
		}, text},
		"one's own prompt for a code": {func(c webtest.Client, user string) string {
			logInToWiki(c, wikiLoginPage, "Ida", appPassword)
			return postToWiki(c, wikiLoginPage, "wpLoginToken", "authAction", "login-continue", "wpName", user, "wpPassword", "x").Body
		}, `id="wpOATHToken"`},
	} {
		c, server := guarded(t, trial.app.direct.Base, "--app", trial.app.name)
		fail := func(from, to int) {
			for i := from; i < to; i++ {
				door{c, server}.admin("POST /api/v0/record", fmt.Sprintf(`{"user":"user%d","ip":"198.18.%[1]d.1"}`, i))
			}
		}
		fail(0, 90)
		for i := range 4 {
			if got := trick.answerFor(visitor(c, i), "Decoy"+strconv.Itoa(i)); !strings.Contains(got, trick.has) {
				t.Errorf("%s: the answer does not have %s, so it tests nothing: %.200s", name, trick.has, got)
			}
		}
		fail(90, 101) // one more than a wave needs, for what has drained and for Ida's own password
		if got := logInToWiki(visitor(c, 9), wikiLoginPage, "Eve", appPassword).Status; got != 429 {
			t.Errorf("%s: after 101 failures a stranger gets %d, and no challenge", name, got)
		}
	}
}

// useMediaWiki resets a password, logs in, saves 100 KB and uploads 5 MB.
func useMediaWiki(t *testing.T, base string) {
	b := startBrowser(t)
	logIn := func(user, password string) {
		b.visit(base + wikiLoginPage)
		b.fill("#wpName1", user, "#wpPassword1", password)
		b.click("#wpLoginAttempt")
	}

	b.visit(base + "/index.php?title=Special:PasswordReset")
	b.fill("[name=wpUsername]", "Eve")
	b.click(".mw-htmlform [type=submit]")
	b.see("password reset email will be sent")
	var mailed [][]string
	webtest.Eventually(t, "a temporary password", func() bool {
		mail := webtest.Client{T: t, Base: base}.Do("GET /sent-mail.txt", "").Body
		mailed = regexp.MustCompile(`Temporary password:\s+(\S+)`).FindAllStringSubmatch(mail, -1)
		return mailed != nil
	})
	logIn("Eve", mailed[len(mailed)-1][1])
	b.fill("[name=wpPassword]", appPassword, "[name=retype]", appPassword)
	b.click("#wpLoginAttempt")
	b.await(`RLCONF.wgUserName == "Eve"`)

	logIn("mara", appPassword)
	b.await(`RLCONF.wgUserName == "Mara"`)

	text, lastWord := longText()
	b.visit(base + "/index.php?action=edit&title=" + lastWord)
	b.fill("#wpTextbox1", text)
	b.click("#wpSave")
	b.await(`RLCONF.wgAction == "view"`)
	b.see("harmless. " + lastWord)

	path, name := largeFile(t)
	b.visit(base + "/index.php?title=Special:Upload")
	b.attach("#wpUploadFile", path)
	b.fill("#wpDestFile", "F"+name)
	b.click("[name=wpUpload]")
	b.see("file size: 5 MB")
}
