//go:build unix

package e2e_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// longText returns 100 KB that ends in a new word, which it also returns. The
// text mentions the fields of logins, which must not make it look like one.
func longText() (text, lastWord string) {
	const line = "Zoë wrote: log=mara&pwd=x; u=mara&p=x & _pass=x, 100% harmless.\n"
	lastWord = "end" + rand.Text()
	return strings.Repeat(line, 100_000/len(line)+1) + lastWord, lastWord
}

// largeFile makes a PDF of 5 MB, and returns its path and its new name.
func largeFile(t *testing.T) (path, name string) {
	content := make([]byte, 5<<20)
	rand.Read(content)
	name = "f" + strings.ToLower(rand.Text()[:8]) + ".pdf"
	return write(t, t.TempDir(), name, "%PDF-1.4\n"+string(content)), name
}

// visit loads a page.
func (b browser) visit(url string) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, chromedp.Navigate(url)))
}

// await waits until a JavaScript expression is true, on this page or a later one.
func (b browser) await(expression string) {
	b.t.Helper()
	webtest.Eventually(b.t, expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && holds
	})
}

// script runs JavaScript, with each %s replaced by a quoted string.
func (b browser) script(format string, values ...string) {
	b.t.Helper()
	var quoted []any
	for _, value := range values {
		quoted = append(quoted, must(json.Marshal(value)))
	}
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(format, quoted...)+"; true"))
	check(b.t, err)
}

// fill sets fields, given as CSS selectors and values in turn.
func (b browser) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.await(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q)", pairs[i]))
		b.script("{ const e = document.querySelector(%s); e.value = %s; e.dispatchEvent(new Event('input', {bubbles: true})) }", pairs[i], pairs[i+1])
	}
}

// click clicks what a CSS selector finds, and waits for the page that it leads to.
func (b browser) click(selector string) {
	b.t.Helper()
	b.script("window.leaving = true; document.querySelector(%s).click()", selector)
	b.await("!window.leaving && document.readyState == 'complete'")
}

// attach chooses a file in the input that a CSS selector finds.
func (b browser) attach(selector, path string) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, chromedp.SetUploadFiles(chromedp.CSS(selector), []string{path})))
}

// mailedLink returns the last link that matches a pattern in the mail that a
// phpSite has sent.
func mailedLink(t *testing.T, base, pattern string) string {
	t.Helper()
	mail := webtest.Client{T: t, Base: base}.Do("GET /sent-mail.txt", "").Body
	links := regexp.MustCompile(regexp.QuoteMeta(base)+pattern).FindAllString(mail, -1)
	if len(links) == 0 {
		t.Fatalf("no link like %s in this mail:\n%s", pattern, mail)
	}
	return links[len(links)-1]
}
