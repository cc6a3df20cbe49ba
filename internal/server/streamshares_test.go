package server_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func (s *site) dialHTTP2(client int, settings ...http2.Setting) *h2Peer {
	conn := s.dial(client).Conn
	if secured, ok := conn.(*tls.Conn); ok {
		conn = tls.Client(secured.NetConn(), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
	}
	p := newH2Peer(conn, settings...)
	p.always = []string{fmt.Sprintf("x-forwarded-for: 198.18.%d.1", client)}
	return p
}

// countEnds counts each stream that is reset, and the connection if it is closed.
func (p *h2Peer) countEnds(ended *atomic.Int64) {
	go func() {
		for status := 0; status >= 0; {
			if status = p.next().status; status <= 0 {
				ended.Add(1)
			}
		}
	}()
}

func TestStreamsCountAgainstTheirClient(t *testing.T) {
	server.SetBudget(t, 1<<30, 160) // 120 files for the proxy
	inEveryWay(t, func(t *testing.T, s *site) {
		if s.way.api {
			t.Skip("it speaks only HTTP/1.1")
		}
		download := func(p *h2Peer, streams int) *h2Peer {
			for range streams {
				p.do("GET /stream", "")
			}
			return p
		}
		var lost atomic.Int64
		download(s.dialHTTP2(office), 15).countEnds(&lost)
		for range 4 {
			download(s.dialHTTP2(hog), 60)
		}
		if got := s.dialHTTP2(owner).do("POST /login", guess("right"), h2Form).status; got != 302 {
			t.Errorf("the owner gets %d", got)
		}
		if s.shed("connections") == 0 || lost.Load() > 0 {
			t.Errorf("%d are shed, and the office has lost %d", s.shed("connections"), lost.Load())
		}
	})
}

func TestAFrontProxysConnectionOutlastsAHogOnIt(t *testing.T) {
	server.SetBudget(t, 1<<30, 40) // 30 files for the proxy
	s := startSite(t, way{frontProxy: true})
	p := s.connectHTTP2()
	p.do("GET /stream", "", "x-forwarded-for: 192.0.2.1")
	for range 60 {
		p.send("GET /stream", "", "x-forwarded-for: 192.0.2.2")
	}
	for resets := 0; resets < 30; {
		frame, err := p.ReadFrame()
		if err != nil {
			t.Fatalf("the whole connection has ended: %v", err)
		}
		if frame.Header().Type != http2.FrameRSTStream {
			continue
		}
		if resets++; frame.Header().StreamID == 1 {
			t.Error("the other client has lost its download")
		}
	}
}

func TestWhatNetHTTPKeepsOfHTTP2IsCharged(t *testing.T) {
	server.SetBudget(t, 128<<20, 10_000) // 12 MiB for requests to the proxy, and 32 for connections
	// Each of these takes one byte once it is in the connection's table.
	crumbs := func(n int) []string { return slices.Repeat([]string{"cookie: " + strings.Repeat("a", 3000)}, n) }
	for name, hold := range map[string]func(*h2Peer){
		"unfinished headers": func(p *h2Peer) {
			p.start("GET /", http2.HeadersFrameParam{}, slices.Repeat([]string{"a: b"}, 1900)...)
		},
		"the headers of downloads": func(p *h2Peer) {
			for range 5 {
				p.send("GET /stream", "", crumbs(20)...)
			}
		},
		"requests that net/http refuses, to a client that takes no answer": func(p *h2Peer) {
			for range 100 {
				p.send("GET /", "", crumbs(25)...)
			}
		},
		"the bodies of such requests": func(p *h2Peer) {
			for range 10 {
				p.send("POST /", strings.Repeat("a", 200<<10), "te: gzip")
			}
		},
		"refusals that the client does not take": func(p *h2Peer) {
			for range 100 {
				p.send("GET *", "", crumbs(20)...)
			}
		},
		"logins' bodies": func(p *h2Peer) {
			for range 10 {
				p.open("POST /login", h2Form)
				_ = p.WriteData(p.stream, false, make([]byte, 16<<10))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, way{})
			before := liveHeap()
			for range 50 {
				hold(s.dialHTTP2(hog, http2.Setting{ID: http2.SettingInitialWindowSize}))
			}
			webtest.Eventually(t, "some are shed, and the rest fit", func() bool {
				return s.shed("request_memory")+s.shed("connections") > 0 && liveHeap()-before < 44<<20
			})
			s.wantLoginOn(s.dial(owner))
		})
	}
}

func TestABrowsersBurstIsNotShed(t *testing.T) {
	server.SetBudget(t, 128<<20, 10_000)
	s := startSite(t, way{tls: true})
	p := s.dialHTTP2(office)
	for range 40 {
		for range 50 {
			p.send("HEAD /nothing", "", "cookie: a="+strings.Repeat("b", 3000))
		}
		for range 50 {
			if got := p.next().status; got != http.StatusNotFound {
				t.Fatalf("got %d, and %d are shed", got, s.shed(`\w+`))
			}
		}
	}
}

func TestUploadsToAnHTTP2AppTakeBoundedMemory(t *testing.T) {
	server.SetBudget(t, 128<<20, 10_000) // 32 MiB for connections to the proxy
	f := startProxy(t, serveAs(t, "h2c", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			_, _ = r.Body.Read(make([]byte, 1)) // by which the proxy has its buffer
			w.WriteHeader(http.StatusEarlyHints)
			<-r.Context().Done()
		}
	})))
	f.connect().send("GET /") // so that the proxy knows how large the app's frames are
	before := liveHeap()
	for range 150 {
		visitor{f.connect().conn, "Host: app\r\n"}.send("PUT /file", "Content-Length: 1000000\r\n\r\na").status()
	}
	webtest.Eventually(t, "they fit", func() bool { return liveHeap()-before < 40<<20 })
}

func TestSlowHTTP2ClientsKeepNoTurnAtTheProcessor(t *testing.T) {
	s := startSite(t, way{})
	var ended atomic.Int64
	padding := "padding: " + strings.Repeat("a", 20_000)
	for range runtime.GOMAXPROCS(0) + 1 {
		p := s.dialHTTP2(hog, http2.Setting{ID: http2.SettingInitialWindowSize})
		p.do("GET /nothing", "", padding) // it takes none of the body
		p.open("POST /login", h2Form, padding)
		for range 100 {
			_ = p.WritePing(false, [8]byte{})
		}
		p.start("GET /", http2.HeadersFrameParam{}, padding)
		p.countEnds(&ended)
	}
	for _, headers := range [][]string{{h2Form}, {h2Form, padding}} {
		if got := s.dialHTTP2(owner).do("POST /login", guess("right"), headers...).status; got != 302 || ended.Load() > 0 {
			t.Errorf("the owner gets %d, after %d slow clients have timed out", got, ended.Load())
		}
	}
}
