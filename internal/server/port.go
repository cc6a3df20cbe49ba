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
			p.stopper.note(c, state)
			if state == http.StateClosed || state == http.StateHijacked {
				if ended, ok := p.endings.LoadAndDelete(c); ok {
					ended.(func())()
				}
			}
		},
	}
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
func tlsConfig(current func(serverName string) *tls.Certificate) *tls.Config {
	return &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return current(hello.ServerName), nil },
	}
}
