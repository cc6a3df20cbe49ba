package share

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// Config configures a listener.
type Config struct {
	Budget    Budget
	Processor *Processor // one for all listeners
	Forwards  bool       // each request takes a connection to the app as well

	// TLS, if set, is served here, since only what it has decrypted can be weighed.
	TLS              *tls.Config
	HandshakeTimeout time.Duration

	// IsProxy reports whether a peer is a trusted proxy, and ClientOf finds the client
	// of a request from one.
	IsProxy  func(netip.Addr) bool
	ClientOf func(*http.Request) netip.Addr

	OnShed           func(Shedding)
	OnHandshakeError func(net.Addr, error)
}

// A Listener gives each client a share. Its HTTP server must speak HTTP/1 alone, and has to
// call [ConnContext], [ConnState] and, before it handles a request, [Begin].
type Listener struct {
	net.Listener
	cfg   Config
	size  size
	room  room
	start time.Time
}

// Listen wraps a listener, which may be one that reads PROXY headers.
func Listen(inner net.Listener, cfg Config) *Listener {
	s := sizeFor(cfg)
	return &Listener{
		Listener: inner, cfg: cfg, size: s, start: time.Now(),
		room: room{limit: s.limit, onShed: cfg.OnShed, claims: map[*conn]*claim{}},
	}
}

// Capacity returns how many connections fit, if all are idle and if all have a request.
func (l *Listener) Capacity() (idle, active int64) {
	total := l.size.limit[Connections]
	return total / l.size.connection[waiting], total / l.size.connection[busy]
}

// Accept always takes a new connection, and makes room for it if need be.
func (l *Listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := newConn(l, raw)
	if l.cfg.TLS != nil {
		return secure(c), nil
	}
	return c, nil
}

type connKey struct{}

// shared is a connection from a [Listener], with or without TLS.
type shared interface{ base() *conn }

func connOf(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

// ConnContext is for [http.Server.ConnContext]. The context ends if the connection is shed.
func ConnContext(ctx context.Context, accepted net.Conn) context.Context {
	c := accepted.(shared).base()
	ctx, cancel := context.WithCancel(context.WithValue(ctx, connKey{}, c))
	context.AfterFunc(c.ctx, cancel)
	return ctx
}

// ConnState is for [http.Server.ConnState].
func ConnState(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		c.(shared).base().endHeaders()
	case http.StateIdle:
		c.(shared).base().awaitRequest()
	}
}
