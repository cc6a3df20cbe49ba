package proxy

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/gate"
)

const (
	connectTimeout = 10 * time.Second
	longestIdle    = 90 * time.Second
)

func newTransport(idle time.Duration) *http.Transport {
	return &http.Transport{
		DialContext:            dialApp,
		TLSHandshakeTimeout:    connectTimeout,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        idle,
		MaxIdleConnsPerHost:    256,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true, // or it would add an Accept-Encoding of its own
	}
}

// A pool is the connections to the app that all clients share. It lets an idle one
// go before the app does, since a POST on a connection that the app has just
// closed is lost, and cannot safely be sent again.
type pool struct {
	transport atomic.Pointer[http.Transport]
}

func (p *pool) RoundTrip(r *http.Request) (*http.Response, error) {
	used := p.transport.Load()
	resp, err := used.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// A transport's timeout cannot change, so a shorter one takes a new transport.
	if idle := safeIdle(resp.Header); idle < used.IdleConnTimeout && p.transport.CompareAndSwap(used, newTransport(idle)) {
		used.CloseIdleConnections()
	}
	return resp, nil
}

// safeIdle returns half of the timeout in an answer's Keep-Alive header, if it has one.
func safeIdle(h http.Header) time.Duration {
	for _, line := range h["Keep-Alive"] {
		for parameter := range strings.SplitSeq(line, ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(parameter), "=")
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil && strings.EqualFold(name, "timeout") {
				return max(time.Millisecond, time.Duration(seconds)*time.Second/2)
			}
		}
	}
	return longestIdle
}

// A clientConn is what the proxy knows of one client's connection.
//
// NTLM and Negotiate sign in a connection and not a request. So a client that uses
// them gets a connection to the app of its own, which ends when the client's does.
type clientConn struct {
	mu      sync.Mutex
	private *http.Transport
	owner   netip.Addr // a proxy in front may send several clients down one connection
}

type clientConnKey struct{}

// Connected is for [http.Server.ConnContext]. Call the function that it returns
// when the connection has ended.
func (p *Proxy) Connected(ctx context.Context) (_ context.Context, ended func()) {
	c := &clientConn{}
	return context.WithValue(ctx, clientConnKey{}, c), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.release()
	}
}

func (c *clientConn) release() {
	if c.private != nil {
		c.private.CloseIdleConnections()
	}
	c.private = nil
}

func signsInConnection(r *http.Request) bool {
	return slices.ContainsFunc(r.Header["Authorization"], func(value string) bool {
		value = strings.ToLower(value[:min(len(value), 32)])
		return strings.Contains(value, "ntlm") || strings.Contains(value, "negotiate") || strings.Contains(value, "kerberos")
	})
}

// transportFor picks the connection on which an exchange's request goes to the app.
func (p *Proxy) transportFor(x *gate.Exchange) http.RoundTripper {
	signsIn := signsInConnection(x.Request)
	if c, ok := x.Request.Context().Value(clientConnKey{}).(*clientConn); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.owner != x.Client.IP {
			c.release()
		}
		if signsIn && c.private == nil {
			c.private, c.owner = newTransport(longestIdle), x.Client.IP
		}
		if c.private != nil {
			return c.private
		}
	}
	if x.IsLogin() || signsIn {
		return p.fresh
	}
	return &p.pool
}
