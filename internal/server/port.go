package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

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
)

// A port is one listener and its HTTP server.
type port struct {
	listener *share.Listener
	server   *http.Server
	stopper  stopper
	endings  sync.Map // what to call when each connection ends, if anything
}

// portOptions say what a port serves. The functions give the settings of the moment.
type portOptions struct {
	socketOptions
	handler http.Handler
	log     *slog.Logger
	shares  share.Config

	certificate func(serverName string) *tls.Certificate // nil without TLS
}

func listen(opts portOptions) (*port, error) {
	l, err := openSocket(opts.socketOptions)
	if err != nil {
		return nil, err
	}
	return newPort(l, opts), nil
}

func newPort(l net.Listener, opts portOptions) *port {
	errorLog := logs.HTTP(opts.log)
	// The proxy's port speaks HTTP/2 as well, which gRPC needs.
	opts.shares.HTTP2, opts.shares.WriteTimeout = opts.shares.Forwards, writeTimeout
	if opts.certificate != nil {
		opts.shares.TLS, opts.shares.HandshakeTimeout = tlsConfig(opts.certificate, opts.shares.HTTP2), headerTimeout
		opts.shares.OnHandshakeError = func(peer net.Addr, err error) { errorLog.Printf("http: TLS handshake error from %v: %v", peer, err) }
	}

	p := &port{listener: share.Listen(l, opts.shares)}
	p.server = &http.Server{
		Handler:           share.Handler(asStrictAsHTTP1(opts.handler), http.HandlerFunc(refuseHeaderLines)),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          errorLog,
		ConnContext:       share.ConnContext,
		ConnState: func(c net.Conn, state http.ConnState) {
			share.ConnState(c, state)
			p.stopper.note(c, state)
			if state == http.StateClosed || state == http.StateHijacked {
				if ended, ok := p.endings.LoadAndDelete(c); ok {
					ended.(func())()
				}
			}
		},
	}
	if opts.shares.HTTP2 {
		share.ConfigureHTTP2(p.server)
	}
	return p
}

// tellOfConnections calls connected for each new connection, and what that returns at its end.
func (p *port) tellOfConnections(connected func(context.Context) (context.Context, func())) {
	p.server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		ctx, ended := connected(share.ConnContext(ctx, c))
		p.endings.Store(c, ended)
		return ctx
	}
}

func refuseHeaderLines(w http.ResponseWriter, r *http.Request) {
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	if r.ProtoMajor == 1 { // an HTTP/2 connection has other requests on it
		w.Header().Set("Connection", "close")
	}
	web.WriteDetail(w, http.StatusRequestHeaderFieldsTooLarge, "The request has more than 1,000 header lines.")
}

// tlsConfig serves whichever certificate is current.
func tlsConfig(current func(serverName string) *tls.Certificate, http2 bool) *tls.Config {
	protocols := []string{"http/1.1"}
	if http2 {
		protocols = []string{"h2", "http/1.1"}
	}
	return &tls.Config{
		NextProtos:     protocols,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return current(hello.ServerName), nil },
	}
}
