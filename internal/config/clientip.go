package config

import (
	"cmp"
	"net/netip"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

func (r *reader) clientIP(n *node, cfg *Config) {
	c := &cfg.ClientIP
	trust := true
	r.section(n, fields{
		"trusted_proxies": into(&c.TrustedProxies, r.networks),
		"hops":            into(&c.Hops, r.number),
		"header":          into(&c.Header, r.text),
		"trust_headers":   into(&trust, r.boolean),
	})
	if _, err := clientip.New(*c); err != nil {
		r.fail(n.nearest("header"), "name one header, such as X-Forwarded-For, Forwarded or X-Real-IP", "%v", err)
	}
	switch {
	case !trust:
		c.TrustedProxies, c.Hops = nil, 0
	case len(c.TrustedProxies) > 0 && c.Hops > 0:
		cfg.Warnings = append(cfg.Warnings, "client_ip has trusted_proxies, so hops is ignored")
	}
}

// checkClientIP follows [reader.clientIP] and the listeners' settings. Its n may be nil.
func (r *reader) checkClientIP(n *node, cfg *Config) {
	c := &cfg.ClientIP
	// Only a program on this machine, which the socket's permissions let in, can be such a peer.
	c.TrustUnixSockets = n.get("trust_headers") == nil || r.boolean(n.get("trust_headers"))

	_, proxyOnUnix := SocketPath(cfg.Listen)
	_, apiOnUnix := SocketPath(cfg.APIListen)
	switch namesProxies := len(c.TrustedProxies) > 0 || c.Hops > 0; {
	case !c.TrustUnixSockets && proxyOnUnix && !cfg.ProxyProtocolOnUnix:
		cfg.Warnings = append(cfg.Warnings, "listen is a unix socket and trust_headers is false, so no client has an address")
	case !c.TrustUnixSockets, namesProxies, proxyOnUnix, apiOnUnix && !cfg.HasProxy():
	case cmp.Or(n.get("trust_headers"), n.get("header")) != nil:
		cfg.Warnings = append(cfg.Warnings,
			"client_ip has neither trusted_proxies nor hops, so forwarding headers are ignored and the TCP peer is the client")
	}
}

// networks reads what [reader.netList] does, but takes no empty file. That is more likely
// a failed download than a wish to trust nobody.
func (r *reader) networks(n *node) []netip.Prefix {
	const hint = "write such as 127.0.0.1 or 10.0.0.0/8, or {file: PATH} with one on each line"
	var networks []netip.Prefix
	for _, item := range oneOrMore(n) {
		found := &netlist.List{}
		if item.kind == mapping {
			found = r.netList(item, netlist.Allow)
		} else {
			for text := range splitList(r.text(item)) {
				if !found.Add(text) {
					r.fail(item, hint, "%q is not an address, a network or a range", text)
				}
			}
		}
		if found.Len() == 0 {
			r.fail(item, hint, "has no address")
		}
		networks = append(networks, found.Networks()...)
	}
	return networks
}

// oneOrMore returns the items of a list. Any other value is a list of one.
func oneOrMore(n *node) []*node {
	if n.kind == list {
		return n.items
	}
	return []*node{n}
}
