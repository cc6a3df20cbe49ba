package server

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/slowdoor/slowdoor/clientip"
)

// writeTimeout is for each write to a client.
const writeTimeout = time.Minute

// socketOptions say where a port listens.
type socketOptions struct {
	setting, address string
	proxyHeaders     func() []netip.Prefix // the peers that send one at the moment; may be nil
}

// A ListenError is a port that could not be opened.
type ListenError struct {
	Setting string
	Err     error
}

func (e *ListenError) Error() string { return e.Setting + ": " + e.Err.Error() }
func (e *ListenError) Unwrap() error { return e.Err }

func openSocket(opts socketOptions) (net.Listener, error) {
	l, err := net.Listen("tcp", opts.address)
	if err != nil {
		return nil, &ListenError{Setting: opts.setting, Err: err}
	}
	l = timedListener{l}
	if opts.proxyHeaders != nil {
		l = expectProxyHeaders(l, opts.proxyHeaders)
	}
	return l, nil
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
