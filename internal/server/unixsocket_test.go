//go:build unix

package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	running "github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// serveOnUnixSockets listens on proxy.sock and api.sock in the test's working directory.
// Its app has only endless downloads.
func serveOnUnixSockets(t *testing.T) *webtest.Log {
	t.Chdir(t.TempDir())
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(upstream.Close)
	cfg, err := config.Load(config.Input{YAML: []byte("{listen: 'unix:proxy.sock', api_listen: 'unix:api.sock', store: memory, upstream: '" + upstream.URL + "'}")})
	if err != nil {
		t.Fatal(err)
	}
	log := &webtest.Log{}
	s, err := server.Listen(running.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: logs.New(log, false, slog.LevelInfo)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	return log
}

func visitSocket(t *testing.T, path, client string) visitor {
	conn, err := net.Dial("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return visitor{Conn: conn, headers: "Host: app\r\nX-Forwarded-For: " + client + "\r\n"}
}

func TestOnAUnixSocketTheSharesGoByTheForwardedClient(t *testing.T) {
	server.SetBudget(t, 1<<30, 200)
	log := serveOnUnixSockets(t)
	visitSocket(t, "proxy.sock", "192.0.2.7").send("GET /", "\r\n").status() // the idlest of all
	for range 150 {
		visitSocket(t, "proxy.sock", "198.51.100.1").send("GET /", "\r\n").status()
	}
	if got := log.String(); !strings.Contains(got, "ip=198.51.100.1") || strings.Contains(got, "ip=192.0.2.7") {
		t.Errorf("the wrong client has lost connections:\n%s", got)
	}
}

func TestOnAUnixSocketTheDashboardLocksOnlyTheClientThatGuesses(t *testing.T) {
	serveOnUnixSockets(t)
	guess := func(client string) int {
		const form = "do=sign-in&token=wrong"
		rest := fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s", webtest.FormType, len(form), form)
		return visitSocket(t, "api.sock", client).send("POST /slowdoor/", "Connection: close\r\n"+rest).status()
	}
	for range 10 {
		guess("198.51.100.1")
	}
	if guesser, other := guess("198.51.100.1"), guess("192.0.2.7"); guesser != 429 || other != 403 {
		t.Errorf("the guesser gets %d, and another client %d", guesser, other)
	}
}
