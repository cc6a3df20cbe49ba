//go:build unix

package e2e_test

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const dokuWikiRPC = "/lib/exe/xmlrpc.php"

func dokuWikiDoor(name string, send func(c webtest.Client, user, password string) webtest.Response) presetDoor {
	return presetDoor{name, func(c webtest.Client, user, password string) bool {
		return setsCookie(send(c, user, password), "DW")
	}}
}

func logInToDokuWiki(c webtest.Client, user, password string) webtest.Response {
	return c.Do("POST /doku.php", webtest.Form("do", "login", "u", user, "p", password, "r", "1"), webtest.FormType)
}

func TestDokuWiki(t *testing.T) {
	app, site := startDokuWikiSite(t)
	trial := presetTrial{
		app: app,
		doors: []presetDoor{
			dokuWikiDoor("form", logInToDokuWiki),
			dokuWikiDoor("query", func(c webtest.Client, user, password string) webtest.Response {
				return c.Do("GET /feed.php?"+webtest.Form("u", user, "p", password), "")
			}),
			dokuWikiDoor("Basic", func(c webtest.Client, user, password string) webtest.Response {
				return c.Do("GET /lib/exe/fetch.php?media=wiki:dokuwiki-128.png", "", basicHeader(user, password))
			}),
			dokuWikiDoor("XML-RPC", func(c webtest.Client, user, password string) webtest.Response {
				return callXMLRPC(c, dokuWikiRPC, "dokuwiki.login", []string{user, password})
			}),
		},
		spellings: []string{"mara", "MARA", " mara ", "_mara.-", "mára", "mara!!", "ma\x01ra", "/mara;", "mara\u00a0"},
		checked:   site.checked("mara"),
	}
	trial.run(t)
	t.Run("spellings", trial.testSpellingsAreReal)
	t.Run("characters", func(t *testing.T) {
		wantNoRewrittenNames(t, app, site, `require 'inc/init.php'; function clean($name) { return $GLOBALS['auth']->cleanUser(stripctl($name)); }`)
	})
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "form:p", "query:p", "xmlrpc.php", "basic") })
	for name, test := range map[string]func(*testing.T, presetTrial){
		"other ways in":    testDokuWikiOtherWays,
		"borrowed trust":   testDokuWikiBorrowedTrust,
		"present password": testDokuWikiPresentPassword,
		"a script":         testDokuWikiScript,
	} {
		t.Run(name, func(t *testing.T) { test(t, trial) })
	}
	t.Run("names", func(t *testing.T) { testDokuWikiNames(t, trial, site) })
	t.Run("browser", func(t *testing.T) { useDokuWiki(t, behindPreset(t, app).Base) })
}

func testDokuWikiOtherWays(t *testing.T, trial presetTrial) {
	c := behindPreset(t, trial.app)
	trial.wantLocked(t, visitor(c, 0))
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for name, send := range map[string]func(c webtest.Client) webtest.Response{
		// Eve makes her guess her own password, and changes the name in her cookie.
		"another name in the cookie": func(c webtest.Client) webtest.Response {
			cookie := regexp.MustCompile(`DW\w+=[^;]+`).FindString(strings.Join(logInToDokuWiki(c, "eve", appPassword).Header["Set-Cookie"], ";"))
			c.Jar = nil
			return c.Do("GET /doku.php", "", "Cookie: "+strings.Replace(cookie, encode("eve"), encode("mara"), 1))
		},
		"another scheme": func(c webtest.Client) webtest.Response {
			return c.Do("GET /doku.php", "", "Authorization: Bearer "+encode("mara:"+appPassword))
		},
		"the name in the query": func(c webtest.Client) webtest.Response {
			return c.Do("POST /doku.php?u=mara", "p="+appPassword, webtest.FormType)
		},
		"the password in the query": func(c webtest.Client) webtest.Response {
			return c.Do("POST /doku.php?p="+appPassword, "u=mara", webtest.FormType)
		},
		"after a long text": func(c webtest.Client) webtest.Response {
			text, _ := longText()
			return c.Do("POST /doku.php", webtest.Form("a", text, "p", appPassword, "u", "mara"), webtest.FormType)
		},
		"Basic beside a name that is none": func(c webtest.Client) webtest.Response {
			return c.Do("GET /doku.php?u=0&p=x", "", basicHeader("mara", appPassword))
		},
	} {
		before := trial.checked()
		if send(visitor(c, 1)); trial.checked() != before {
			t.Errorf("%s: the password was checked while the account was locked", name)
		}
		if send(visitor(trial.app.direct, 1)); trial.checked() == before {
			t.Errorf("%s: DokuWiki itself does not take it, so it tests nothing", name)
		}
	}
}

func testDokuWikiBorrowedTrust(t *testing.T, trial presetTrial) {
	eve := visitor(behindPreset(t, trial.app), 0)
	for _, door := range trial.doors {
		logInToDokuWiki(eve, "eve", appPassword)
		door.try(eve, "mara", "x")
	}
	callXMLRPC(eve, dokuWikiRPC, "dokuwiki.login", []string{"mara", "x"}, basicHeader("eve", appPassword))
	callXMLRPC(eve, dokuWikiRPC, "dokuwiki.login", []string{"eve", appPassword}, basicHeader("mara", "x"))
	eve.Do("GET /doku.php?u=eve&p="+appPassword, "", basicHeader("mara", "x"))
	trial.wantLocked(t, eve)
}

func testDokuWikiPresentPassword(t *testing.T, trial presetTrial) {
	c := visitor(behindPreset(t, trial.app), 0)
	logInToDokuWiki(c, "mara", appPassword)
	rename := func(c webtest.Client, name, password string) webtest.Response {
		token := regexp.MustCompile(`name="sectok" value="(\w+)"`).FindStringSubmatch(c.Do("GET /doku.php?do=profile", "").Body)
		if token == nil {
			t.Fatal("the session does not work from another address")
		}
		form := webtest.Form("do", "profile", "save", "1", "sectok", token[1], "fullname", name, "email", "mara@example.com", "oldpass", password)
		return c.Do("POST /doku.php", form, webtest.FormType)
	}
	// This is right, and must leave the whole budget to be spent below.
	if got := rename(withSessionOf(c, 99), "Mara K", appPassword); !strings.Contains(got.Body, "successfully updated") {
		t.Errorf("the right password gets %d", got.Status)
	}
	checked := 0
	for i := range 40 {
		if strings.Contains(rename(withSessionOf(c, 1+i), "Thief", "guess-"+strconv.Itoa(i)).Body, "password was wrong") {
			checked++
		}
	}
	if checked != ceiling/2 {
		t.Errorf("DokuWiki checked %d guesses", checked)
	}
}

func testDokuWikiScript(t *testing.T, trial presetTrial) {
	c := behindPreset(t, trial.app)
	text, _ := longText()
	save := func(c webtest.Client, headers ...string) {
		t.Helper()
		if got := callXMLRPC(c, dokuWikiRPC, "wiki.putPage", []string{"scripted", text, "<struct></struct>"}, headers...); !isXMLRPCResult(got) {
			t.Errorf("saving 100 KB gets %d %s", got.Status, got.Body)
		}
	}
	save(c, basicHeader("eve", appPassword))
	c = visitor(c, 0)
	callXMLRPC(c, dokuWikiRPC, "dokuwiki.login", []string{"eve", appPassword})
	save(c)
}

func testDokuWikiNames(t *testing.T, trial presetTrial, site *phpSite) {
	c := behindPreset(t, trial.app)
	for i, name := range []string{"Józef Nowak", "Мария", "田中", "ida@example.com"} {
		run(t, site.php("-r", `require 'inc/init.php'; $auth->createUser($auth->cleanUser($argv[1]), $argv[2], 'Someone', 'a@example.com');`, name, appPassword))
		if got := logInToDokuWiki(visitor(c, i), name, appPassword); got.Cookie(deviceCookie) == "" {
			t.Errorf("%q gets %d and no trust", name, got.Status)
		}
	}
}
