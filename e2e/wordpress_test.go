//go:build unix

package e2e_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func wordPressForm(target string, pairs ...string) presetDoor {
	return presetDoor{target, func(c webtest.Client, user, password string) bool {
		form := webtest.Form(slices.Concat(pairs, []string{"log", user, "pwd", password})...)
		return setsCookie(c.Do("POST "+target, form, webtest.FormType), "wordpress_logged_in_")
	}}
}

// wordPressCall takes the parameters that come before the name.
func wordPressCall(method string, first ...string) presetDoor {
	return presetDoor{method, func(c webtest.Client, user, password string) bool {
		return isXMLRPCResult(callXMLRPC(c, "/xmlrpc.php", method, slices.Concat(first, []string{user, password})))
	}}
}

func TestWordPress(t *testing.T) {
	app, site := startWordPressSite(t)
	trial := presetTrial{
		app: app,
		doors: []presetDoor{
			wordPressForm("/wp-login.php"),
			wordPressForm("/wp-login.php/x?action=unknown", "interim-login", "1"),
			wordPressCall("wp.getUsersBlogs"),
			wordPressCall("wp.getProfile", "1"),
			wordPressCall("blogger.getRecentPosts", "key", "1"),
		},
		spellings: []string{"mara", "mara@example.com", "MARA", " mara ", "mára", "Mara@Example.COM", "mära", "ma<b>ra", "ma%41ra", "ma&x;ra", "ｍara", "ma\u200bra"},
		checked:   site.checked("mara"),
	}
	trial.run(t)
	t.Run("spellings", trial.testSpellingsAreReal)
	t.Run("characters", func(t *testing.T) {
		wantNoRewrittenNames(t, app, site, `require 'wp-load.php'; function clean($name) { return sanitize_user($name); }`)
	})
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "wp-login.php", "xmlrpc.php") })
	for name, test := range map[string]func(*testing.T, presetTrial, *phpSite){
		"tags in a name":        testWordPressTags,
		"every method":          testWordPressMethods,
		"a mobile app":          testWordPressMobileApp,
		"application passwords": testWordPressApplicationPasswords,
		"borrowed trust":        testWordPressBorrowedTrust,
		"a wave":                testAWaveOnWordPress,
		"accounts":              testWordPressAccounts,
		"a subdirectory":        testWordPressSubdirectory,
	} {
		t.Run(name, func(t *testing.T) { test(t, trial, site) })
	}
	t.Run("browser", func(t *testing.T) { useWordPress(t, behindPreset(t, app).Base) })
}

func testWordPressTags(t *testing.T, trial presetTrial, _ *phpSite) {
	c, before := behindPreset(t, trial.app), trial.checked()
	for i := range 40 {
		for _, door := range trial.doors {
			door.try(visitor(c, i), fmt.Sprintf("mara<x%d>", i), strconv.Itoa(i))
		}
	}
	if got := trial.checked() - before; got != 0 {
		t.Errorf("WordPress checked %d guesses", got)
	}
}

// Each method that WordPress lists gets the locked name in each place.
func testWordPressMethods(t *testing.T, trial presetTrial, _ *phpSite) {
	c := behindPreset(t, trial.app)
	trial.wantLocked(t, visitor(c, 0))
	list := callXMLRPC(c, "/xmlrpc.php", "system.listMethods", nil).Body
	methods := regexp.MustCompile(`<string>(.*?)</string>`).FindAllStringSubmatch(list, -1)
	if len(methods) < 70 {
		t.Fatalf("the list of methods is %s", list)
	}
	var closed []string
	before := trial.checked()
	for i, m := range methods {
		for place := range 4 {
			// The other names differ, so that none of them is locked and hides the result.
			params := slices.Repeat([]string{fmt.Sprint("other", i, "x", place)}, 7)
			params[place], params[place+1] = "mara", appPassword
			got := callXMLRPC(c, "/xmlrpc.php", m[1], params, fmt.Sprintf("X-Forwarded-For: 198.%d.%d.1", 18+place, i))
			if trial.checked() != before {
				t.Fatalf("%s checked the password after parameter %d", m[1], place+1)
			}
			if got.Status == 403 && place == 0 {
				closed = append(closed, m[1])
			}
		}
	}
	if slices.Sort(closed); !slices.Equal(closed, []string{"blogger.getUsersBlogs", "metaWeblog.getUsersBlogs", "system.multicall"}) {
		t.Errorf("these are closed: %v", closed)
	}

	if got := callXMLRPC(c, "/xmlrpc.php", "plugin.method", nil); !strings.Contains(got.Body, "open: [xmlrpc-plugins]") {
		t.Errorf("a plugin's method gets %d %s", got.Status, got.Body)
	}
	opened := behindPreset(t, trial.app, "open: [xmlrpc-plugins, xmlrpc-blogger-sites]")
	if got := callXMLRPC(opened, "/xmlrpc.php", "plugin.method", nil); !strings.Contains(got.Body, "does not exist") {
		t.Errorf("once opened, a plugin's method gets %d %s", got.Status, got.Body)
	}
	if !wordPressCall("blogger.getUsersBlogs", "key").try(opened, "mara", appPassword) {
		t.Error("once opened, blogger.getUsersBlogs does not work")
	}
}

func testWordPressMobileApp(t *testing.T, trial presetTrial, _ *phpSite) {
	c := behindPreset(t, trial.app)
	call := func(c webtest.Client, method, password, last string) webtest.Response {
		return callXMLRPC(c, "/xmlrpc.php", method, []string{"1", "mara", password, last})
	}
	member := func(name, value string) string {
		return "<member><name>" + name + "</name><value>" + value + "</value></member>"
	}
	text, _ := longText()
	post := "<struct>" + member("post_content", "<string><![CDATA["+text+"]]></string>") + "</struct>"
	bits := base64.StdEncoding.EncodeToString([]byte("%PDF-1.4\n" + strings.Repeat("x", 5<<20)))
	file := "<struct>" + member("name", "a.pdf") + member("type", "application/pdf") + member("bits", "<base64>"+bits+"</base64>") + "</struct>"

	phone := visitor(c, 0)
	if got := phone.Do("GET /xmlrpc.php?rsd", ""); !strings.Contains(got.Body, "apiLink") {
		t.Errorf("looking for the API gets %d %s", got.Status, got.Body)
	}
	for method, last := range map[string]string{"wp.newPost": post, "wp.uploadFile": file} {
		if got := call(phone, method, appPassword, last); !isXMLRPCResult(got) {
			t.Errorf("%s gets %d %s", method, got.Status, got.Body)
		}
	}
	for i := range ceiling + 1 {
		if got := call(visitor(c, 1), "wp.getPost", appPassword, "999999"); !strings.Contains(got.Body, "<int>404<") {
			t.Fatalf("asking for a deleted post, try %d gets %d %s", i+1, got.Status, got.Body)
		}
	}

	before := trial.checked()
	for i := range ceiling {
		call(visitor(c, 10+i), "wp.newPost", "guess-"+strconv.Itoa(i), post)
	}
	// WordPress goes by the last method that a call names.
	disguised := func(c webtest.Client) bool {
		return isXMLRPCResult(callXMLRPC(c, "/xmlrpc.php", "demo.sayHello", []string{"1", "mara", appPassword, post, "<struct><methodName>wp.newPost</methodName></struct>"}))
	}
	if disguised(visitor(c, 30)) || trial.checked()-before != ceiling/2 {
		t.Errorf("WordPress checked %d guesses in large calls", trial.checked()-before)
	}
	if disguised(trial.app.direct); trial.checked()-before != ceiling/2+1 {
		t.Error("WordPress itself does not take the disguised call, so it tests nothing")
	}
	if phone.Jar = nil; !isXMLRPCResult(call(phone, "wp.newPost", appPassword, post)) {
		t.Error("the phone cannot post from its known address while the name is locked")
	}
}

func testWordPressApplicationPasswords(t *testing.T, trial presetTrial, site *phpSite) {
	const create = `require 'wp-load.php'; echo WP_Application_Passwords::create_new_application_password(1, ['name' => 'test'])[0];`
	password := string(must(site.php("-r", create).Output()))
	defer run(t, site.php("-r", `require 'wp-load.php'; WP_Application_Passwords::delete_all_application_passwords(1);`))
	c := behindPreset(t, trial.app)
	publish := func(c webtest.Client, user, password string) int {
		text, _ := longText()
		return c.Do("POST /?rest_route=/wp/v2/posts", webtest.Form("content", text), webtest.FormType, basicHeader(user, password)).Status
	}
	if byName, byAddress := publish(visitor(c, 0), "mara", password), publish(visitor(c, 0), "mara@example.com", password); byName != 201 || byAddress != 201 {
		t.Fatalf("the right one gets %d and %d", byName, byAddress)
	}

	before := trial.checked()
	for i := range 40 {
		visitor(c, 1+i).Do("GET /?rest_route=/wp/v2/posts", "", basicHeader(trial.spellings[i%len(trial.spellings)], strconv.Itoa(i)))
	}
	if got := trial.checked() - before; got != ceiling {
		t.Errorf("WordPress checked %d guesses", got)
	}
	if stranger, known := publish(visitor(c, 50), "mara", password), publish(visitor(c, 0), "mara", password); stranger != 429 || known != 201 {
		t.Errorf("while the name is locked, a new address gets %d and a known one %d", stranger, known)
	}
	if got := c.Do("GET /", "", basicHeader("ck_"+strings.Repeat("a", 40), "cs_"+strings.Repeat("b", 40))).Status; got != 200 {
		t.Errorf("a key of WooCommerce's form gets %d", got)
	}
}

func testWordPressBorrowedTrust(t *testing.T, trial presetTrial, _ *phpSite) {
	c := behindPreset(t, trial.app)
	eve := visitor(c, 0)
	if !trial.doors[0].try(eve, "eve", appPassword) {
		t.Fatal("eve cannot log in")
	}
	for _, password := range []string{"0", "x"} {
		trial.doors[0].try(eve, "mara", password)
	}
	callXMLRPC(eve, "/xmlrpc.php", "wp.getProfile", []string{"mara", "eve", appPassword})
	trial.wantLocked(t, eve)

	form := webtest.Form("user_login", "mara@example.com", "user_email", "eve2@example.com")
	if got := eve.Do("POST /wp-login.php?action=register", form, webtest.FormType); got.Status != 403 {
		t.Errorf("registering mara's address as a name gets %d", got.Status)
	}
}

func testWordPressSubdirectory(t *testing.T, trial presetTrial, site *phpSite) {
	for _, script := range []string{"wp-login.php", "xmlrpc.php"} {
		site.put("blog/"+script, "<?php require __DIR__ . '/../"+script+"';")
	}
	c := behindPreset(t, trial.app)
	owner, door := visitor(c, 0), wordPressForm("/blog/wp-login.php")
	door.try(owner, "mara", appPassword)
	trial.wantLocked(t, visitor(c, 1))
	if door.try(visitor(c, 2), "mara", appPassword) || isXMLRPCResult(callXMLRPC(visitor(c, 2), "/blog/xmlrpc.php", "wp.getUsersBlogs", []string{"mara", appPassword})) {
		t.Error("the right password got in while the account was locked")
	}
	if !door.try(returning(owner, 3), "mara", appPassword) {
		t.Error("the owner's browser has earned no trust")
	}
}
