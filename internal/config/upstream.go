package config

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An Upstream says how to reach an app.
type Upstream struct {
	// URL has the scheme and host to put in a request for [Upstream.Transport]. The scheme
	// is http or https, and the host of an app on a unix socket is localhost.
	URL *url.URL

	written string // as in the settings
	socket  string // its path, if the app is on one
	h2c     bool   // HTTP/2 without TLS

	// These are for https.
	roots      *x509.CertPool // nil for the system's
	serverName string
	http1Only  bool

	key string
}

// String returns the app's address as it is written in the settings.
func (u *Upstream) String() string { return cmp.Or(u.written, u.URL.String()) }

// Address is the same for two upstreams that plainly lead to one server.
func (u *Upstream) Address() string {
	if u.socket != "" {
		return "unix:" + u.socket
	}
	return net.JoinHostPort(u.URL.Hostname(), cmp.Or(u.URL.Port(), map[string]string{"http": "80", "https": "443"}[u.URL.Scheme]))
}

// Key is the same for two upstreams if a connection made for one will do for the other.
func (u *Upstream) Key() string { return u.key }

// MaySpeakHTTP2 reports whether [Upstream.Transport] uses HTTP/2, or offers it.
func (u *Upstream) MaySpeakHTTP2() bool { return u.h2c || u.URL.Scheme == "https" && !u.http1Only }

// connectTimeout is for connecting to an app, and again for the TLS handshake.
const connectTimeout = 10 * time.Second

// Transport returns a new transport that reaches the app, whatever host a request names.
// It adds no header to a request, and uses no proxy from the environment.
func (u *Upstream) Transport() *http.Transport {
	network, address := "tcp", u.Address()
	if u.socket != "" {
		network, address = "unix", u.socket
	}
	t := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		},
		TLSClientConfig:     &tls.Config{RootCAs: u.roots, ServerName: cmp.Or(u.serverName, u.URL.Hostname())},
		TLSHandshakeTimeout: connectTimeout,
		Protocols:           new(http.Protocols),
		DisableCompression:  true, // or it would add an Accept-Encoding of its own
	}
	t.Protocols.SetHTTP1(!u.h2c)
	t.Protocols.SetHTTP2(!u.h2c && u.MaySpeakHTTP2())
	t.Protocols.SetUnencryptedHTTP2(u.h2c)
	return t
}

// upstream reads an address, or a section with an address and settings for TLS.
func (r *reader) upstream(n *node) *Upstream {
	address := n
	if n.kind == mapping {
		if address = n.get("url"); address == nil {
			r.fail(n, "add the app's address, as in url: https://10.0.0.5:8443", "has no url")
			return nil
		}
	}
	u := r.upstreamAddress(address)
	if u == nil {
		return nil
	}
	var authorities string
	if n.kind == mapping {
		r.section(n, fields{
			"url":         ignore,
			"ca_file":     func(n *node) { authorities = r.file(n); u.roots = r.upstreamRoots(n, authorities) },
			"server_name": into(&u.serverName, r.upstreamName),
			"http2":       func(n *node) { u.http1Only = !r.boolean(n) },
		})
		if extra := cmp.Or(n.get("ca_file"), n.get("server_name"), n.get("http2")); extra != nil && u.URL.Scheme != "https" {
			r.fail(extra, "remove it, or start the url with https://; for HTTP/2 without TLS, start it with h2c:// or unix+h2c:", "is only for an https upstream")
		}
	}
	u.key = fmt.Sprintf("%s %q %t %t %q %x", u.URL.Scheme, u.Address(), u.h2c, u.http1Only, u.serverName, sha256.Sum256([]byte(authorities)))
	return u
}

// upstreamAddress does not quote its value, which may hold a password.
func (r *reader) upstreamAddress(n *node) *Upstream {
	text := r.text(n)
	if scheme, path, _ := strings.Cut(text, ":"); scheme == "unix" || scheme == "unix+h2c" {
		return &Upstream{URL: &url.URL{Scheme: "http", Host: "localhost"}, written: text, socket: r.upstreamSocket(n, path), h2c: scheme != "unix"}
	}
	const hint = "write only a scheme, a host and a port, such as http://127.0.0.1:3000, or a socket, such as unix:/run/app.sock"
	u, err := url.Parse(text)
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", "h2c"}, u.Scheme) || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "80")):
		r.fail(n, hint, "is not an http, https or h2c URL, or a unix socket")
		return nil
	case u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		r.fail(n, hint, "must not have a user, a path or a query")
	}
	upstream := &Upstream{URL: u, written: u.String(), h2c: u.Scheme == "h2c"}
	if upstream.h2c {
		u.Scheme = "http"
	}
	return upstream
}

// upstreamSocket does not look for the socket, since the app may start later.
func (r *reader) upstreamSocket(n *node, path string) string {
	const longest = 107 // on Linux
	switch {
	case path == "" || strings.HasSuffix(path, "/"):
		r.fail(n, "write the socket's path after the colon, such as unix:/run/app.sock", "names no socket")
	case len(path) > longest:
		r.fail(n, "move the socket to a shorter path, such as /run/app.sock", "a socket's path can have at most %d bytes", longest)
	}
	return filepath.Clean(path)
}

func (r *reader) upstreamRoots(n *node, authorities string) *x509.CertPool {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(authorities)) {
		r.fail(n, "give the certificate of the authority that signed the app's, or the app's own if it is self-signed, in PEM", "%s has no certificate", n.text)
	}
	return roots
}

func (r *reader) upstreamName(n *node) string {
	name := r.text(n)
	if strings.ContainsAny(name, ":/@* ") && net.ParseIP(name) == nil {
		r.fail(n, "write a name that is in the app's certificate, with no scheme or port, such as app.internal", "is not a host's name")
	}
	return name
}

// listensOn reports whether the app is at an address on which slowdoor listens.
func (u *Upstream) listensOn(listen string) bool {
	if path, isSocket := strings.CutPrefix(listen, "unix:"); isSocket || u.socket != "" {
		return isSocket && filepath.Clean(path) == u.socket
	}
	upstream := u.URL
	host, port, _ := net.SplitHostPort(listen) // listenAddress reports a bad one
	isLocal := func(host string) bool {
		return slices.Contains([]string{"", "0.0.0.0", "::", "localhost", "127.0.0.1"}, host)
	}
	return upstream.Port() == port && (upstream.Hostname() == host || isLocal(upstream.Hostname()) && isLocal(host))
}
