package server_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// refusalOf returns the page for a name that is locked out at one address.
func (s *mailSite) refusalOf(user string) (page webtest.Response) {
	s.askers++
	for i := range 6 {
		page = s.logIn(user, fmt.Sprint(i), asBrowser, fromBot(s.askers))
	}
	return page
}

func (s *mailSite) press(page webtest.Response, from string) webtest.Response {
	return s.proxy.Do("POST /.slowdoor/unlock?ask", formOf(page), webtest.FormType, asBrowser, from)
}

// ask presses a page's button from a new address, and waits for one more line of a kind in the log.
func (s *mailSite) ask(page webtest.Response, logged string) {
	s.t.Helper()
	before := strings.Count(s.log.String(), logged)
	s.askers++
	s.wantShown(s.press(page, fromBot(s.askers)), 200, "If there is an account")
	webtest.Eventually(s.t, logged, func() bool { return strings.Count(s.log.String(), logged) > before })
}

const linkSent, linkHeldBack = "msg=unlock_link_sent", "msg=notice_throttled event=unlock_link_sent"

func (s *mailSite) wantLink(page webtest.Response, to string) (path string) {
	s.t.Helper()
	s.ask(page, linkSent)
	got := <-s.links
	if got.to != to || len(s.links) > 0 {
		s.t.Errorf("a link has gone to %s, and %d more", got.to, len(s.links))
	}
	return got.path
}

func TestAStrangerCanNeitherFloodAnInboxNorUseUpItsLinks(t *testing.T) {
	s := startMailSite(t, formLogin, &app{})
	page, alike := s.refusalOf("mara"), s.refusalOf("MÁRA")
	first := s.wantLink(alike, "mara@example.org")
	for range 5 {
		s.ask(page, linkHeldBack)
		s.advance(71 * time.Minute)
	}
	s.wantShown(s.proxy.Do("GET "+first, ""), 200, "Confirm")
	s.advance(5 * time.Minute)
	second := s.wantLink(page, "mara@example.org")

	// A link that has been used or voided is replaced at once. It is for the account's own name.
	device := s.proxy.Do("POST "+first, "").Cookie(deviceCookie)
	s.proxy.Do("POST "+second, "")
	s.spendCeiling("mara")
	if got := s.logIn("mara", "right", "Cookie: "+device).Status; got != 302 {
		t.Errorf("the owner gets %d", got)
	}
	s.wantLink(page, "mara@example.org")
	s.api.Do("POST /api/v0/forget", `{"user":"mara"}`, asAdmin)
	last := s.wantLink(page, "mara@example.org")
	s.advance(12 * time.Hour)
	s.wantShown(s.proxy.Do("GET "+last, ""), 410, "does not work")

	// An e-mail address is a name of its own.
	device = s.proxy.Do("POST "+s.wantLink(s.refusalOf("Odo@Example.org"), "odo@example.org"), "").Cookie(deviceCookie)
	s.spendCeiling("odo@example.org")
	if got := s.logIn("odo@example.org", "right", "Cookie: "+device).Status; got != 302 {
		t.Errorf("by e-mail address, the owner gets %d", got)
	}
}

func TestALinkThatWasNotDeliveredDoesNotCount(t *testing.T) {
	s := startMailSite(t, formLogin, &app{})
	page := s.refusalOf("mara")
	s.refusing.Store(true)
	s.ask(page, `msg=notice_dropped channel="user mail" topic=link`)
	s.refusing.Store(false)
	s.advance(2 * time.Minute)
	s.wantLink(page, "mara@example.org")
}

func TestAskingForALinkTellsNothingAboutTheName(t *testing.T) {
	s := startMailSite(t, formLogin, &app{})
	const secret = "Tr0ub4dor&3xK!9q"
	known, invented, mistyped := s.refusalOf("mara"), s.refusalOf("nora"), s.refusalOf(secret)
	sealed := regexp.MustCompile(`value=".*"`)
	if len(known.Body) != len(invented.Body) || sealed.ReplaceAllString(known.Body, "") != sealed.ReplaceAllString(invented.Body, "") {
		t.Errorf("the pages differ:\n%s\n%s", known.Body, invented.Body)
	}
	for range 3 {
		a, b, c := s.press(mistyped, fromBot(200)), s.press(invented, fromBot(200)), s.press(known, fromBot(200))
		if a.Status != 200 || a.Body != b.Body || b.Body != c.Body {
			t.Errorf("the answers differ:\n%s\n%s\n%s", a.Body, b.Body, c.Body)
		}
	}
	s.wantShown(s.press(invented, fromBot(200)), 200, "If there is an account")
	s.wantShown(s.press(known, fromBot(200)), 429, "Too many links.*try again in")
	s.wantShown(s.proxy.Do("POST /.slowdoor/unlock?ask", "slowdoor_ask=mara", webtest.FormType), 400, "expired")

	if s.awaitLog(linkHeldBack); len(s.links) != 1 || strings.Contains(s.log.String()+mistyped.Body, "Tr0ub4dor") {
		t.Errorf("%d links were sent, or the secret is shown:\n%s", len(s.links), s.log.String())
	}
}
