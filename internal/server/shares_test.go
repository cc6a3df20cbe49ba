package server_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A way is how clients reach a listener, and how it learns their addresses.
type way struct {
	name                    string
	api, tls                bool
	proxyHeader, frontProxy bool
}

var ways = []way{
	{name: "direct"},
	{name: "TLS", tls: true},
	{name: "the API", api: true},
	{name: "the API with TLS", api: true, tls: true},
	{name: "PROXY", proxyHeader: true},
	{name: "PROXY and TLS", proxyHeader: true, tls: true},
	{name: "a trusted proxy", frontProxy: true},
}

// A site is a server that is reached in one way. Its app has endless downloads at /stream.
type site struct {
	*fixture
	way
	connections int
}

func startSite(t *testing.T, w way) *site {
	settings := formLogin
	if w.tls {
		cert, key := certtest.Write(t, t.TempDir())
		settings += fmt.Sprintf("tls: {cert_file: %s, key_file: %s}\napi_tls: {cert_file: %[1]s, key_file: %[2]s}\n", cert, key)
	}
	if w.proxyHeader {
		settings += "proxy_protocol: 127.0.0.1\n"
	}
	if w.frontProxy {
		settings += behindProxy
	}
	mux := http.NewServeMux()
	mux.Handle("/login", &app{})
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	return &site{fixture: start(t, settings, mux), way: w}
}

func inEveryWay(t *testing.T, test func(t *testing.T, s *site)) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) { test(t, startSite(t, w)) })
	}
}

// The clients. Where its address comes in a header, each is a whole IPv6 network.
const (
	hog = iota + 2
	owner
	office
)

// A visitor is one connection of a client.
type visitor struct {
	net.Conn
	headers string
}

func (s *site) dial(client int) visitor {
	s.t.Helper()
	s.connections++
	claimed := fmt.Sprintf("2001:db8:%x:%x::1", client, s.connections)
	from, to := net.IPv4(127, 0, 0, byte(client)), s.ProxyAddress()
	if s.proxyHeader || s.frontProxy {
		from = net.IPv4(127, 0, 0, 1)
	}
	if s.way.api {
		to = s.APIAddress()
	}
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}).Dial("tcp", to)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	v := visitor{conn, "Host: app\r\nX-Forwarded-For: " + claimed + "\r\n"}
	if s.proxyHeader {
		fmt.Fprintf(conn, "PROXY TCP6 %s ::1 4000 80\r\n", claimed)
	}
	if s.tls {
		v.Conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	return v
}

// send writes a request, and ignores an error, since the server may have shed the connection.
func (v visitor) send(line, rest string) visitor {
	fmt.Fprintf(v, "%s HTTP/1.1\r\n%s%s", line, v.headers, rest)
	return v
}

// status reads an answer's headers. It is zero if the connection has ended.
func (v visitor) status() int {
	resp, err := http.ReadResponse(bufio.NewReader(v), nil) //nolint:bodyclose // closing would wait for an endless body
	if err != nil {
		return 0
	}
	return resp.StatusCode
}

// countEnds counts a connection once the server has closed it.
func (v visitor) countEnds(ended *atomic.Int64) {
	go func() {
		_, _ = io.Copy(io.Discard, v) // a reset is an end too
		ended.Add(1)
	}()
}

// loginStart returns a login's request line, and its headers for a body of some length.
func (s *site) loginStart(length int) (line, rest string) {
	if line = "POST /login"; s.way.api {
		line = "POST /api/v0/check"
	}
	return line, fmt.Sprintf("%s\r\n%s\r\nContent-Length: %d\r\n\r\n", asApp, webtest.FormType, length)
}

func (s *site) wantLoginOn(v visitor) {
	s.t.Helper()
	body, want := "username=mara&password=right", 302
	if s.way.api {
		body, want = `{"user":"mara","ip":"192.0.2.7"}`, 200
	}
	line, rest := s.loginStart(len(body))
	if got := v.send(line, rest+body).status(); got != want {
		s.t.Fatalf("the owner gets %d", got)
	}
}

// shed adds up what the log says has been shed for a reason.
func (s *site) shed(reason string) (count int) {
	for _, m := range regexp.MustCompile(`connections_shed listener=\w+ reason=`+reason+` count=(\d+)`).FindAllStringSubmatch(s.log.String(), -1) {
		n, _ := strconv.Atoi(m[1]) // it is digits
		count += n
	}
	return count
}

func TestAConnectionHogShutsNobodyOut(t *testing.T) {
	server.SetBudget(t, 1<<30, 80) // 60 connections to the proxy, and 20 to the API
	inEveryWay(t, func(t *testing.T, s *site) {
		early := s.dial(owner)
		s.wantLoginOn(early)
		for range 20 {
			for range 8 {
				s.dial(hog).send("GET /nothing", "\r\n").status()
			}
			late := s.dial(owner)
			s.wantLoginOn(late)
			late.Close()
		}
		if !s.frontProxy { // there an idle connection is the proxy's, and nobody's own
			s.wantLoginOn(early)
		}
		webtest.Eventually(t, "the log has the shedding", func() bool { return s.shed("connections") >= 100 })
		if !s.tls && !regexp.MustCompile(`shed_total{listener="\w+",reason="connections"} \d{3}\n`).MatchString(s.fixture.api.Do("GET /metrics", "").Body) {
			t.Error("the metric does not have it")
		}
	})
}

func TestDownloadsOutlastAHog(t *testing.T) {
	server.SetBudget(t, 1<<30, 160) // 60 requests
	inEveryWay(t, func(t *testing.T, s *site) {
		if s.way.api {
			t.Skip("it has no downloads")
		}
		var lost, hogsLost atomic.Int64
		download := func(client int, ended *atomic.Int64) {
			v := s.dial(client).send("GET /stream", "\r\n")
			v.status()
			v.countEnds(ended)
		}
		for range 15 {
			download(office, &lost)
		}
		for i := range 140 { // from addresses that are each lighter than the office
			s.dial(10+i/2).send("GET /nothing", "\r\n").status()
		}
		for range 100 {
			download(hog, &hogsLost)
		}
		s.wantLoginOn(s.dial(owner))
		webtest.Eventually(t, "the hog has lost what does not fit", func() bool { return hogsLost.Load() >= 55 })
		if lost.Load() > 0 {
			t.Errorf("the office has lost %d downloads", lost.Load())
		}
	})
}

func TestAnOfficeFitsInASmallContainer(t *testing.T) {
	server.SetBudget(t, 460<<20, 10_000)
	s := startSite(t, way{})
	for range 500 {
		cookie := "Cookie: a=" + strings.Repeat("b", 4000) + "\r\n\r\n"
		if s.dial(office).send("GET /stream", cookie).status() != 200 || s.dial(office).send("GET /nothing", cookie).status() != 404 {
			t.Fatal("a request has failed")
		}
	}
	if s.wantLoginOn(s.dial(office)); strings.Contains(s.log.String(), "connections_shed") {
		t.Error(s.log.String())
	}
}

func shortLines(n int) string {
	var lines strings.Builder
	for i := range n {
		lines.WriteString(strconv.FormatInt(int64(i), 36) + ":\n")
	}
	return lines.String()
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestUnfinishedHeadersTakeBoundedMemory(t *testing.T) {
	server.SetBudget(t, 128<<20, 10_000) // 12 MiB for requests to the proxy
	lines := shortLines(12_000)
	inEveryWay(t, func(t *testing.T, s *site) {
		before := liveHeap()
		var ended atomic.Int64
		for range 40 {
			s.dial(hog).send("GET /", lines).countEnds(&ended)
		}
		s.wantLoginOn(s.dial(owner))
		webtest.Eventually(t, "all but a few are shed", func() bool { return s.shed("request_memory") >= 35 && ended.Load() >= 35 })
		if grown := liveHeap() - before; grown > 16<<20 {
			t.Errorf("the heap has grown by %d MiB", grown>>20)
		}
	})
}

func TestEveryKindOfBufferIsCharged(t *testing.T) {
	server.SetBudget(t, 40<<20, 10_000) // 4 MiB for requests
	for name, c := range map[string]struct {
		way  way
		hold func(*site)
	}{
		"a login's body": {way{}, func(s *site) {
			line, rest := s.loginStart(64_000)
			s.dial(hog).send(line, rest+strings.Repeat("a", 63_999))
		}},
		"headers that came with the request before": {way{}, func(s *site) {
			s.dial(hog).send("GET /nothing", "\r\nGET / HTTP/1.1\r\n"+shortLines(900)).status()
		}},
		"the headers of a download": {way{}, func(s *site) {
			s.dial(hog).send("GET /stream", shortLines(900)+"\r\n").status()
		}},
		"an unfinished TLS handshake": {way{tls: true}, func(s *site) {
			const record = "\x16\x03\x01\x3e\x80" // with 16,000 bytes
			filler := strings.Repeat("a", 16_000)
			fmt.Fprint(s.dial(hog).Conn.(*tls.Conn).NetConn(), record+"\x01\x00\xff\xff"+filler[4:]+strings.Repeat(record+filler, 3))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, c.way)
			for range 80 {
				c.hold(s)
			}
			webtest.Eventually(t, "some are shed", func() bool { return s.shed("request_memory") > 0 })
			s.wantLoginOn(s.dial(owner))
		})
	}
}

func TestSlowClientsKeepNoTurnAtTheProcessor(t *testing.T) {
	s := startSite(t, way{})
	var ended atomic.Int64
	padding := "Padding: " + strings.Repeat("a", 20_000) + "\r\n"
	line, rest := s.loginStart(100)
	for range runtime.GOMAXPROCS(0) + 1 {
		s.dial(hog).send(line, padding).countEnds(&ended)
		s.dial(hog).send(line, rest).countEnds(&ended)
		s.dial(hog).send(line, padding+rest).countEnds(&ended)
		s.dial(hog).send("GET /stream", padding+"\r\n").status()
	}
	large := s.dial(owner)
	large.headers += padding
	s.wantLoginOn(large)
	if s.wantLoginOn(s.dial(owner)); ended.Load() > 0 {
		t.Error("the owner got in only after slow clients had timed out")
	}
}

func TestTooManyHeaderLines(t *testing.T) {
	s := startSite(t, way{})
	for lines, want := range map[int]int{990: 404, 1001: 431} {
		if got := s.dial(hog).send("GET /nothing", shortLines(lines)+"\r\n").status(); got != want {
			t.Errorf("%d lines get %d", lines, got)
		}
	}
}

func TestPlainHTTPOnATLSPortIsToldSo(t *testing.T) {
	s := startSite(t, way{tls: true})
	s.tls = false
	if got := s.dial(owner).send("GET /", "\r\n").status(); got != 400 {
		t.Errorf("got %d", got)
	}
	webtest.Eventually(t, "it is logged", func() bool { return strings.Contains(s.log.String(), "TLS handshake error from 127.0.0.3") })
}
