package clientip_test

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/clientip"
)

const proxy = "203.0.113.1:4000"

func request(peer string, headers ...string) *http.Request {
	r := &http.Request{RemoteAddr: peer, Header: http.Header{}}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(strings.Replace(name, "XFF", "X-Forwarded-For", 1), value)
	}
	return r
}

func resolver(t *testing.T, cfg clientip.Config, trusted ...string) *clientip.Resolver {
	t.Helper()
	for _, network := range trusted {
		cfg.TrustedProxies = append(cfg.TrustedProxies, netip.MustParsePrefix(network))
	}
	r, err := clientip.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestResolve(t *testing.T) {
	xff := resolver(t, clientip.Config{}, "203.0.113.1/32", "fe80::/10", "::ffff:10.0.0.0/104")
	forwarded := resolver(t, clientip.Config{Header: "forwarded"}, "203.0.113.1/32")
	realIP := resolver(t, clientip.Config{Header: "X-Real-IP"}, "203.0.113.1/32")
	twoHops := resolver(t, clientip.Config{Hops: 2})
	both := resolver(t, clientip.Config{Hops: 2}, "203.0.113.1/32")

	tests := []struct {
		name     string
		resolver *clientip.Resolver
		request  *http.Request
		want     string
	}{
		{"no resolver", nil, request("198.51.100.9:1", "XFF: 192.0.2.1"), "198.51.100.9"},
		{"untrusted peer", xff, request("198.51.100.9:1", "XFF: 192.0.2.1"), "198.51.100.9"},
		{"no header", xff, request(proxy), "203.0.113.1"},
		{"client's own entries", xff, request(proxy, "XFF: 192.0.2.1, 198.51.100.9"), "198.51.100.9"},
		{"several lines", xff, request(proxy, "XFF: 192.0.2.1", "XFF: 198.51.100.9"), "198.51.100.9"},
		{"a chain of proxies", xff, request(proxy, "XFF: 192.0.2.1,198.51.100.9", "XFF: 10.1.1.1"), "198.51.100.9"},
		{"all trusted", xff, request(proxy, "XFF: 10.1.1.1, 10.2.2.2"), "10.1.1.1"},
		{"port", xff, request(proxy, "XFF: 198.51.100.9:50001"), "198.51.100.9"},
		{"brackets and port", xff, request(proxy, "XFF: [2001:db8:1:2::9]:443"), "2001:db8:1:2::9"},
		{"looks like a port", xff, request(proxy, "XFF: 2001:db8::1:443"), "2001:db8::1:443"},
		{"zoned peer", xff, request("[fe80::7%eth0]:4000", "XFF: 198.51.100.9"), "198.51.100.9"},
		{"mapped peer", xff, request("[::ffff:203.0.113.1]:4000", "XFF: ::ffff:192.0.2.7"), "192.0.2.7"},
		{"garbage on the left", xff, request(proxy, "XFF: junk, 198.51.100.9"), "198.51.100.9"},
		{"garbage on the right", xff, request(proxy, "XFF: 198.51.100.9, junk"), "203.0.113.1"},
		{"a quote on the left", xff, request(proxy, `XFF: "192.0.2.1, 198.51.100.9`), "198.51.100.9"},
		{"no fallback to Forwarded", xff, request(proxy, "Forwarded: for=192.0.2.1"), "203.0.113.1"},
		{"unix socket", xff, request("@", "XFF: 192.0.2.1"), "invalid IP"},

		{"Forwarded", forwarded, request(proxy, `Forwarded: for=192.0.2.7;proto=https, For="[2001:db8::9]:4431";by=_edge`), "2001:db8::9"},
		{"unclosed quote", forwarded, request(proxy, `Forwarded: for="x, for=198.51.100.9`), "198.51.100.9"},
		{"quoted host", forwarded, request(proxy, `Forwarded: for=198.51.100.9;host="a\",for=192.0.2.1;b"`), "198.51.100.9"},
		{"hidden port", forwarded, request(proxy, `Forwarded: for="198.51.100.9:_p1";;`), "198.51.100.9"},
		{"hidden node", forwarded, request(proxy, "Forwarded: for=192.0.2.1, for=_hidden"), "203.0.113.1"},
		{"missing for", forwarded, request(proxy, "Forwarded: for=192.0.2.1, proto=https"), "203.0.113.1"},
		{"for twice", forwarded, request(proxy, "Forwarded: for=192.0.2.1;for=192.0.2.2"), "203.0.113.1"},
		{"no fallback to XFF", forwarded, request(proxy, "XFF: 192.0.2.1"), "203.0.113.1"},

		{"single value", realIP, request(proxy, "X-Real-IP: 198.51.100.9", "XFF: 192.0.2.1"), "198.51.100.9"},
		{"hops", twoHops, request(proxy, "XFF: 192.0.2.1, 198.51.100.9, 10.0.0.1"), "198.51.100.9"},
		{"fewer than hops", twoHops, request(proxy, "XFF: 198.51.100.9"), "198.51.100.9"},
		{"the list beats hops", both, request(proxy, "XFF: 192.0.2.1, 198.51.100.9"), "198.51.100.9"},
	}
	for _, tt := range tests {
		if got, alone := tt.resolver.Resolve(tt.request).IP, tt.resolver.IP(tt.request); got.String() != tt.want || alone != got {
			t.Errorf("%s: got %s and %s, want %s", tt.name, got, alone, tt.want)
		}
	}
}

func TestHTTPS(t *testing.T) {
	xff := resolver(t, clientip.Config{}, "203.0.113.1/32")
	forwarded := resolver(t, clientip.Config{Header: "Forwarded"}, "203.0.113.1/32")
	overTLS := request("198.51.100.9:1")
	overTLS.TLS = &tls.ConnectionState{}
	if !xff.Resolve(overTLS).HTTPS ||
		!xff.Resolve(request(proxy, "X-Forwarded-Proto: https")).HTTPS ||
		!forwarded.Resolve(request(proxy, "Forwarded: for=192.0.2.1;proto=https")).HTTPS {
		t.Error("HTTPS was missed")
	}
	if xff.Resolve(request("198.51.100.9:1", "X-Forwarded-Proto: https")).HTTPS ||
		xff.Resolve(request(proxy, "X-Forwarded-Proto: https, http")).HTTPS {
		t.Error("a client's word for HTTPS was believed")
	}
}

func TestWarnsOnceOfAnUnconfiguredProxy(t *testing.T) {
	for name, resolve := range map[string]func(*clientip.Resolver, *http.Request){
		"Resolve": func(r *clientip.Resolver, req *http.Request) { r.Resolve(req) },
		"IP":      func(r *clientip.Resolver, req *http.Request) { r.IP(req) },
	} {
		var warnings []string
		r := resolver(t, clientip.Config{OnWarning: func(m string) { warnings = append(warnings, m) }})
		for range 10 {
			resolve(r, request("198.51.100.9:1", "XFF: 192.0.2.1"))
			resolve(r, request("10.0.0.1:1"))
		}
		if len(warnings) != 0 {
			t.Fatalf("%s warned without cause: %q", name, warnings)
		}
		for range 10 {
			resolve(r, request("172.18.0.1:1", "X-Real-IP: 192.0.2.1"))
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0], "172.18.0.1") {
			t.Errorf("%s's warnings are %q, want one that names the peer", name, warnings)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for _, cfg := range []clientip.Config{{Hops: -1}, {Header: "X-A, X-B"}, {TrustedProxies: []netip.Prefix{{}}}} {
		if _, err := clientip.New(cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}

func TestCloudFrontsAddressAlwaysEndsInAPort(t *testing.T) {
	resolver, err := clientip.New(clientip.Config{Hops: 1, Header: "CloudFront-Viewer-Address"})
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{
		"2001:db8:1:2:a:b:c:d:46532": "2001:db8:1:2:a:b:c:d", "2001:db8::1:443": "2001:db8::1", "[2001:db8::1]:443": "2001:db8::1", "192.0.2.7:46532": "192.0.2.7",
	} {
		r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"Cloudfront-Viewer-Address": {value}}}
		if got := resolver.IP(r).String(); got != want {
			t.Errorf("%s is %s", value, got)
		}
	}
}
