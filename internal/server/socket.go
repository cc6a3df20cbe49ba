package server

import (
	"net"
	"net/netip"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
)

// writeTimeout is for each write to a client.
const writeTimeout = time.Minute

// socketOptions say where a port listens.
type socketOptions struct {
	setting, address string
	access           config.SocketAccess // for a unix socket
	manager          *ServiceManager     // may be nil

	// sendsProxyHeader reports whether a peer has to at the moment. A peer on a unix
	// socket has an invalid address. It may be nil.
	sendsProxyHeader func(peer netip.Addr) bool
}

// A ListenError is a port that could not be opened.
type ListenError struct {
	Setting string
	Err     error
}

func (e *ListenError) Error() string { return e.Setting + ": " + e.Err.Error() }
func (e *ListenError) Unwrap() error { return e.Err }

// openSocket takes the sockets that the service manager has passed on, or else makes one.
func openSocket(opts socketOptions) (net.Listener, error) {
	sockets := opts.manager.take(opts.setting)
	if len(sockets) == 0 {
		socket, err := bind(opts)
		if err != nil {
			return nil, err
		}
		opts.manager.store(socket, opts)
		sockets = []net.Listener{socket}
	}
	var l net.Listener = timedListener{merge(sockets)}
	if opts.sendsProxyHeader != nil {
		l = expectProxyHeaders(l, opts.sendsProxyHeader)
	}
	return l, nil
}

func bind(opts socketOptions) (net.Listener, error) {
	if path, ok := config.SocketPath(opts.address); ok {
		return bindUnix(opts.setting, path, opts.access)
	}
	l, err := net.Listen("tcp", opts.address)
	if err != nil {
		return nil, &ListenError{Setting: opts.setting, Err: err}
	}
	return l, nil
}

// addressOf writes a socket's address as the settings would.
func addressOf(l net.Listener) string {
	if unix, ok := l.Addr().(*net.UnixAddr); ok {
		return "unix:" + unix.Name
	}
	return l.Addr().String()
}

// expectProxyHeaders takes the client's address from the PROXY header that some
// peers send. They have to: otherwise a client behind one could send its own.
func expectProxyHeaders(l net.Listener, sendsOne func(peer netip.Addr) bool) net.Listener {
	return &proxyproto.Listener{
		Listener:          l,
		ReadHeaderTimeout: headerTimeout,
		ConnPolicy: func(c proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			peer, _ := clientip.Parse(c.Upstream.String()) // invalid on a unix socket
			if sendsOne(peer) {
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
	if unix, ok := c.(*net.UnixConn); ok {
		return &conn{unixStream{unix}}, nil
	}
	return &conn{c.(*net.TCPConn)}, nil
}

// A stream is a connection without its ReadFrom, which io.Copy would call in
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
