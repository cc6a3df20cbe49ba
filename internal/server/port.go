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
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// The limits on both listeners. Neither has a limit on a whole exchange, since
// the proxy carries long downloads and the API may wait for a place.
const (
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
	listener *share.Listener
	server   *http.Server
	unused   sync.Map // of the connections that have sent nothing yet
	endings  sync.Map // what to call when each connection ends, if anything
}

// portOptions say what a port serves. The functions give the settings of the moment.
type portOptions struct {
	setting, address string
	handler          http.Handler
	log              *slog.Logger
	shares           share.Config

	certificate  func() *tls.Certificate // nil without TLS
	proxyHeaders func() []netip.Prefix   // the peers that send one; may be nil
}

func listen(opts portOptions) (*port, error) {
	l, err := net.Listen("tcp", opts.address)
	if err != nil {
		return nil, &ListenError{Setting: opts.setting, Err: err}
	}
	l = timedListener{l}
	if opts.proxyHeaders != nil {
		l = expectProxyHeaders(l, opts.proxyHeaders)
	}
	errorLog := logs.HTTP(opts.log)
	if opts.certificate != nil {
		opts.shares.TLS, opts.shares.HandshakeTimeout = tlsConfig(opts.certificate), headerTimeout
		opts.shares.OnHandshakeError = func(peer net.Addr, err error) { errorLog.Printf("http: TLS handshake error from %v: %v", peer, err) }
	}

	p := &port{listener: share.Listen(l, opts.shares)}
	p.server = &http.Server{
		Handler:           withinShares(opts.handler),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          errorLog,
		ConnContext:       share.ConnContext,
		ConnState: func(c net.Conn, state http.ConnState) {
			share.ConnState(c, state)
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
		ctx, ended := connected(share.ConnContext(ctx, c))
		p.endings.Store(c, ended)
		return ctx
	}
}

func withinShares(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !share.Begin(r) {
			web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
			w.Header().Set("Connection", "close")
			web.WriteDetail(w, http.StatusRequestHeaderFieldsTooLarge, "The request has more than 1,000 header lines.")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// tlsConfig serves whichever certificate is current. It offers HTTP/1.1 alone, where
// one connection is one request at a time, as the shares assume.
func tlsConfig(current func() *tls.Certificate) *tls.Config {
	return &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}
}

// expectProxyHeaders takes the client's address from the PROXY header that some
// peers send. They have to: otherwise a client behind one could send its own.
func expectProxyHeaders(l net.Listener, peers func() []netip.Prefix) net.Listener {
	return &proxyproto.Listener{
		Listener:          l,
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

// A timedListener's connections have the timeout on writes.
type timedListener struct{ net.Listener }

func (l timedListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{c.(*net.TCPConn)}, nil
}

// A stream is a TCP connection without its ReadFrom, which io.Copy would call in
// place of [conn.Write], as it does for a WebSocket.
type stream interface {
	net.Conn
	CloseWrite() error
}

type conn struct{ stream }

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
