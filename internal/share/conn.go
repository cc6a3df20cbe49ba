package share

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// readAhead is the size of net/http's buffer, and so the most that it can have read of
// the next request before this one ends.
const readAhead = 4 << 10

// A conn weighs what net/http reads from it, and keeps its claim up to date.
type conn struct {
	holder
	net.Conn          // what HTTP is spoken on
	raw      net.Conn // the same, but under any TLS
	cancel   context.CancelFunc

	identify  sync.Once
	tlsState  *tls.ConnectionState // nil without TLS
	lastLines atomic.Int64         // in the last readAhead bytes that were read
	inHeaders atomic.Bool          // from the end of one request until the next one's headers are read

	preface preface
	isHTTP2 atomic.Bool
	frames  io.Reader  // what net/http reads HTTP/2 from
	writing sync.Mutex // held during each write of HTTP/2
}

func newConn(l *Listener, raw net.Conn) *conn {
	c := &conn{Conn: raw, raw: raw}
	c.listener, c.number = l, l.cfg.Processor.connections.Add(1)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.cut = func() {
		c.cancel()
		go c.raw.Close() // Close waits for a Read to return
	}
	c.preface.possible = l.cfg.HTTP2
	l.room.enter(&c.holder)
	c.awaitRequest()
	return c
}

func (c *conn) base() *conn { return c }

// awaitRequest starts the account of the next request. The lines last read may be its
// first ones, which net/http would parse without another Read.
func (c *conn) awaitRequest() {
	c.endTurn()
	c.touch()
	c.inHeaders.Store(true)
	c.change(func(a *account) {
		a.stage, a.behind, a.request, a.buffers = waiting, netip.Addr{}, lineCost*c.lastLines.Load(), 0
	})
}

func (c *conn) endHeaders() {
	c.inHeaders.Store(false)
	c.endTurn()
}

// RemoteAddr is the first call that net/http makes in the connection's own goroutine.
// Accept cannot ask for the address, since it may have to wait for a PROXY header.
func (c *conn) RemoteAddr() net.Addr {
	address := c.raw.RemoteAddr()
	c.identify.Do(func() {
		if tcp, ok := address.(*net.TCPAddr); ok {
			peer := ident.PlainIP(tcp.AddrPort().Addr())
			isProxy := c.listener.cfg.IsProxy(peer)
			c.change(func(a *account) { a.peer, a.isProxy = peer, isProxy })
		}
	})
	return address
}

func countLines(b []byte) int64 { return int64(bytes.Count(b, []byte("\n"))) }

func (c *conn) Read(b []byte) (int, error) {
	switch {
	case c.frames != nil:
		return c.frames.Read(b)
	case c.preface.possible:
		return c.readPreface(b)
	default:
		return c.readHTTP1(b)
	}
}

func (c *conn) readHTTP1(b []byte) (int, error) {
	inHeaders := c.inHeaders.Load()
	if !inHeaders && len(b) == 1 {
		// This is net/http watching for a hang-up, while the handler goes on.
		return c.Conn.Read(b)
	}
	c.endTurn() // nobody may keep a turn while waiting for a client
	n, err := c.Conn.Read(b)
	if n == 0 {
		return 0, err
	}
	c.touch()
	c.lastLines.Store(countLines(b[max(0, n-readAhead):n]))
	if inHeaders && c.charge(byteCost*int64(n)+lineCost*countLines(b[:n])) > ordinaryRequest && !c.takeTurn() {
		return 0, errShed
	}
	return n, err
}

// errShed is the kind of error after which net/http closes a connection in silence.
var errShed = &net.OpError{Op: "read", Net: "tcp", Err: net.ErrClosed}

func (c *conn) Write(b []byte) (int, error) {
	c.endTurn()
	c.touch()
	if c.isHTTP2.Load() {
		c.writing.Lock()
		defer c.writing.Unlock()
	}
	return c.Conn.Write(b)
}

// CloseWrite lets one direction of a WebSocket end before the other.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *conn) Close() error {
	c.endTurn()
	defer c.listener.room.leave(&c.holder)
	defer c.cancel()
	return c.Conn.Close()
}
