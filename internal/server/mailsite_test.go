package server_test

import (
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"net/textproto"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// A mailSite has a mail server that can be made to refuse, and that keeps the links that
// were asked for and the requests to confirm a login. A real one is in e2e, where the
// clock cannot be moved.
type mailSite struct {
	*fixture
	links, confirmations chan letter
	refusing             atomic.Bool
	askers               int
}

// A letter is a mail with a link, of which path is what follows the site's address.
type letter struct{ to, text, path string }

func (l letter) code() string { return regexp.MustCompile(`(?m)^\d{8}`).FindString(l.text) }

func startMailSite(t *testing.T, settings string, app http.Handler) *mailSite {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &mailSite{links: make(chan letter, 100), confirmations: make(chan letter, 100)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.takeMail(textproto.NewConn(conn))
		}
	}()
	users := filepath.Join(t.TempDir(), "users.csv")
	writeFile(t, users, "mara,mara@example.org\nodo,odo@example.org\n")
	s.fixture = start(t, behindProxy+settings+"public_url: https://app.example\n"+
		"notices: {mail: {server: smtp://"+listener.Addr().String()+", from: a@example.org, users_file: "+users+"}}", app)
	return s
}

func (s *mailSite) takeMail(conn *textproto.Conn) {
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
				s.keep(m)
			}
		}
	}
}

func (s *mailSite) keep(m *mail.Message) {
	text, _ := io.ReadAll(quotedprintable.NewReader(m.Body))
	link := regexp.MustCompile(`https://app\.example(/\S+)`).FindSubmatch(text)
	if link == nil {
		return
	}
	switch l := (letter{strings.Trim(m.Header.Get("To"), "<>"), string(text), string(link[1])}); {
	case strings.HasPrefix(l.path, "/.slowdoor/confirm"):
		s.confirmations <- l
	case strings.HasPrefix(l.text, "Someone asked"):
		s.links <- l
	}
}
