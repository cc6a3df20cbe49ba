package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/internal/share"
)

// A pipeSocket is a socket in memory, on which the tests' clock can run. Like a socket
// that a service manager keeps, it leaves new clients waiting once it is closed.
type pipeSocket struct {
	queue  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipeSocket() *pipeSocket {
	return &pipeSocket{queue: make(chan net.Conn, 10), closed: make(chan struct{})}
}

func (s *pipeSocket) Accept() (net.Conn, error) {
	select {
	case c := <-s.queue:
		return c, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *pipeSocket) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

func (s *pipeSocket) Addr() net.Addr { return &net.TCPAddr{} }

func (s *pipeSocket) connect() *pipeClient {
	ours, theirs := net.Pipe()
	s.queue <- theirs
	synctest.Wait()
	return &pipeClient{ours}
}

type pipeClient struct{ net.Conn }

// post asks for an answer that takes some time, and says what became of the request.
func (c *pipeClient) post(takes time.Duration) string {
	fmt.Fprintf(c, "POST /%v HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n", takes)
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return "dropped"
	}
	defer resp.Body.Close()
	if _, _ = io.Copy(io.Discard, resp.Body); resp.Close {
		return "answered, and closed"
	}
	return "answered"
}

func (c *pipeClient) want(t *testing.T, takes time.Duration, want string) {
	t.Helper()
	if got := c.post(takes); got != want {
		t.Errorf("the request was %s, want %s", got, want)
	}
}

func servePipes(socket net.Listener) *port {
	p := &port{listener: share.Listen(socket, share.Config{
		Budget: share.Budget{Memory: 1 << 30, Files: 1000}, Processor: &share.Processor{}, IsProxy: func(netip.Addr) bool { return false },
	})}
	p.server = &http.Server{
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), ConnState: p.stopper.note,
		Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			takes, _ := time.ParseDuration(r.URL.Path[1:])
			select {
			case <-time.After(takes):
			case <-r.Context().Done():
			}
		}),
	}
	p.server.Protocols = new(http.Protocols)
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetUnencryptedHTTP2(true)
	p.serve(nil)
	return p
}

// timed runs a stop meanwhile. What it returns checks how long that has taken.
func timed(t *testing.T, stop func()) (took func(about time.Duration)) {
	start, done := time.Now(), make(chan time.Duration, 1)
	go func() {
		stop()
		done <- time.Since(start)
	}()
	synctest.Wait()
	return func(about time.Duration) {
		t.Helper()
		if got := <-done; got < about || got > about+2*goodbyeGrace {
			t.Errorf("the stop took %v, want %v", got, about)
		}
	}
}

func TestAStopAnswersTheRequestsThatAreOnTheirWay(t *testing.T) {
	for patience, stop := range map[time.Duration]func(*port){
		closingPatience:  func(p *port) { p.stop(context.Background()) },
		handoverPatience: func(p *port) { handOver([]*port{p}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			socket := newPipeSocket()
			p := servePipes(socket)
			fresh, kept, silent := socket.connect(), socket.connect(), socket.connect()
			kept.want(t, 0, "answered")
			time.Sleep(time.Minute)

			took := timed(t, func() { stop(p) })
			time.Sleep(patience - time.Millisecond)
			fresh.want(t, 0, "answered, and closed")
			kept.want(t, 0, "answered, and closed")
			took(patience)
			synctest.Wait()
			silent.want(t, 0, "dropped")
		})
	}
}

func TestAHandoverServesNewClientsWhileItWaitsForADownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket := newPipeSocket()
		p := servePipes(socket)
		var download sync.WaitGroup
		download.Go(func() { socket.connect().want(t, time.Hour, "dropped") })
		time.Sleep(time.Second)

		took := timed(t, func() { handOver([]*port{p}) })
		const accepts = stopGrace - lastCallGrace
		time.Sleep(accepts - time.Millisecond)
		socket.connect().want(t, 0, "answered, and closed")
		late := socket.connect()
		time.Sleep(time.Second)
		if socket.connect(); len(socket.queue) != 1 {
			t.Error("a connection was accepted that the next process should get")
		}
		late.want(t, time.Second, "answered, and closed")
		took(accepts + 2*time.Second - time.Millisecond)
		download.Wait()
	})
}

func TestAHandoverStillAcceptsWhileAConnectionThatWasBusyMayBeUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket := newPipeSocket()
		p := servePipes(socket)
		kept := socket.connect()
		go kept.want(t, time.Second, "answered")
		synctest.Wait()

		took := timed(t, func() { handOver([]*port{p}) })
		time.Sleep(handoverPatience)
		socket.connect().want(t, time.Hour, "dropped")
		took(time.Second + handoverPatience + lastCallGrace)
	})
}

func TestAHandoverWaitsForALateRequestBesideAnHTTP2Download(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket := newPipeSocket()
		p, only := servePipes(socket), socket.connect()
		transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) { return only, nil }}
		transport.Protocols.SetUnencryptedHTTP2(true)
		get := func(takes string) error {
			resp, err := (&http.Client{Transport: transport}).Get("http://a/" + takes)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
		download := make(chan error)
		go func() { download <- get("1h") }()
		synctest.Wait()

		took := timed(t, func() { handOver([]*port{p}) })
		time.Sleep(4 * time.Second)
		if err := get("2s"); err != nil {
			t.Error(err)
		}
		took(6 * time.Second)
		if <-download == nil {
			t.Error("the download has outlasted the stop")
		}
	})
}

func TestAClosedMergeHandsOutWhatItHasAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, two := newPipeSocket(), newPipeSocket()
		merged := merge([]net.Listener{one, two})
		one.connect()
		if _, err := merged.Accept(); err != nil {
			t.Fatal(err)
		}
		one.connect()
		two.connect()
		merged.Close()
		for i, want := range []bool{true, true, false} {
			if _, err := merged.Accept(); (err == nil) != want {
				t.Errorf("call %d gives %v", i, err)
			}
		}
	})
}
