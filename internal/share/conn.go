package share

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// readAhead is the size of net/http's buffer, and so the most that it can have read of
// the next request before this one ends.
const readAhead = 4 << 10

// A conn weighs what net/http reads from it, and keeps its claim up to date.
type conn struct {
	net.Conn          // what HTTP is spoken on
	raw      net.Conn // the same, but under any TLS
	listener *Listener
	number   uint64

	ctx    context.Context // ends with the connection
	cancel context.CancelFunc

	identify   sync.Once
	lastActive atomic.Int64         // nanoseconds since the listener's start
	lastLines  atomic.Int64         // in the last readAhead bytes that were read
	inHeaders  atomic.Bool          // from the end of one request until the next one's headers are read
	turn       atomic.Pointer[turn] // at the processor, if it has one

	mu      sync.Mutex
	account account
	claimed claim
}

// An account is what a connection's claim is worked out from.
type account struct {
	peer    netip.Addr // invalid until it is known
	isProxy bool
	behind  netip.Addr // the client of a proxy's current request

	stage      stage
	request    int64 // the memory that the current request takes
	tlsBuffers int64 // beyond tlsCost
}

func newConn(l *Listener, raw net.Conn) *conn {
	c := &conn{Conn: raw, raw: raw, listener: l, number: l.cfg.Processor.connections.Add(1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	l.room.enter(c)
	c.awaitRequest()
	return c
}

func (c *conn) base() *conn { return c }

// change edits the account, and tells the room if that changes the claim.
func (c *conn) change(edit func(*account)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &c.account
	edit(a)

	next := claim{client: client{alone: c.number}, ip: a.peer, stage: a.stage}
	if a.behind.IsValid() {
		next.client, next.ip = client{address: ident.Client(a.behind)}, a.behind
	} else if a.peer.IsValid() && !a.isProxy {
		next.client = client{address: ident.Client(a.peer)}
	}
	next.weight[Connections] = c.listener.size.connection[a.stage]
	next.weight[RequestMemory] = max(0, a.request-ordinaryRequest) + a.tlsBuffers
	if next != c.claimed {
		c.claimed = next
		c.listener.room.update(c, next)
	}
}

func (c *conn) touch() { c.lastActive.Store(int64(time.Since(c.listener.start))) }

// awaitRequest starts the account of the next request. The lines last read may be its
// first ones, which net/http would parse without another Read.
func (c *conn) awaitRequest() {
	c.endTurn()
	c.touch()
	c.inHeaders.Store(true)
	c.change(func(a *account) { a.stage, a.behind, a.request = waiting, netip.Addr{}, lineCost*c.lastLines.Load() })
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

// charge adds to the memory of the current request, and returns the sum.
func (c *conn) charge(memory int64) (sum int64) {
	c.change(func(a *account) {
		a.request += memory
		sum = a.request
	})
	return sum
}

func (c *conn) Write(b []byte) (int, error) {
	c.endTurn()
	c.touch()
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
	defer c.listener.room.leave(c)
	defer c.cancel()
	return c.Conn.Close()
}

// cut ends a connection that has been shed. It does not wait, as Close does for a
// Read to return, and for TLS to say goodbye.
func (c *conn) cut() {
	c.cancel()
	go c.raw.Close()
}

// takeTurn waits for the processor. It reports false if the connection has ended.
func (c *conn) takeTurn() bool {
	if c.turn.Load() != nil {
		return true
	}
	c.mu.Lock()
	who, large := c.claimed.client, c.account.request > ordinaryRequest
	c.mu.Unlock()
	t := c.listener.cfg.Processor.queueFor(large).take(c.ctx, who)
	c.turn.Store(t)
	return t != nil
}

func (c *conn) endTurn() {
	if t := c.turn.Swap(nil); t != nil {
		t.end()
	}
}
