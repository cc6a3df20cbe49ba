package notice

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/outside"
)

// curtRelay takes one mail, after a login by PLAIN, and hangs up at once.
func curtRelay(listener net.Listener) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	answers := map[string]string{"EHLO": "250-relay\r\n250 AUTH PLAIN", "AUTH": "235 ok", "NOOP": "250 ok", "MAIL": "250 ok", "RCPT": "250 ok", "DATA": "354 go on"}
	fmt.Fprint(conn, "220 relay\r\n")
	for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "."; {
		if verb, _, _ := strings.Cut(lines.Text(), " "); answers[verb] != "" {
			fmt.Fprint(conn, answers[verb]+"\r\n")
		}
	}
	fmt.Fprint(conn, "250 queued\r\n")
}

func TestMailToALocalRelayThatWantsALoginAndHangsUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go curtRelay(listener)
	m := &config.Mail{Server: &url.URL{Scheme: "smtp", User: url.User("slowdoor"), Host: listener.Addr().String()}, Password: "hunter2", From: "a@example.org"}
	if err := sendMail(m, "b@example.org", "subject", "body")(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAWebhooksRetryAfter(t *testing.T) {
	date := time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)
	for value, want := range map[string]time.Duration{"600": 10 * time.Minute, date: 10 * time.Minute, "soon": 0} {
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		t.Cleanup(endpoint.Close)
		n, hook := &Notifier{webhookCalls: outside.New(sendTimeout)}, &config.Webhook{URL: endpoint.URL, Keys: [][]byte{make([]byte, 24)}}
		if failure, ok := errors.AsType[deliveryError](n.sendWebhook(t.Context(), hook, "msg_1", nil)); !ok || failure.wait.Round(time.Minute) != want {
			t.Errorf("%s: got %v and a wait of %v", value, failure.error, failure.wait)
		}
	}
}
