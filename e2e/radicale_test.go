//go:build unix

package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// radicaleDoor asks for something that only mara may have.
func radicaleDoor(line string, status int, headers ...string) presetDoor {
	return presetDoor{line, func(c webtest.Client, user, password string) bool {
		return c.Do(line, "", append(headers, basicAs(user, password))...).Status == status
	}}
}

func TestRadicale(t *testing.T) {
	app, server := launchRadicale(t)
	trial := presetTrial{
		app: app,
		doors: []presetDoor{
			radicaleDoor("PROPFIND /mara/", 207),
			radicaleDoor("PROPFIND //mara/x/../", 207, "Content-Type: text/xml; charset=ISO-8859-1"),
			radicaleDoor("GET /mara/missing.ics", 404),
			radicaleDoor("DELETE /mara/missing.ics", 404),
		},
		spellings: []string{"mara"},
		checked:   func() int { return countLogged(server, app, "/mark", `Failed login attempt .*: 'mara'`) },
		noCookies: true,
	}
	trial.run(t)
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "GET /.web/") })
	t.Run("charsets", func(t *testing.T) { testRadicaleCharsets(t, trial) })
	t.Run("browser", func(t *testing.T) { useRadicale(t, behindPreset(t, app).Base) })
}

func testRadicaleCharsets(t *testing.T, trial presetTrial) {
	propfind := func(c webtest.Client, path, credentials, charset string) int {
		header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
		return c.Do("PROPFIND "+path, "", header, "Content-Type: text/xml; charset="+charset).Status
	}
	c := visitor(behindPreset(t, trial.app), 0)
	if got := propfind(c, "/j%C3%B3zef/", "józef:"+appPassword, "utf-8"); got != 207 {
		t.Errorf("a name that is not ASCII gets %d", got)
	}
	if got := c.Do("PROPFIND /mara/", "", "Content-Type: text/xml; charset=utf-8").Status; got != 401 {
		t.Errorf("a program's first request, which has no credentials, gets %d", got)
	}

	// None of these may work even while nothing is locked, since each would be a new name.
	for i, disguise := range []struct{ path, credentials, charset string }{
		{"/mara/", "+AG0-ara:" + appPassword, "utf-7"},
		{"/mara/", "mara+ADo-" + appPassword, "utf-7"},
		{"/mara/", `\x6dara:` + appPassword, "unicode_escape"},
		{"/mara/", strings.Join(strings.Split("mara:"+appPassword, ""), "\x00") + "\x00", "utf-16-le"},
		{"/j%C3%B3zef/", "j\xf3zef:" + appPassword, "utf-8"},
		{"/colin/", "colin+ADo-" + appPassword + ":", "utf-7"},
	} {
		if got := propfind(trial.app.direct, disguise.path, disguise.credentials, disguise.charset); got != 207 {
			t.Errorf("Radicale itself answers disguise %d with %d, so it tests nothing", i, got)
		}
		if got := propfind(visitor(c, 1+i), disguise.path, disguise.credentials, disguise.charset); got < 400 || got > 403 {
			t.Errorf("disguise %d gets %d", i, got)
		}
	}
}

// useRadicale logs in to its pages, and uploads a calendar of 5 MB.
func useRadicale(t *testing.T, base string) {
	b := startBrowser(t)
	b.visit(base + "/.web/")
	b.fill("#loginscene [data-name=user]", "mara", "#loginscene [data-name=password]", appPassword)
	b.script(`document.querySelector("#loginscene [type=submit]").click()`)
	b.see("Create new addressbook or calendar")

	name := rand.Text()
	// The bulk is outside the event, since Radicale takes seconds to write out a large one.
	calendar := "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:test\r\nX-WR-CALNAME:" + name + "\r\nX-BULK:" + strings.Repeat("x", 5<<20) +
		"\r\nBEGIN:VEVENT\r\nUID:1\r\nDTSTART:20300101T090000Z\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
	b.script(`HTMLInputElement.prototype.click = function() { document.body.append(this); this.id = "chosen" }`) // in place of the file dialog
	b.script(`document.querySelector("#collectionsscene [data-name=upload]").click()`)
	b.attach("#chosen", write(t, t.TempDir(), name+".ics", calendar))
	b.await(`!document.querySelector("#collectionsscene.hidden") && document.body.innerText.includes("` + name + `")`)
}
