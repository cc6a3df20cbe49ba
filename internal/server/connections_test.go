package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A peer is one connection to the proxy.
type peer struct {
	t      *testing.T
	conn   net.Conn
	reader *bufio.Reader
}

func (f *fixture) connect() peer {
	conn, err := net.Dial("tcp", f.ProxyAddress())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close() })
	return peer{f.t, conn, bufio.NewReader(conn)}
}

// send returns the answer to a request with no body.
func (p peer) send(line string, headers ...string) webtest.Response {
	fmt.Fprintf(p.conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(append(headers, "Host: app"), "\r\n"))
	resp, err := http.ReadResponse(p.reader, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // the tests compare it
	return webtest.Response{Status: resp.StatusCode, Header: resp.Header, Body: string(body)}
}

func TestAConnectionThatIsSignedInIsNeverShared(t *testing.T) {
	for _, scheme := range []string{"NTLM", "Negotiate"} {
		var steps sync.Map // of the handshake, by the proxy's connection
		f := start(t, behindProxy+formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			step, _ := steps.LoadOrStore(r.RemoteAddr, "")
			_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			if steps.Store(r.RemoteAddr, step.(string)+token); step.(string)+token == "onetwo" {
				fmt.Fprint(w, "mara's page")
			}
		}))
		mara := f.connect()
		mara.send("GET /", "Authorization: "+scheme+" one", fromBot(1))
		if mara.send("GET /", "Authorization: "+scheme+" two", fromBot(1)).Body == "" || mara.send("GET /", fromBot(1)).Body == "" {
			t.Errorf("%s: mara is not signed in", scheme)
		}
		if f.connect().send("GET /", fromBot(1)).Body != "" {
			t.Errorf("%s: another connection gets mara's page", scheme)
		}
		if mara.send("GET /", fromBot(2)).Body != "" {
			t.Errorf("%s: another client of the same front proxy gets mara's page", scheme)
		}
	}
}

func TestAPathKeepsItsBytes(t *testing.T) {
	client := start(t, formLogin, echo).connect()
	for _, path := range []string{"/files/{c}^d", "/a%2Fb/c|d", "/caf\xc3\xa9/%7b\"`<>\\", "/a%2fb?{q}"} {
		if got := client.send("GET " + path).Header.Get("Seen-Target"); got != "app"+path {
			t.Errorf("%s arrives as %s", path, got)
		}
	}
	if got := client.send("GET /login#x").Header.Get("Seen-Target"); got != "app/login%23x" {
		t.Errorf("a fragment arrives as %s", got)
	}
}

func TestAnIdleConnectionIsLetGoBeforeTheAppClosesIt(t *testing.T) {
	t.Parallel()
	// This app closes a connection that has been idle too long only when it is next
	// used, which is what a client sees if the two happen at the same moment.
	var lastUsed sync.Map
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if last, ok := lastUsed.Swap(r.RemoteAddr, time.Now()); ok && time.Since(last.(time.Time)) > time.Second {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Keep-Alive", "timeout=1, max=100")
	}))
	for i := range 3 {
		if got := f.proxy.Do("POST /save", "text").Status; got != 200 {
			t.Errorf("request %d gets %d", i, got)
		}
		web.PauseUntil(t.Context(), time.Now().Add(time.Duration(i%2)*1300*time.Millisecond))
	}
}
