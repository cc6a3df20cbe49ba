//go:build unix

package e2e_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// Each function here is an ordinary day with one app, in Chromium, through whatever
// stands at a base URL. It leaves mara's password as it was.

// useWordPress resets a password, logs in, saves 100 KB in the block editor and uploads 5 MB.
func useWordPress(t *testing.T, base string) {
	b := startBrowser(t)
	b.visit(base + "/wp-login.php?action=lostpassword")
	b.fill("#user_login", "eve")
	b.click("#wp-submit")
	b.see("Check your email")
	b.visit(mailedLink(t, base, `/wp-login.php\?\S*action=rp\S*`))
	b.await(`document.querySelector("#pass1").value`) // a script suggests a password
	b.fill("#pass1", appPassword, "#pass2", appPassword)
	b.script(`document.querySelector("#wp-submit").disabled = false`)
	b.click("#wp-submit")
	b.see("Your password has been reset")

	b.visit(base + "/wp-login.php")
	b.fill("#user_login", "eve@example.com", "#user_pass", appPassword)
	b.click("#wp-submit")
	b.see("Howdy, eve")

	text, lastWord := longText()
	b.visit(base + "/wp-admin/post-new.php")
	b.await(`wp.data.select("core/editor").getCurrentPostId()`)
	b.script(`const editor = wp.data.dispatch("core/editor");
		editor.editPost({title: "Long", status: "publish", content: %s});
		editor.savePost()`, text)
	b.await(`wp.data.select("core/editor").isCurrentPostPublished()`)
	b.script(`location = wp.data.select("core/editor").getPermalink()`)
	b.await(`document.querySelector(".entry-content").innerText.includes("` + lastWord + `")`)

	path, name := largeFile(t)
	b.visit(base + "/wp-admin/media-new.php?browser-uploader")
	b.attach("#async-upload", path)
	b.click("#html-upload")
	b.visit(base + "/wp-admin/upload.php?mode=list")
	b.see(name)
}

// useRoundcube logs in, attaches 5 MB to a message of 100 KB, saves that, and
// changes the password. Roundcube has no reset.
func useRoundcube(t *testing.T, base string) {
	b := startBrowser(t)
	b.visit(base + "/")
	b.fill("#rcmloginuser", "eve", "#rcmloginpwd", appPassword)
	b.click("#rcmloginsubmit")
	b.await(`rcmail.env.task == "mail"`)

	text, lastWord := longText()
	path, name := largeFile(t)
	b.visit(base + "/?_task=mail&_action=compose")
	b.fill("#compose-subject", lastWord, "#composebody", text)
	b.attach("input[type=file][name='_attachments[]']", path)
	b.await(`Object.values(rcmail.env.attachments).some(a => a.complete && a.name == "` + name + `")`)
	b.script(`rcmail.command("savedraft")`)
	b.await(`rcmail.env.draft_id`)
	b.script(`rcmail.compose_skip_unsavedcheck = true; location = "/?_task=mail&_action=show&_mbox=Drafts&_uid=" + rcmail.env.draft_id`)
	b.await(`document.querySelector("#messagebody").innerText.includes("` + lastWord + `")`)
	b.see(name)

	for _, change := range [][2]string{{appPassword, "for-a-moment-only"}, {"for-a-moment-only", appPassword}} {
		b.visit(base + "/?_task=settings&_action=plugin.password")
		b.fill("#curpasswd", change[0], "#newpasswd", change[1], "#confpasswd", change[1])
		b.click(".formbuttons .submit")
		b.see("Successfully saved")
		saved := time.Now().Unix()
		webtest.Eventually(t, "the next second, before which Dovecot does not read its passwords again", func() bool { return time.Now().Unix() > saved })
	}
}

// useDokuWiki resets a password, logs in, changes it back, saves 100 KB, searches and uploads 5 MB.
func useDokuWiki(t *testing.T, base string) {
	b := startBrowser(t)
	b.visit(base + "/doku.php?do=resendpwd")
	b.fill("#dw__resendpwd [name=login]", "eve")
	b.click("#dw__resendpwd [type=submit]")
	b.visit(lastInEncodedMail(t, base, `(http\S+pwauth=\w+)`))
	password := lastInEncodedMail(t, base, `Password *: (\S+)`)

	b.visit(base + "/doku.php?do=login")
	b.fill("#dw__login [name=u]", "eve", "#dw__login [name=p]", password)
	b.click("#dw__login [type=submit]")
	b.see("Logged in as")
	b.visit(base + "/doku.php?do=profile")
	b.fill("[name=newpass]", appPassword, "[name=passchk]", appPassword, "[name=oldpass]", password)
	b.click("#dw__register [type=submit]")
	b.see("successfully updated")

	text, lastWord := longText()
	b.visit(base + "/doku.php?do=edit&id=" + lastWord)
	b.fill("#wiki__text", text)
	b.click("#edbtn__save")
	b.await(`JSINFO.ACT == "show"`)
	b.see("harmless. " + lastWord)

	b.fill("#qsearch__in", "u=mara&p=x; Zoë")
	b.click("#dw__search [type=submit]")
	b.await(`JSINFO.ACT == "search"`)

	path, name := largeFile(t)
	b.visit(base + "/doku.php?do=media&tab_files=upload")
	b.attach(".qq-upload-button input", path)
	b.await(`document.querySelector(".qq-upload-name-input")`)
	b.script(`document.querySelector("#mediamanager__upload_button").click()`)
	b.await(`document.querySelector(".qq-upload-success")`)
	if got := (webtest.Client{T: t, Base: base}).Do("GET /lib/exe/fetch.php?media="+name, ""); len(got.Body) < 5<<20 {
		t.Errorf("the upload comes back as %d and %d bytes", got.Status, len(got.Body))
	}
}

// lastInEncodedMail returns a pattern's group in the last mail, whose text is in base64.
func lastInEncodedMail(t *testing.T, base, pattern string) string {
	t.Helper()
	mail := strings.Fields(webtest.Client{T: t, Base: base}.Do("GET /sent-mail.txt", "").Body)
	start := len(mail)
	for start > 0 && (start == len(mail) || len(mail[start-1]) == 72) { // all lines but the last are full
		start--
	}
	text, err := base64.StdEncoding.DecodeString(strings.Join(mail[start:], ""))
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("nothing like %s in %q from %q: %v", pattern, text, mail, err)
	}
	return string(match[1])
}
