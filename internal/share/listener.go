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

	// HTTP2 says that the server speaks it, set up by [ConfigureHTTP2]. WriteTimeout is for
	// each write to one of its streams, which a client can hold up by flow control.
	HTTP2        bool
	WriteTimeout time.Duration

	// IsProxy reports whether a peer is a trusted proxy, and ClientOf finds the client
	// of a request from one.
	IsProxy  func(netip.Addr) bool
	ClientOf func(*http.Request) netip.Addr

	OnShed           func(Shedding)
	OnHandshakeError func(net.Addr, error)
}

// A Listener gives each client a share. Its HTTP server has to use [ConnContext],
// [ConnState] and [Handler].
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
		room: room{limit: s.limit, onShed: cfg.OnShed, claims: map[*holder]*claim{}},
	}
}

// Capacity returns how many connections fit, if all are idle and if all have a request.
func (l *Listener) Capacity() (idle, active int64) {
	total := l.size.limit[Connections]
	return total / l.size.weigh(http1Conn, waiting, 0), total / l.size.weigh(http1Conn, busy, 0)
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

// A request's context has its connection under connKey, and its holder under holderKey.
type (
	connKey   struct{}
	holderKey struct{}
)

// shared is a connection from a [Listener], with or without TLS.
type shared interface{ base() *conn }

func holderOf(ctx context.Context) *holder {
	h, _ := ctx.Value(holderKey{}).(*holder)
	return h
}

// ConnContext is for [http.Server.ConnContext]. The context ends if the connection is shed.
func ConnContext(ctx context.Context, accepted net.Conn) context.Context {
	c := accepted.(shared).base()
	ctx, cancel := context.WithCancel(context.WithValue(context.WithValue(ctx, connKey{}, c), holderKey{}, &c.holder))
	context.AfterFunc(c.ctx, cancel)
	return ctx
}

// ConnState is for [http.Server.ConnState].
func ConnState(accepted net.Conn, state http.ConnState) {
	switch c := accepted.(shared).base(); {
	case c.isHTTP2.Load(): // its streams keep the account
	case state == http.StateActive:
		c.endHeaders()
	case state == http.StateIdle:
		c.awaitRequest()
	}
}
