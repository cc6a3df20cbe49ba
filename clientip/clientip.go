// Package clientip finds the address of an HTTP client behind proxies.
//
// A client can write anything into a forwarding header. Only the entries that
// your own proxies appended can be believed, so a [Resolver] reads from the
// right and stops at the first hop that is not one of them.
package clientip

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// Config configures a resolver. The zero value believes no header.
type Config struct {
	// TrustedProxies are the networks of your own proxies. There may be thousands.
	TrustedProxies []netip.Prefix

	// Hops is the number of proxies in front, for when their addresses are not
	// known. It is safe only if no client can get round them. It is ignored if
	// TrustedProxies is set.
	Hops int

	// TrustUnixSockets takes a peer on a Unix socket for one of your proxies. Such a
	// peer has no address to put in TrustedProxies. It is the first of any Hops.
	TrustUnixSockets bool

	// Header is the one header that the proxies maintain: X-Forwarded-For (the
	// default), Forwarded, or one with a single address, such as X-Real-IP.
	Header string

	// OnWarning is called if requests look as if they come through a proxy that is not
	// configured here, once for a private address and once for a public one. It is also
	// called once if a trusted Unix socket's requests name no client. The default logs
	// a warning through log/slog.
	OnWarning func(message string)
}

// A Resolver finds clients' addresses. It is safe for concurrent use, and a nil
// one is as if made from the zero [Config].
type Resolver struct {
	trusted   networks
	trustUnix bool
	hops      int
	header    string
	watch     watch
}

// A Client is where a request came from.
type Client struct {
	// IP has no zone and is not IPv4-mapped. It is invalid if the peer has no
	// address, as on a Unix socket, and no believed header gives one.
	IP netip.Addr

	// Forwarded says that the request has a forwarding header, believed or not.
	Forwarded bool

	// TrustedPeer says that the connection is from one of your proxies.
	TrustedPeer bool

	// HTTPS says that the connection uses TLS, or that a trusted peer says the
	// client's did.
	HTTPS bool
}

var (
	noProxies  = &Resolver{header: "X-Forwarded-For", watch: watch{warn: logWarning, knowsNoProxy: true}}
	headerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

	addressHeaders    = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"}
	otherProxyHeaders = []string{"X-Forwarded-Host", "X-Forwarded-Proto", "Via"}
)

// New returns a resolver.
func New(cfg Config) (*Resolver, error) {
	r := &Resolver{
		trusted:   newNetworks(cfg.TrustedProxies),
		trustUnix: cfg.TrustUnixSockets,
		hops:      cfg.Hops,
		header:    http.CanonicalHeaderKey(cmp.Or(cfg.Header, noProxies.header)),
		watch:     watch{warn: cfg.OnWarning, knowsNoProxy: len(cfg.TrustedProxies) == 0 && cfg.Hops == 0},
	}
	if cfg.OnWarning == nil {
		r.watch.warn = logWarning
	}
	if !headerName.MatchString(r.header) {
		return nil, fmt.Errorf("%q is not a header name", cfg.Header)
	}
	if cfg.Hops < 0 {
		return nil, errors.New("the number of hops is negative")
	}
	for _, p := range cfg.TrustedProxies {
		if !p.IsValid() {
			return nil, errors.New("a trusted proxy is not a valid network")
		}
	}
	return r, nil
}

// Resolve returns a request's client.
func (r *Resolver) Resolve(req *http.Request) Client {
	r = cmp.Or(r, noProxies)
	peer, _ := Parse(req.RemoteAddr)
	onSocket := r.trustsSocket(peer, req)
	c := r.resolve(peer, onSocket || r.trusts(peer, 0), req.Header[r.header], r.namesAClient(req.Header))
	if onSocket && !c.IP.IsValid() {
		r.watch.namesNoClient(r.header)
	}
	c.Forwarded = c.Forwarded || hasAny(req.Header, otherProxyHeaders)
	c.HTTPS = req.TLS != nil || c.TrustedPeer && r.saysHTTPS(req.Header)
	return c
}

// IP returns the address that Resolve would, and looks at fewer headers.
func (r *Resolver) IP(req *http.Request) netip.Addr {
	r = cmp.Or(r, noProxies)
	peer, _ := Parse(req.RemoteAddr)
	if r.trustsSocket(peer, req) || r.trusts(peer, 0) {
		return r.resolve(peer, true, req.Header[r.header], false).IP
	}
	if r.watch.wants(peer) {
		r.watch.untrusted(peer, r.namesAClient(req.Header))
	}
	return peer
}

func (r *Resolver) namesAClient(h http.Header) bool {
	return len(h[r.header]) > 0 || hasAny(h, addressHeaders)
}

func hasAny(h http.Header, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return len(h[name]) > 0 })
}

// ResolveLines is Resolve for a request that someone else received, given its
// TCP peer and the value of each line of the configured header.
func (r *Resolver) ResolveLines(peer netip.Addr, lines []string) Client {
	r, peer = cmp.Or(r, noProxies), ident.PlainIP(peer)
	return r.resolve(peer, r.trusts(peer, 0), lines, len(lines) > 0)
}

func (r *Resolver) resolve(peer netip.Addr, trusted bool, lines []string, forwarded bool) Client {
	c := Client{IP: peer, Forwarded: forwarded, TrustedPeer: trusted}
	if !c.TrustedPeer {
		if r.watch.wants(peer) {
			r.watch.untrusted(peer, forwarded)
		}
		return c
	}
	distance := 0
	for hop := range r.hopsFromRight(lines) {
		ip, err := Parse(hop)
		if err != nil {
			break
		}
		c.IP = ip
		if distance++; !r.trusts(ip, distance) {
			break
		}
	}
	return c
}

// trusts reports whether a hop is one of the proxies. The peer is at distance zero.
func (r *Resolver) trusts(ip netip.Addr, distance int) bool {
	if len(r.trusted) == 0 {
		return distance < r.hops
	}
	return r.trusted.contains(ip)
}

// trustsSocket reports whether a request's peer is a proxy on a Unix socket. A peer that
// has an address there got it from a PROXY header, and is judged by that address.
func (r *Resolver) trustsSocket(peer netip.Addr, req *http.Request) bool {
	if !r.trustUnix || peer.IsValid() {
		return false
	}
	_, isUnix := req.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return isUnix
}

// Parse reads an address as proxies and servers write it, with or without a
// port, brackets or a zone. The result has no zone and is not IPv4-mapped.
func Parse(s string) (netip.Addr, error) {
	host := strings.TrimSpace(s)
	if rest, ok := strings.CutPrefix(host, "["); ok {
		if inside, after, closed := strings.Cut(rest, "]"); closed && (after == "" || isPort(after)) {
			host = inside
		}
	} else if colons := strings.Count(host, ":"); colons == 1 || colons == 8 && !strings.Contains(host, "::") {
		host = withoutPort(host) // IPv4, or all eight groups of IPv6
	}
	ip, err := netip.ParseAddr(host)
	return ident.PlainIP(ip), err
}

// isPort accepts a colon and then digits, or a name that hides the port as
// RFC 7239 allows.
func isPort(s string) bool {
	port, ok := strings.CutPrefix(s, ":")
	return ok && port != "" && (port[0] == '_' || len(port) <= 5 && isDigits(port))
}

func isDigits(s string) bool {
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}
