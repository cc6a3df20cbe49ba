//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const hubTokens = "POST /hub/api/users/mara/tokens"

func logInToHub(c webtest.Client, user, password string) bool {
	xsrf := strings.TrimPrefix(c.Do("GET /hub/login", "").Cookie("_xsrf"), "_xsrf=")
	form := webtest.Form("_xsrf", xsrf, "username", user, "password", password)
	return c.Do("POST /hub/login", form, webtest.FormType).Cookie("jupyterhub-hub-login") != ""
}

func hubAuth(user, password string) string {
	return fmt.Sprintf(`{"auth":{"username":%s,"password":%s}}`, must(json.Marshal(user)), must(json.Marshal(password)))
}

func hubTokenDoor(name string, headers ...string) presetDoor {
	return presetDoor{name, func(c webtest.Client, user, password string) bool {
		return c.Do(hubTokens, hubAuth(user, password), headers...).Status == 201
	}}
}

func TestJupyterHub(t *testing.T) {
	app, hub := launchJupyterHub(t)
	trial := presetTrial{
		app: app,
		doors: []presetDoor{
			{"the form", logInToHub},
			hubTokenDoor("a token", jsonType),
			hubTokenDoor("a token, beside an unknown one", jsonType, "Authorization: token unknown"),
		},
		spellings: []string{"mara", "MARA", " Mara ", "mara\u00a0", "\x01mara", "mara\x00"},
		checked:   func() int { return countLogged(hub, app, "/hub/mark", `Checked a password for 'mara'`) },
	}
	trial.run(t)
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "POST /hub/login", "/tokens") })
	t.Run("disguised JSON", func(t *testing.T) { testHubDisguisedJSON(t, trial) })
	t.Run("accounts", func(t *testing.T) { testHubAccounts(t, trial) })
	t.Run("signed in", func(t *testing.T) { testHubSignedIn(t, trial) })
	t.Run("a name that is not ASCII", func(t *testing.T) {
		if !logInToHub(visitor(behindPreset(t, app), 0), "Józef", appPassword) {
			t.Error("it cannot log in")
		}
	})
	t.Run("browser", func(t *testing.T) { useJupyterHub(t, behindPreset(t, app).Base) })
}

// The hub reads a body as JSON whatever its type, and takes the last of two equal keys.
func testHubDisguisedJSON(t *testing.T, trial presetTrial) {
	c := visitor(behindPreset(t, trial.app), 0)
	trial.wantLocked(t, c)
	right, padding := hubAuth("mara", appPassword), strings.Repeat("x", 100_000)
	for i, disguise := range [][2]string{
		{right, "Accept: */*"},
		{right, "Content-Type: text/plain"},
		{right, webtest.FormType},
		{right, "Content-Type: application/json; charset=utf-16"},
		{"\x0b\x0c" + right, "Content-Type: text/plain"},
		{strings.Replace(right, "password", `p\u0061ssword`, 1), jsonType},
		{strings.Replace(right, "password", `p\u0061ssword`, 1), "Content-Type: text/plain"},
		{strings.Replace(right, `{"auth"`, `{"auth":{},"auth"`, 1), jsonType},
		{strings.Replace(right, `"username"`, `"username":"eve","username"`, 1), jsonType},
		{strings.Replace(right, `{"auth"`, `{"x":NaN,"auth"`, 1), jsonType},
		{strings.Replace(right, `{"auth"`, `{"x":"`+padding+`","auth"`, 1), jsonType},
		{strings.Replace(right, `{"auth"`, `{"x":"`+padding+`","auth"`, 1), "Content-Type: image/png"},
	} {
		if got := trial.app.direct.Do(hubTokens, disguise[0], disguise[1]).Status; got != 201 {
			t.Errorf("the hub itself answers disguise %d with %d, so it tests nothing", i, got)
		}
		if got := c.Do(hubTokens, disguise[0], disguise[1]).Status; got < 400 {
			t.Errorf("disguise %d gets %d", i, got)
		}
	}
}

func testHubSignedIn(t *testing.T, trial presetTrial) {
	const evesTokens = "POST /hub/api/users/eve/tokens"
	eve := visitor(behindPreset(t, trial.app), 0)
	token := "Authorization: token " + webtest.Decode[struct{ Token string }](t, eve.Do(evesTokens, hubAuth("eve", appPassword), jsonType)).Token
	for _, body := range []string{"", `{"note":"a script"}`, hubAuth("mara", "unchecked")} {
		if got := eve.Do(evesTokens, body, token, jsonType).Status; got != 201 {
			t.Errorf("with a token, the body %q gets %d", body, got)
		}
	}

	eve.Do(evesTokens+"?token="+strings.Fields(token)[2], hubAuth("mara", "z"), jsonType)

	logInToHub(eve, "eve", appPassword)
	eve.Do("GET /hub/token", "")
	xsrf := door{Client: webtest.Client{Base: eve.Base + "/hub/", Jar: eve.Jar}}.cookie("_xsrf")
	if got := eve.Do(evesTokens, "{}", jsonType, "X-XSRFToken: "+xsrf).Status; got != 201 {
		t.Errorf("with a cookie, the page of tokens gets %d", got)
	}
	eve.Do(evesTokens, hubAuth("mara", "x"), jsonType, "X-XSRFToken: "+xsrf)
	eve.Do("POST /hub/login", webtest.Form("_xsrf", xsrf, "username", "mara", "password", "y"), webtest.FormType)
	trial.wantLocked(t, eve)
}

// useJupyterHub logs in, starts the user's server, saves 100 KB and 5 MB there as
// JupyterLab would, and opens a WebSocket.
func useJupyterHub(t *testing.T, base string) {
	b := startBrowser(t)
	b.visit(base + "/hub/login")
	b.fill("#username_input", "mara", "#password_input", appPassword)
	b.click("#login_submit")
	b.click("#start")
	b.await(`location.pathname.startsWith("/user/mara/")`)
	b.visit(base + "/user/mara/view/missing.txt") // unlike its front page, this needs the hub's login
	b.visit(base + "/user/mara/")
	b.see("A Jupyter Server is running")

	text, _ := longText()
	b.script(`(async () => {
		const headers = {"X-XSRFToken": document.cookie.match(/_xsrf=([^;]*)/)[1]}, sizes = []
		for (const content of [%s, "x".repeat(5 << 20)]) {
			const body = JSON.stringify({type: "file", format: "text", content})
			sizes.push((await (await fetch("/user/mara/api/contents/saved.txt", {method: "PUT", headers, body})).json()).size)
		}
		new WebSocket(location.origin.replace("http", "ws") + "/user/mara/api/events/subscribe").onopen = () => document.body.append("Saved " + sizes)
	})()`, text)
	b.see(fmt.Sprintf("Saved %d,%d", len(text), 5<<20))
}
