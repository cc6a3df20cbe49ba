package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A pipeListener has connections in memory, which a fake clock can time.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if c, ok := <-l; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l pipeListener) dial() net.Conn {
	ours, theirs := net.Pipe()
	l <- theirs
	return ours
}

// onFakeClock runs a test against a proxy's port with any handler, and an HTTP/2 client of it.
func onFakeClock(t *testing.T, handler http.HandlerFunc, test func(*testing.T, pipeListener, *http.Client)) {
	processor, err := share.NewProcessor(2)
	if err != nil {
		t.Fatal(err)
	}
	defer processor.Close()
	synctest.Test(t, func(t *testing.T) {
		l := make(pipeListener)
		p := newPort(l, portOptions{
			handler: handler, log: slog.New(slog.DiscardHandler),
			shares: share.Config{Budget: share.Budget{Memory: 1 << 30, Files: 1000}, Processor: processor, Forwards: true},
		})
		go p.server.Serve(p.listener) //nolint:errcheck // it ends with the test
		defer p.server.Close()
		client := &http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) { return l.dial(), nil }}
		client.Protocols.SetUnencryptedHTTP2(true)
		test(t, l, &http.Client{Transport: client})
	})
}

func TestOnlyAGRPCStreamMayBeSilent(t *testing.T) {
	takeUpload := func(w http.ResponseWriter, r *http.Request) {
		web.SetBodyTimeout(w, r, web.StallTimeout) // as the gate does
		upload := web.NewUpload(w, r)
		defer upload.Detach()
		if r.URL.Path == "/slow-app" {
			time.Sleep(2 * time.Hour)
		}
		if _, _ = io.Copy(io.Discard, upload); upload.Stalled() {
			w.WriteHeader(http.StatusRequestTimeout)
		}
	}
	for _, c := range []struct {
		path, contentType string
		status            int
		after             time.Duration
	}{
		{"/", "application/grpc+proto", 200, time.Hour},
		{"/", "application/grpc-web", 408, web.StallTimeout},
		{"/slow-app", "image/png", 200, 2 * time.Hour},
	} {
		onFakeClock(t, takeUpload, func(t *testing.T, _ pipeListener, client *http.Client) {
			start := time.Now()
			body, sender := io.Pipe()
			defer time.AfterFunc(time.Hour, func() { sender.Close() }).Stop()
			resp, err := client.Post("http://app"+c.path, c.contentType, body)
			if err != nil {
				t.Fatal(err)
			}
			if resp.Body.Close(); resp.StatusCode != c.status || time.Since(start) != c.after {
				t.Errorf("%s to %s gets %d after %v", c.contentType, c.path, resp.StatusCode, time.Since(start))
			}
		})
	}
}

func TestAStreamThatItsClientDoesNotReadEnds(t *testing.T) {
	var ended chan struct{}
	download := func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<20))
		}
	}
	onFakeClock(t, download, func(t *testing.T, _ pipeListener, client *http.Client) {
		start := time.Now()
		ended = make(chan struct{})
		resp, err := client.Get("http://app/")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if <-ended; time.Since(start) != writeTimeout {
			t.Errorf("it has ended after %v", time.Since(start))
		}
	})
}

func TestSilentConnectionsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		send func(net.Conn) error
		want time.Duration
	}{
		"nothing": {func(net.Conn) error { return nil }, headerTimeout},
		"unfinished HTTP/2 headers": {func(conn net.Conn) error {
			_, err := io.WriteString(conn, http2.ClientPreface)
			framer := http2.NewFramer(conn, nil)
			return errors.Join(err, framer.WriteSettings(), framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x82}}))
		}, 75 * time.Second},
	} {
		onFakeClock(t, nil, func(t *testing.T, l pipeListener, _ *http.Client) {
			start, conn := time.Now(), l.dial()
			if err := c.send(conn); err != nil {
				t.Fatal(err)
			}
			if _, _ = io.Copy(io.Discard, conn); time.Since(start) != c.want {
				t.Errorf("a connection that sends %s ends after %v", name, time.Since(start))
			}
		})
	}
}
