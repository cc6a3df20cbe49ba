package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/netlist"
)

// Listeners are the settings of the two ports.
type Listeners struct {
	Listen, APIListen string // a host and a port, or what [SocketPath] reads
	UnixSockets       SocketAccess
	APITLS            *tls.Certificate // nil for plain HTTP

	// ProxyProtocol are the peers that start each connection to Listen with a PROXY header.
	ProxyProtocol       []netip.Prefix
	ProxyProtocolOnUnix bool // so do the peers on a unix socket
}

// listenerFields sets the defaults, and returns what reads the top-level settings.
func (r *reader) listenerFields(l *Listeners) fields {
	l.Listen, l.APIListen = "127.0.0.1:8080", "127.0.0.1:8081"
	l.UnixSockets = defaultSocketAccess
	return fields{
		"listen":         into(&l.Listen, r.listenAddress),
		"api_listen":     into(&l.APIListen, r.listenAddress),
		"api_tls":        into(&l.APITLS, r.certificate),
		"proxy_protocol": func(n *node) { r.proxyProtocol(n, l) },
		"unix_sockets":   into(&l.UnixSockets, r.socketAccess),
	}
}

func (r *reader) checkListeners(root *node, cfg *Config) {
	r.checkClientIP(root.get("client_ip"), cfg)
	if _, onUnix := SocketPath(cfg.Listen); onUnix && len(cfg.ProxyProtocol) > 0 && !cfg.ProxyProtocolOnUnix {
		r.fail(root.get("proxy_protocol"), "write proxy_protocol: unix", "names addresses, but a peer on a unix socket has none")
	}
	if cfg.HasProxy() && cfg.Listen == cfg.APIListen && !strings.HasSuffix(cfg.Listen, ":0") {
		r.fail(cmp.Or(root.get("api_listen"), root.get("listen")), "give listen and api_listen different ports",
			"the proxy and the API cannot both listen on %s", cfg.Listen)
	}
}

// proxyProtocol reads addresses, networks, and the word unix.
func (r *reader) proxyProtocol(n *node, l *Listeners) {
	var peers netlist.List
	for _, item := range oneOrMore(n) {
		for text := range splitList(r.text(item)) {
			if strings.EqualFold(text, "unix") {
				l.ProxyProtocolOnUnix = true
			} else if !peers.Add(text) {
				r.fail(item, "write addresses or networks, such as 127.0.0.1 or 10.0.0.0/8, or unix for a unix socket", "%q is not an address or a network", text)
			}
		}
	}
	l.ProxyProtocol = peers.Networks()
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func (r *reader) listenAddress(n *node) string {
	if path, ok := SocketPath(r.text(n)); ok {
		return unixPrefix + r.socketToListenOn(n, path)
	}
	if _, port, err := net.SplitHostPort(r.text(n)); err != nil || !isPort(port) {
		r.fail(n, "write a host and a port, such as 127.0.0.1:8080, or :8080 for every interface, or unix:PATH", "%q is not an address to listen on", n.text)
	}
	return r.text(n)
}

// certificate loads a listener's key pair, so that a reload finds a bad one
// before it replaces a good one.
func (r *reader) certificate(n *node) *tls.Certificate {
	var certPEM, keyPEM string
	r.section(n, fields{"cert_file": into(&certPEM, r.file), "key_file": into(&keyPEM, r.file)})
	pair, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
	if err != nil {
		r.fail(n, "set cert_file to the certificate and its chain, and key_file to its unencrypted key, both in PEM",
			"%s", strings.TrimPrefix(err.Error(), "tls: "))
	}
	return &pair
}
