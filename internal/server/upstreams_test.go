package server_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/net/http2"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// listenAs opens a socket for a kind of upstream, and returns the setting that leads to it.
func listenAs(t *testing.T, scheme string) (_ net.Listener, setting string) {
	network, address := "tcp", "127.0.0.1:0"
	if strings.HasPrefix(scheme, "unix") {
		dir, err := os.MkdirTemp("", "app") //nolint:usetesting // a test's own directory is too long for a socket
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.RemoveAll(dir) })
		network, address = "unix", filepath.Join(dir, "sock")
	}
	l, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	switch scheme {
	case "unix", "unix+h2c":
		return l, fmt.Sprintf("upstream: %s:%s\n", scheme, address)
	case "https", "https without h2":
		certFile, keyFile := certtest.Write(t, t.TempDir())
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			t.Fatal(err)
		}
		settings := &tls.Config{Certificates: []tls.Certificate{cert}}
		if scheme == "https" {
			settings.NextProtos = []string{"h2", "http/1.1"}
		}
		l = tls.NewListener(l, settings)
		return l, fmt.Sprintf("upstream:\n  url: https://%s\n  ca_file: %s\n", l.Addr(), certFile)
	}
	return l, fmt.Sprintf("upstream: %s://%s\n", scheme, l.Addr())
}

// serveAs starts an app that speaks both versions of HTTP.
func serveAs(t *testing.T, scheme string, app http.Handler) (setting string) {
	l, setting := listenAs(t, scheme)
	s := &http.Server{Handler: app, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	go s.Serve(l) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { s.Close() })
	return setting
}

// startProxy is start for settings that name their own upstream.
func startProxy(t *testing.T, yaml string) *fixture {
	f := start(t, yaml, nil)
	f.proxy = webtest.Client{T: t, Base: "http://" + f.ProxyAddress()}
	return f
}

var tellsProtocol = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", r.Host) })

func TestEveryKindOfUpstreamIsGuarded(t *testing.T) {
	for scheme, proto := range map[string]string{"unix": "HTTP/1.1", "unix+h2c": "HTTP/2.0", "h2c": "HTTP/2.0", "https": "HTTP/2.0", "https without h2": "HTTP/1.1"} {
		t.Run(scheme, func(t *testing.T) {
			mux, logins := http.NewServeMux(), &app{}
			mux.Handle("/", tellsProtocol)
			mux.Handle("/login", logins)
			mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
				if c, err := websocket.Accept(w, r, nil); err == nil {
					c.Close(websocket.StatusGoingAway, "")
				}
			})
			f := startProxy(t, serveAs(t, scheme, mux)+formLogin)
			if got := f.connect().send("GET /").Body; got != proto+" app" {
				t.Errorf("the app gets %s", got)
			}
			f.logIn("mara", "wrong")
			f.logIn("mara", "crash")
			f.wantCounted(1)
			f.wantAgainstMara(2) // the app may have checked the one at which it crashed
			if got := f.logIn("mara", "right").Status; got != 302 || logins.checks.Load() != 3 {
				t.Errorf("the right password gets %d, and the app has checked %d", got, logins.checks.Load())
			}

			c, _, err := websocket.Dial(t.Context(), "ws://"+f.ProxyAddress()+"/socket", nil) //nolint:bodyclose // the library does
			if err == nil {
				_, _, err = c.Read(t.Context())
			}
			if websocket.CloseStatus(err) != websocket.StatusGoingAway {
				t.Errorf("a WebSocket gets %v", err)
			}
		})
	}
}

func TestAnUpstreamsCertificateIsChecked(t *testing.T) {
	trusting := serveAs(t, "https", tellsProtocol)
	withoutCA, _, _ := strings.Cut(trusting, "  ca_file")
	byName := strings.Replace(trusting, "127.0.0.1", "localhost", 1)
	f := startProxy(t, trusting)
	for _, c := range []struct{ setting, want string }{
		{trusting, "200 HTTP/2.0"},
		{withoutCA, "502"},
		{trusting + "  http2: false", "200 HTTP/1.1"},
		{byName, "502"},
		{byName + "  server_name: 127.0.0.1", "200 HTTP/2.0"},
	} {
		f.reload(c.setting)
		if resp := f.connect().send("GET /"); !strings.HasPrefix(fmt.Sprint(resp.Status, " ", resp.Body), c.want) {
			t.Errorf("%s gets %d %s", c.setting, resp.Status, resp.Body)
		}
	}
}

func TestALoginThatTheAppResetsIsNotSentAgain(t *testing.T) {
	l, setting := listenAs(t, "h2c")
	var seen atomic.Int64
	resetAll := func(conn net.Conn) {
		defer conn.Close()
		_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err = errors.Join(err, framer.WriteSettings()); err == nil; {
			var frame http2.Frame
			if frame, err = framer.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders && seen.Add(1) < 5 {
				err = framer.WriteRSTStream(frame.Header().StreamID, http2.ErrCodeProtocol)
			}
			if seen.Load() >= 5 {
				return
			}
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go resetAll(conn)
		}
	}()
	f := startProxy(t, setting+basicAtRoot)
	if got := f.connect().send("GET /", "Authorization: "+marasGuess).Status; got != 502 || seen.Load() != 1 {
		t.Errorf("got %d, and the app has seen the login %d times", got, seen.Load())
	}
	f.wantAgainstMara(1)

	f.reload(setting + "logins: [{match: GET /, user: basic, secret: basic, verify: /user}]")
	if f.connect().send("GET /", "Authorization: "+marasGuess); seen.Load() != 2 {
		t.Errorf("the app has been asked %d times to verify it", seen.Load()-1)
	}
}

func TestNTLMKeepsItsConnectionWithHTTP2OnBothSides(t *testing.T) {
	var steps sync.Map // of the handshake, by the proxy's connection
	setting := serveAs(t, "https", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		step, _ := steps.LoadOrStore(r.RemoteAddr, "")
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if steps.Store(r.RemoteAddr, step.(string)+token); step.(string)+token == "onetwo" && r.ProtoMajor == 1 {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	signIn := func(f *fixture) *h2Peer {
		c := f.connectHTTP2()
		c.do("GET /", "", "authorization: NTLM one")
		c.do("GET /", "", "authorization: NTLM two")
		return c
	}
	f := startProxy(t, setting)
	mara := signIn(f)
	for range 10 {
		mara.send("GET /", "")
	}
	for range 10 {
		if got := mara.next().status; got != 202 {
			t.Errorf("one of mara's streams gets %d", got)
		}
	}
	if f.connectHTTP2().do("GET /", "").status == 202 || f.connect().send("GET /").Status == 202 {
		t.Error("another connection gets mara's page")
	}
	if signIn(startProxy(t, setting+behindProxy)).do("GET /", "").status == 202 {
		t.Error("all users on a front proxy's connection get mara's page")
	}
}

func TestAnEarlyAnswerOverHTTP2ReachesASilentUploader(t *testing.T) {
	f := startProxy(t, serveAs(t, "h2c", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Log in.", http.StatusUnauthorized) })))
	if resp := f.connect().send("PUT /file", "Content-Length: 1000000"); resp.Status != 401 || resp.Body != "Log in.\n" {
		t.Errorf("got %d %q", resp.Status, resp.Body)
	}
}
