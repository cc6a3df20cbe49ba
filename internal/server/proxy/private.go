package proxy

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

// maxPrivate is how many apps one client's connection can be signed in to at a time.
const maxPrivate = 4

// A clientConn is what the proxy knows of one client's connection.
//
// NTLM and Negotiate sign in a connection and not a request. So a client that uses
// them gets a connection to the app of its own, which ends when the client's does.
type clientConn struct {
	mu      sync.Mutex
	private map[string]*http.Transport // by the upstream's key
	owner   netip.Addr                 // a proxy in front may send several clients down one connection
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
	for _, t := range c.private {
		t.CloseIdleConnections()
	}
	c.private = nil
}

func signsInConnection(r *http.Request) bool {
	return slices.ContainsFunc(r.Header["Authorization"], func(value string) bool {
		value = strings.ToLower(value[:min(len(value), 32)])
		return strings.Contains(value, "ntlm") || strings.Contains(value, "negotiate") || strings.Contains(value, "kerberos")
	})
}

// privateTransport returns the client's own connection to an app, or nil if it has none.
func privateTransport(x *gate.Exchange, to *config.Upstream, signsIn bool) *http.Transport {
	r := x.Request
	c, ok := r.Context().Value(clientConnKey{}).(*clientConn)
	// A front proxy's HTTP/2 connection carries many users at once, some perhaps from one
	// address. And gRPC cannot go over HTTP/1.1, which is all that a private connection speaks.
	if !ok || r.ProtoMajor == 2 && x.Client.TrustedPeer || web.IsGRPC(r) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owner != x.Client.IP {
		c.release()
	}
	t := c.private[to.Key()]
	if t != nil || !signsIn {
		return t
	}
	if c.private == nil || len(c.private) == maxPrivate {
		c.release()
		c.private, c.owner = map[string]*http.Transport{}, x.Client.IP
	}
	t = onlyHTTP1(newTransport(to, nil))
	if r.ProtoMajor == 2 {
		t.MaxConnsPerHost = 1 // the client's streams queue for the connection that is signed in
	}
	c.private[to.Key()] = t
	return t
}
