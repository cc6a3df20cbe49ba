package share

import (
	"net/http"
	"time"

	"golang.org/x/net/http2"
)

// The bounds on an HTTP/2 connection.
const (
	maxStreams       = 100
	maxFrame         = 16 << 10 // the least that the protocol allows
	headerTable      = 4 << 10
	streamWindow     = 256 << 10 // how much of one request's body a client can send ahead
	connectionWindow = 4<<20 - 1 // and of all together; the most that net/http allows

	// A stream may be silent for any time, so pings find the clients that have gone. They
	// also end headers that are never finished, in the middle of which no answer can come.
	pingAfter   = time.Minute
	pingTimeout = 15 * time.Second
)

// ConfigureHTTP2 has a server speak HTTP/2 too, within the bounds that the shares count on.
// Without TLS a client has to begin with HTTP/2; Upgrade: h2c is ignored. net/http also
// closes a connection that resets and reopens four times maxStreams while all are running.
func ConfigureHTTP2(s *http.Server) {
	s.Protocols = new(http.Protocols)
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetUnencryptedHTTP2(true) // the listener has taken off any TLS
	s.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrame, MaxDecoderHeaderTableSize: headerTable,
		MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
		SendPingTimeout: pingAfter, PingTimeout: pingTimeout,
	}
}

// A preface is how far a connection has come with the bytes that begin HTTP/2.
type preface struct {
	possible bool // it may still turn out to be HTTP/2
	matched  int
	err      error
}

// readPreface reads a connection's first bytes, and changes to HTTP/2 when net/http will.
func (c *conn) readPreface(b []byte) (int, error) {
	p := &c.preface
	if p.err != nil { // net/http would give a client that has timed out a second wait
		return 0, p.err
	}
	rest := http2.ClientPreface[p.matched:]
	n, err := c.readHTTP1(b[:min(len(b), len(rest))])
	p.err, p.possible = err, string(b[:n]) == rest[:n]
	if p.matched += n; !p.possible || n < len(rest) {
		return n, err
	}
	if c.tlsState != nil && c.tlsState.NegotiatedProtocol != http2.NextProtoTLS {
		p.err = errShed // with TLS, HTTP/2 has to be agreed in the handshake
		return 0, p.err
	}

	c.endHeaders()
	c.isHTTP2.Store(true)
	c.frames = wire{c}
	var isProxy bool
	c.change(func(a *account) { a.kind, a.request, isProxy = http2Conn, 0, a.isProxy })
	// A trusted proxy writes its own frames, and must not be shed for what one client sends.
	if !isProxy {
		c.frames = newFrameMeter(c, c.frames)
	}
	return n, err
}

// wire reads an HTTP/2 connection's bytes as they come.
type wire struct{ conn *conn }

func (w wire) Read(b []byte) (int, error) {
	w.conn.endTurn() // nobody may keep a turn while waiting for a client
	n, err := w.conn.Conn.Read(b)
	w.conn.touch()
	return n, err
}

// awaitWrite returns once the write that is under way, if any, has ended.
func (c *conn) awaitWrite() {
	c.writing.Lock()
	defer c.writing.Unlock()
}
