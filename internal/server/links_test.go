package server_test

import (
	"fmt"
	"io"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/textproto"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A linkSite has a mail server that can be made to refuse, and that keeps the links that
// were asked for. A real one is in e2e, where the clock cannot be moved.
type linkSite struct {
	*fixture
	links    chan string // each is an address, a space and a link's path
	refusing atomic.Bool
	askers   int
}

func startLinkSite(t *testing.T) *linkSite {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s, users := &linkSite{links: make(chan string, 100)}, filepath.Join(t.TempDir(), "users.csv")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.takeMail(textproto.NewConn(conn))
		}
	}()
	writeFile(t, users, "mara,mara@example.org\nodo,odo@example.org\n")
	s.fixture = start(t, behindProxy+formLogin+"public_url: https://app.example\n"+
		"notices: {mail: {server: smtp://"+listener.Addr().String()+", from: a@example.org, users_file: "+users+"}}", &app{})
	return s
}

func (s *linkSite) takeMail(conn *textproto.Conn) {
	defer conn.Close()
	for answer := "220 ready"; conn.PrintfLine("%s", answer) == nil; {
		line, err := conn.ReadLine()
		switch answer = "250 ok"; {
		case err != nil:
			return
		case line == "QUIT":
			answer = "221 bye"
		case strings.HasPrefix(line, "RCPT") && s.refusing.Load():
			answer = "550 no"
		case line == "DATA" && conn.PrintfLine("354 go on") == nil:
			if m, err := mail.ReadMessage(conn.DotReader()); err == nil {
				text, _ := io.ReadAll(quotedprintable.NewReader(m.Body))
				if link := regexp.MustCompile(`(?s)^Someone asked.*https://app\.example(\S+)`).FindSubmatch(text); link != nil {
					s.links <- strings.Trim(m.Header.Get("To"), "<>") + " " + string(link[1])
				}
			}
		}
	}
}

// refusalOf returns the page for a name that is locked out at one address.
func (s *linkSite) refusalOf(user string) (page webtest.Response) {
	s.askers++
	for i := range 6 {
		page = s.logIn(user, fmt.Sprint(i), asBrowser, fromBot(s.askers))
	}
	return page
}

func (s *linkSite) press(page webtest.Response, from string) webtest.Response {
	return s.proxy.Do("POST /.slowdoor/unlock?ask", formOf(page), webtest.FormType, asBrowser, from)
}

// ask presses a page's button from a new address, and waits for one more line of a kind in the log.
func (s *linkSite) ask(page webtest.Response, logged string) {
	s.t.Helper()
	before := strings.Count(s.log.String(), logged)
	s.askers++
	s.wantShown(s.press(page, fromBot(s.askers)), 200, "If there is an account")
	webtest.Eventually(s.t, logged, func() bool { return strings.Count(s.log.String(), logged) > before })
}

const linkSent, linkHeldBack = "msg=unlock_link_sent", "msg=notice_throttled event=unlock_link_sent"

func (s *linkSite) wantLink(page webtest.Response, to string) (path string) {
	s.t.Helper()
	s.ask(page, linkSent)
	address, path, _ := strings.Cut(<-s.links, " ")
	if address != to || len(s.links) > 0 {
		s.t.Errorf("a link has gone to %s, and %d more", address, len(s.links))
	}
	return path
}

func TestAStrangerCanNeitherFloodAnInboxNorUseUpItsLinks(t *testing.T) {
	s := startLinkSite(t)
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
	s := startLinkSite(t)
	page := s.refusalOf("mara")
	s.refusing.Store(true)
	s.ask(page, `msg=notice_dropped channel="user mail" topic=link`)
	s.refusing.Store(false)
	s.advance(2 * time.Minute)
	s.wantLink(page, "mara@example.org")
}

func TestAskingForALinkTellsNothingAboutTheName(t *testing.T) {
	s := startLinkSite(t)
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
