package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short echo fails the test
	w.Header()["Content-Type"] = nil
	w.Header().Set("Seen-Target", r.Host+r.RequestURI)
	for name, values := range r.Header {
		w.Header()["Seen-"+name] = values
	}
	_, _ = w.Write(body)
})

func TestOtherRequestsPassUntouched(t *testing.T) {
	f := start(t, formLogin, echo)
	body := strings.Repeat("password=x&", 1_000_000)
	got := f.proxy.Do("PUT //a/../b%2Fc?x=1;y=%zz", body, "Host: git.example", "Cookie: session=abc", "User-Agent: test",
		"X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1", "Forwarded: for=192.0.2.1", "X-Forwarded-Proto: https",
		"X-Forwarded-Host: evil.example", "X-Original-URL: /login", "Connection: Upgrade", "Upgrade: h2c")
	got.Header.Del("Date")
	want := http.Header{
		"Seen-Target":            {"git.example//a/../b%2Fc?x=1;y=%zz"},
		"Seen-Cookie":            {"session=abc"},
		"Seen-User-Agent":        {"test"},
		"Seen-Content-Length":    {"11000000"},
		"Seen-X-Forwarded-For":   {"127.0.0.1"},
		"Seen-X-Real-Ip":         {"127.0.0.1"},
		"Seen-X-Forwarded-Proto": {"http"},
		"Seen-X-Forwarded-Host":  {"git.example"},
	}
	if diff := cmp.Diff(want, got.Header); diff != "" || got.Body != body {
		t.Errorf("got %d bytes back; headers: %s", len(got.Body), diff)
	}
}

func TestUploadsAndDownloadsStream(t *testing.T) {
	firstPart := make(chan struct{})
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := bufio.NewReader(r.Body)
		first, _ := body.ReadString('\n')
		close(firstPart)
		rest, _ := io.ReadAll(body)
		fmt.Fprintf(w, "%s %s\n", strings.TrimSpace(first), rest)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	upload, pipe := io.Pipe()
	go func() {
		fmt.Fprintln(pipe, "one")
		<-firstPart
		fmt.Fprint(pipe, "two")
		pipe.Close()
	}()
	resp, err := http.Post(f.proxy.Base+"/upload", "text/plain", upload)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); line != "one two\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestBadRequestsOnBothListeners(t *testing.T) {
	f := start(t, formLogin, echo)
	for _, client := range []webtest.Client{f.api, f.proxy} {
		if got := client.Do("GET /healthz", "", "X-Large: "+strings.Repeat("x", 80_000)).Status; got != 431 {
			t.Errorf("large headers got %d", got)
		}
	}
	for _, line := range []string{"POST http:login", "CONNECT app:80"} {
		conn, err := net.Dial("tcp", f.ProxyAddress())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: app\r\n\r\n", line)
		if status, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 400 ") {
			t.Errorf("%s got %q", line, status)
		}
		conn.Close()
	}
}

func TestAnEarlyAnswerLosesNoneOfTheUpload(t *testing.T) {
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rc := http.NewResponseController(w)
		if err := errors.Join(rc.EnableFullDuplex(), rc.Flush()); err != nil {
			t.Error(err)
		}
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}))
	upload, pipe := io.Pipe()
	defer time.AfterFunc(30*time.Second, func() { pipe.Close() }).Stop()
	go fmt.Fprint(pipe, "x")
	resp, err := http.Post(f.proxy.Base+"/upload", "text/plain", upload)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Fprint(pipe, strings.Repeat("x", 999_999))
	pipe.Close()
	if got, err := io.ReadAll(resp.Body); string(got) != "1000000" {
		t.Errorf("the app read %s bytes (%v)", got, err)
	}
}
