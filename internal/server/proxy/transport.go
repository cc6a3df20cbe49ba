package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	longestIdle = 90 * time.Second

	// answerWindow is how much of one answer an app can send ahead over HTTP/2.
	answerWindow = 256 << 10
	// pingAfter is long because a gRPC server hangs up on pings that are under 5 minutes apart.
	pingAfter = 6 * time.Minute
)

// newTransport returns one to an app. It counts its connections in open, unless that is nil.
func newTransport(to *config.Upstream, open *atomic.Int64) *http.Transport {
	t := to.Transport()
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newAppConn(conn, open), nil
	}
	t.ExpectContinueTimeout = time.Second
	t.IdleConnTimeout = longestIdle
	t.MaxIdleConnsPerHost = 256
	t.MaxResponseHeaderBytes = 1 << 20
	t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: answerWindow, MaxReadFrameSize: 16 << 10, SendPingTimeout: pingAfter, WriteByteTimeout: time.Minute}
	return t
}

// onlyHTTP1 changes a transport that has not been used yet.
func onlyHTTP1(t *http.Transport) *http.Transport {
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	return t
}

// transportFor picks the connection on which a request of an exchange goes to the app.
// With once, that is a connection on which it cannot be sent a second time.
func (p *Proxy) transportFor(x *gate.Exchange, to *config.Upstream, once bool) http.RoundTripper {
	signsIn := signsInConnection(x.Request)
	if private := privateTransport(x, to, signsIn); private != nil {
		return private
	}
	switch shared := p.pools.find(p.app.Current().Config, to); {
	case signsIn && !web.IsGRPC(x.Request):
		return shared.unpooled
	case signsIn || once:
		return fresh{shared}
	default:
		return shared
	}
}

// fresh sends each request to a pool's app on a connection of its own. There a login is
// never sent twice, and never lost to an idle connection that the app has just closed,
// which would count against the name. The request's context must end when its answer has.
type fresh struct{ *pool }

func (f fresh) RoundTrip(r *http.Request) (*http.Response, error) {
	if !f.to.MaySpeakHTTP2() || wantsUpgrade(r) {
		return f.unpooled.RoundTrip(r)
	}
	// Over HTTP/2 a transport sends a request again after some kinds of reset, even
	// on a new connection. A ClientConn never does.
	ctx := r.Context()
	conn, err := f.transport.Load().NewClientConn(ctx, r.URL.Scheme, net.JoinHostPort(r.URL.Hostname(), r.URL.Port()))
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{}) // from this the gate knows that the app may have seen the login
	}
	return conn.RoundTrip(r)
}

// wantsUpgrade reports whether a request is for a WebSocket or the like, which takes HTTP/1.1.
func wantsUpgrade(r *http.Request) bool { return len(r.Header["Upgrade"]) > 0 }
