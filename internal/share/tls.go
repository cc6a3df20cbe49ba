package share

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// A tlsConn is a conn on top of TLS.
type tlsConn struct {
	*conn
	tls    *tls.Conn
	sealed *sealedConn
}

func secure(c *conn) *tlsConn {
	sealed := &sealedConn{Conn: c.raw, owner: c}
	t := &tlsConn{conn: c, tls: tls.Server(sealed, c.listener.cfg.TLS), sealed: sealed}
	c.Conn = t.tls
	return t
}

// handshake is made at the first Read. net/http is not told that there is TLS, since it
// would then speak HTTP/2 only on a bare [tls.Conn], on which nothing could be weighed.
func (c *tlsConn) handshake() error {
	timeout := c.listener.cfg.HandshakeTimeout
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	c.sealed.inHandshake = true
	err := c.tls.Handshake()
	c.sealed.inHandshake = false
	c.endTurn()
	if err != nil {
		return err
	}
	c.tlsState = new(c.tls.ConnectionState())
	return c.SetReadDeadline(time.Now().Add(timeout)) // for the first request
}

func (c *tlsConn) refuse(err error) {
	if bad, ok := errors.AsType[tls.RecordHeaderError](err); ok && bad.Conn != nil {
		_, _ = io.WriteString(c.raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis port takes only HTTPS.\n") // it is closed either way
	}
	if c.ctx.Err() == nil { // shedding has a line of its own
		c.listener.cfg.OnHandshakeError(c.RemoteAddr(), err)
	}
	c.Close()
}

func (c *tlsConn) Read(b []byte) (int, error) {
	if c.tlsState == nil {
		if c.ctx.Err() != nil {
			return 0, errShed
		}
		if err := c.handshake(); err != nil {
			c.refuse(err)
			return 0, errShed
		}
	}
	n, err := c.conn.Read(b)
	if n > 0 {
		c.sealed.held = 0
	}
	return n, err
}

// A sealedConn is the connection under TLS. It takes turns for the handshake, and weighs
// the bytes that TLS keeps to itself, which can be 256 KB of an unfinished message.
type sealedConn struct {
	net.Conn
	owner       *conn
	inHandshake bool
	held        int64 // read since TLS last gave anything out
}

func (s *sealedConn) Read(b []byte) (int, error) {
	if s.inHandshake {
		s.owner.endTurn()
	}
	n, err := s.Conn.Read(b)
	if s.held += int64(n); s.held > tlsCost {
		// Its buffers never shrink.
		s.owner.change(func(a *account) { a.tlsBuffers = max(a.tlsBuffers, byteCost*(s.held-tlsCost)) })
	}
	if s.inHandshake && n > 0 && !s.owner.takeTurn() {
		return 0, errShed
	}
	return n, err
}

func (s *sealedConn) Write(b []byte) (int, error) {
	s.owner.endTurn()
	return s.Conn.Write(b)
}
