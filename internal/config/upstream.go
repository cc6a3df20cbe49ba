package config

import (
	"cmp"
	"net"
	"net/url"
	"slices"
)

// An Upstream says how to reach an app.
type Upstream struct {
	URL *url.URL
}

// String returns the app's address as it is written in the settings.
func (u *Upstream) String() string { return u.URL.String() }

// Address is the same for two upstreams that plainly lead to one server.
func (u *Upstream) Address() string {
	return net.JoinHostPort(u.URL.Hostname(), cmp.Or(u.URL.Port(), map[string]string{"http": "80", "https": "443"}[u.URL.Scheme]))
}

// upstream does not quote its value, which may hold a password.
func (r *reader) upstream(n *node) *Upstream {
	const hint = "write only a scheme, a host and a port, such as http://127.0.0.1:3000"
	u, err := url.Parse(r.text(n))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "80")):
		r.fail(n, hint, "is not an http or https URL")
		return nil
	case u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		r.fail(n, hint, "must not have a user, a path or a query")
	}
	return &Upstream{URL: u}
}

// listensOn reports whether the app is at an address on which slowdoor listens.
func (u *Upstream) listensOn(listen string) bool {
	upstream := u.URL
	host, port, _ := net.SplitHostPort(listen) // listenAddress reports a bad one
	isLocal := func(host string) bool {
		return slices.Contains([]string{"", "0.0.0.0", "::", "localhost", "127.0.0.1"}, host)
	}
	return upstream.Port() == port && (upstream.Hostname() == host || isLocal(upstream.Hostname()) && isLocal(host))
}
