package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/logs"
)

// The limits on both listeners. Neither has a limit on a whole exchange, since
// the proxy carries long downloads and the API may wait for a place.
const (
	maxConnections = 16_384
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	writeTimeout   = time.Minute // for each write
)

// A ListenError is a port that could not be opened.
type ListenError struct {
	Setting string
	Err     error
}

func (e *ListenError) Error() string { return e.Setting + ": " + e.Err.Error() }
func (e *ListenError) Unwrap() error { return e.Err }

// A port is one listener and its HTTP server.
type port struct {
	listener net.Listener
	server   *http.Server
	unused   sync.Map // of the connections that have sent nothing yet
	endings  sync.Map // what to call when each connection ends, if anything
}

func listen(setting, address string, log *slog.Logger, handler http.Handler) (*port, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, &ListenError{Setting: setting, Err: err}
	}
	p := &port{listener: &boundedListener{Listener: l, places: make(chan struct{}, maxConnections)}}
	p.server = &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          logs.HTTP(log),
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateNew {
				p.unused.Store(c, true)
			} else {
				p.unused.Delete(c)
			}
			if state == http.StateClosed || state == http.StateHijacked {
				if ended, ok := p.endings.LoadAndDelete(c); ok {
					ended.(func())()
				}
			}
		},
	}
	// Browsers and pools open connections ahead of need, and Shutdown would
	// wait five seconds for each, though it serves no new request on them.
	p.server.RegisterOnShutdown(func() {
		for c := range p.unused.Range {
			c.(net.Conn).Close()
		}
	})
	return p, nil
}

// tellOfConnections calls connected for each new connection, and what that returns at its end.
func (p *port) tellOfConnections(connected func(context.Context) (context.Context, func())) {
	p.server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		ctx, ended := connected(ctx)
		p.endings.Store(c, ended)
		return ctx
	}
}

// useTLS serves HTTPS, with whichever certificate is current. It offers HTTP/1.1
// alone, where one connection is one request at a time, as the bounds assume.
func (p *port) useTLS(current func() *tls.Certificate) {
	p.listener = tls.NewListener(p.listener, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	})
}

// expectProxyHeaders takes the client's address from the PROXY header that some
// peers send. They have to: otherwise a client behind one could send its own.
func (p *port) expectProxyHeaders(peers func() []netip.Prefix) {
	p.listener = &proxyproto.Listener{
		Listener:          p.listener,
		ReadHeaderTimeout: headerTimeout,
		ConnPolicy: func(c proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			peer, _ := clientip.Parse(c.Upstream.String()) // it is a TCP address
			if slices.ContainsFunc(peers(), func(p netip.Prefix) bool { return p.Contains(peer) }) {
				return proxyproto.REQUIRE, nil
			}
			return proxyproto.SKIP, nil
		},
	}
}

// stop lets requests finish until ctx ends, and then cuts them off.
func (p *port) stop(ctx context.Context) {
	if p.server.Shutdown(ctx) != nil {
		p.server.Close()
	}
}

// A boundedListener closes the connections that are over the limit at once,
// which is kinder than leaving them to wait in the kernel's queue.
type boundedListener struct {
	net.Listener
	places chan struct{}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.places <- struct{}{}:
			return &conn{stream: c.(*net.TCPConn), release: sync.OnceFunc(func() { <-l.places })}, nil
		default:
			c.Close()
		}
	}
}

// A stream is a TCP connection without its ReadFrom, which io.Copy would call in
// place of [conn.Write], as it does for a WebSocket.
type stream interface {
	net.Conn
	CloseWrite() error
}

type conn struct {
	stream
	release func()
}

func (c *conn) Close() error {
	c.release()
	return c.stream.Close()
}

// Write gives up on a client that has stopped reading.
func (c *conn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	n, err := c.stream.Write(b)
	if err != nil {
		return n, err
	}
	return n, c.SetWriteDeadline(time.Time{})
}
