package server_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	basicAtRoot = "logins: [{match: GET /, user: basic, secret: basic, success: {status: 200}}]\n"
	marasGuess  = "Basic bWFyYTp3cm9uZw==" // mara:wrong
	h2Form      = "content-type: application/x-www-form-urlencoded"
)

// An h2Peer is an HTTP/2 connection that can send what a library's client would not.
// It ignores errors in writing, since the server may have shed the connection.
type h2Peer struct {
	*http2.Framer
	encoder *hpack.Encoder
	encoded bytes.Buffer
	stream  uint32 // the last one opened
	always  []string
}

func newH2Peer(conn net.Conn, settings ...http2.Setting) *h2Peer {
	p := &h2Peer{Framer: http2.NewFramer(conn, conn)}
	p.encoder, p.ReadMetaHeaders = hpack.NewEncoder(&p.encoded), hpack.NewDecoder(4096, nil)
	fmt.Fprint(conn, http2.ClientPreface)
	_ = p.WriteSettings(settings...)
	return p
}

func (f *fixture) connectHTTP2() *h2Peer { return newH2Peer(f.connect().conn) }

func (p *h2Peer) encode(headers ...string) []byte {
	p.encoded.Reset()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		_ = p.encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
	}
	return p.encoded.Bytes()
}

// start sends a request's headers. Pseudo-headers among them replace the usual ones.
func (p *h2Peer) start(line string, frame http2.HeadersFrameParam, headers ...string) {
	method, path, _ := strings.Cut(line, " ")
	all := []string{":method: " + method}
	for _, usual := range []string{":path: " + path, ":scheme: http", ":authority: app"} {
		if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, usual[:5]) }) && path != "" {
			all = append(all, usual)
		}
	}
	p.stream += 1 + p.stream%2
	frame.StreamID, frame.BlockFragment = p.stream, p.encode(slices.Concat(all, headers, p.always)...)
	_ = p.WriteHeaders(frame)
}

// open starts a request whose body is still to come.
func (p *h2Peer) open(line string, headers ...string) {
	p.start(line, http2.HeadersFrameParam{EndHeaders: true}, headers...)
}

// send sends a whole request, with no content-length.
func (p *h2Peer) send(line, body string, headers ...string) {
	p.start(line, http2.HeadersFrameParam{EndHeaders: true, EndStream: body == ""}, headers...)
	for chunk := range slices.Chunk([]byte(body), 16<<10) {
		_ = p.WriteData(p.stream, false, chunk)
	}
	if body != "" {
		_ = p.WriteData(p.stream, true, nil)
	}
}

// An h2Answer has the status 0 if the stream was reset, and -1 if the connection has ended.
type h2Answer struct {
	status int
	header http.Header
}

// next returns the next answer on any stream.
func (p *h2Peer) next() h2Answer {
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			return h2Answer{status: -1}
		}
		switch f := frame.(type) {
		case *http2.RSTStreamFrame:
			if f.ErrCode != http2.ErrCodeNo && f.ErrCode != http2.ErrCodeStreamClosed { // those follow an early answer
				return h2Answer{}
			}
		case *http2.MetaHeadersFrame:
			a := h2Answer{header: http.Header{}}
			a.status, _ = strconv.Atoi(f.PseudoValue("status")) // net/http writes it well
			for _, field := range f.RegularFields() {
				a.header.Add(field.Name, field.Value)
			}
			return a
		}
	}
}

func (p *h2Peer) do(line, body string, headers ...string) h2Answer {
	p.send(line, body, headers...)
	return p.next()
}

func guess(password string) string { return webtest.Form("username", "mara", "password", password) }

func TestHTTP2IsAgreedInTheHandshake(t *testing.T) {
	cert, key := certtest.Write(t, t.TempDir())
	f := start(t, formLogin+fmt.Sprintf("tls: {cert_file: %s, key_file: %s}", cert, key), &app{})
	client := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	defer client.CloseIdleConnections()
	resp, err := (&http.Client{Transport: client}).Get("https://" + f.ProxyAddress())
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(resp.Body); resp.Body.Close() != nil || resp.ProtoMajor != 2 || string(body) != "wrong name or password" {
		t.Errorf("got %q over %s", body, resp.Proto)
	}

	offering := func(protocol string) *h2Peer {
		return newH2Peer(tls.Client(f.connect().conn, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}}))
	}
	if got := offering("http/1.1").do("GET /", "").status; got != -1 {
		t.Errorf("HTTP/2 that was not agreed gets %d", got)
	}
	// The connection says whether there is TLS, whatever the scheme does.
	if cookies := offering("h2").do("POST /login", guess("right"), ":scheme: http", h2Form).header["Set-Cookie"]; !strings.Contains(fmt.Sprint(cookies), "Secure") {
		t.Errorf("with TLS the cookies are %q", cookies)
	}
	if got := start(t, formLogin, echo).connectHTTP2().do("GET /", "", ":scheme: https").status; got != 200 {
		t.Errorf("a front proxy's https gets %d", got)
	}
}

func TestOddHTTP2RequestsNeverReachTheApp(t *testing.T) {
	logins := &app{}
	f := start(t, formLogin, logins)
	for _, c := range []struct {
		line    string
		headers []string
		want    int // 0 for a reset
	}{
		{"POST /login", []string{"host: other"}, 400},
		{"POST /login", []string{"host: app", "host: app"}, 400},
		{"POST /login", []string{":authority: app/x"}, 400},
		{"POST /login", []string{":authority: "}, 400},
		{"POST /login", []string{":authority: user@app"}, 0},
		{"POST /login", []string{":scheme: ftp"}, 0},
		{"POST /login", []string{"content-length: 5x"}, 400},
		{"POST /login", []string{"content-length: 5", "content-length: 6"}, 400},
		{"POST /login", []string{"transfer-encoding: chunked"}, 400},
		{"POST /login", []string{"connection: upgrade", "upgrade: h2c"}, 400},
		{"POST /login HTTP/1.1", nil, 400},
		{"POST /other?a /login", nil, 400},
		{"POST /login\t", nil, 0},
		{"POST http://other/login", nil, 400},
		{"POST mailto:login", nil, 400},
		{"POST login", nil, 0},
		{"POST *", nil, 400},
		{"POST\t/login /", nil, 400},
		{"CONNECT", []string{":authority: app:80"}, 400},
		{"CONNECT /login", []string{":protocol: websocket"}, 0},
	} {
		p := f.connectHTTP2()
		if p.open(c.line, append(c.headers, h2Form)...); p.next().status != c.want {
			t.Errorf("%q with %q does not get %d", c.line, c.headers, c.want)
		}
	}
	if logins.checks.Load() > 0 {
		t.Errorf("the app has had %d of them", logins.checks.Load())
	}
}

func TestLoginsOverHTTP2AreReadAsTheAppReadsThem(t *testing.T) {
	logins := &app{}
	var trailers atomic.Int64
	f := start(t, formLogin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		logins.ServeHTTP(w, r)
		trailers.Add(int64(len(r.Trailer["Cookie"])))
	}))
	p := f.connectHTTP2()
	if got := p.do("POST /login", guess("one"), h2Form, "host: APP", "cookie: a=b", "cookie: session=mine", "cookie: c=d").status; got != 200 {
		t.Errorf("a session in the second cookie header gets %d", got)
	}
	p.open("POST /login", h2Form, "trailer: cookie")
	_ = p.WriteData(p.stream, false, []byte(guess("two")))
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.stream, BlockFragment: p.encode("cookie: session=mine"), EndHeaders: true, EndStream: true})
	if got := p.next().status; got != 200 || trailers.Load() > 0 {
		t.Errorf("a session in a trailer gets %d, and the app has %d trailers", got, trailers.Load())
	}
	if got := p.do("POST /login", guess("three")+"&a="+strings.Repeat("a", 64<<10), h2Form).status; got != 413 {
		t.Errorf("a large body with no length gets %d", got)
	}
	p.open("POST /login", h2Form, "content-length: 100")
	_ = p.WriteData(p.stream, true, []byte(guess("four")))
	if got := p.next().status; got != 400 {
		t.Errorf("a body that is shorter than its length gets %d", got)
	}
	if f.wantCounted(2); logins.checks.Load() != 2 {
		t.Errorf("the app has checked %d passwords", logins.checks.Load())
	}
}

func TestAPaddedHeaderIsStillALogin(t *testing.T) {
	f := start(t, basicAtRoot, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	f.connectHTTP2().do("GET /", "", "authorization: \t "+marasGuess+" ")
	f.wantAgainstMara(1)
}

func TestAGuessCountsThoughItsStreamIsReset(t *testing.T) {
	logins := &app{gate: make(chan struct{})}
	f := start(t, formLogin, logins)
	p := f.connectHTTP2()
	p.send("POST /login", guess("wrong"), h2Form)
	webtest.Eventually(t, "the app has the guess", func() bool { return logins.checks.Load() == 1 })
	_ = p.WriteRSTStream(p.stream, http2.ErrCodeCancel)
	p.do("GET *", "") // by its answer the reset has been read
	close(logins.gate)
	webtest.Eventually(t, "it is a failure", func() bool { failures, _ := f.counted(); return failures == 1 })
}

func TestAHundredGuessesOnOneConnection(t *testing.T) {
	logins := &app{}
	p := start(t, formLogin, logins).connectHTTP2()
	for i := range 100 {
		p.send("POST /login", guess(fmt.Sprint("wrong", i)), h2Form)
	}
	statuses := map[int]int{}
	for range 100 {
		statuses[p.next().status]++
	}
	if statuses[200] != 5 || statuses[429] != 95 || logins.checks.Load() != 5 {
		t.Errorf("the app has checked %d passwords, and the statuses are %v", logins.checks.Load(), statuses)
	}
}

func TestStoppingDrainsHTTP2(t *testing.T) {
	logins := &app{gate: make(chan struct{})}
	f := start(t, formLogin, logins)
	p := f.connectHTTP2()
	p.send("POST /login", guess("right"), h2Form)
	webtest.Eventually(t, "the app has the login", func() bool { return logins.checks.Load() == 1 })
	go f.stop()
	for {
		if frame, err := p.ReadFrame(); err != nil {
			t.Fatalf("there was no GOAWAY before %v", err)
		} else if frame.Header().Type == http2.FrameGoAway {
			break
		}
	}
	if close(logins.gate); p.next().status != 302 {
		t.Error("the login was cut off")
	}
}

func TestEachStreamGoesToItsOwnSite(t *testing.T) {
	blog, wiki := &app{}, &app{}
	indent := strings.NewReplacer("\n", "\n    ").Replace
	f := startProxy(t, "sites:"+
		"\n  blog:"+indent("\nhosts: blog.example\n"+serveAs(t, "https", blog)+formLogin)+
		"\n  wiki:"+indent("\nhosts: wiki.example\n"+serveAs(t, "unix+h2c", wiki)))
	p := f.connectHTTP2()
	for i, authority := range slices.Repeat([]string{"blog.example", "BLOG.example.:80", "wiki.example"}, 6) {
		p.do("POST /login", guess(fmt.Sprint("wrong", i)), ":authority: "+authority, h2Form)
	}
	if got := p.do("POST /login", guess("wrong"), ":authority: wiki.example", "host: blog.example", h2Form).status; got != 400 {
		t.Errorf("a request for both sites gets %d", got)
	}
	if blog.checks.Load() != 5 || wiki.checks.Load() != 6 {
		t.Errorf("the guarded site has had %d guesses, and the other %d", blog.checks.Load(), wiki.checks.Load())
	}
}
