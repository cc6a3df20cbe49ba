package clientip_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor/clientip"
)

func TestAPeerIsTrustedIfAnyNetworkContainsIt(t *testing.T) {
	// Few bits vary, so that networks often touch and contain each other.
	address := rapid.Custom(func(t *rapid.T) netip.Addr {
		first, last := rapid.ByteRange(8, 11).Draw(t, "first"), rapid.ByteRange(0, 15).Draw(t, "last")
		if rapid.Bool().Draw(t, "v6") {
			return netip.AddrFrom16([16]byte{0: first, 15: last})
		}
		return netip.AddrFrom4([4]byte{0: first, 3: last})
	})
	network := rapid.Custom(func(t *rapid.T) netip.Prefix {
		ip := address.Draw(t, "ip")
		all := ip.BitLen()
		return netip.PrefixFrom(ip, rapid.SampledFrom([]int{all, all - 1, all - 2, all - 3, 8, 7, 0}).Draw(t, "bits"))
	})
	rapid.Check(t, func(t *rapid.T) {
		networks := rapid.SliceOf(network).Draw(t, "networks")
		r, err := clientip.New(clientip.Config{TrustedProxies: networks})
		if err != nil {
			t.Fatal(err)
		}
		for _, peer := range append(rapid.SliceOfN(address, 20, 20).Draw(t, "peers"), netip.Addr{}) {
			want := slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(peer) })
			if got := r.ResolveLines(peer, nil).TrustedPeer; got != want {
				t.Fatalf("%v is trusted: %t", peer, got)
			}
		}
	})
}

func requestOn(local net.Addr, peer, forwardedFor string) *http.Request {
	req := httptest.NewRequestWithContext(context.WithValue(context.Background(), http.LocalAddrContextKey, local), "GET", "/", nil)
	if req.RemoteAddr = peer; forwardedFor != "" {
		req.Header.Set("X-Forwarded-For", forwardedFor)
	}
	return req
}

func TestAPeerOnAUnixSocket(t *testing.T) {
	unix, cdn := &net.UnixAddr{Name: "/run/app.sock"}, []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}
	for name, tt := range map[string]struct {
		cfg        clientip.Config
		local      net.Addr
		peer, want string
	}{
		"is not believed by default":      {clientip.Config{}, unix, "@", "invalid IP"},
		"is in no network":                {clientip.Config{TrustedProxies: cdn}, unix, "@", "invalid IP"},
		"is believed on request":          {clientip.Config{TrustUnixSockets: true}, unix, "@", "203.0.113.9"},
		"comes before the networks":       {clientip.Config{TrustUnixSockets: true, TrustedProxies: cdn}, unix, "@", "192.0.2.7"},
		"is the first hop":                {clientip.Config{TrustUnixSockets: true, Hops: 2}, unix, "@", "192.0.2.7"},
		"is judged by its PROXY header":   {clientip.Config{TrustUnixSockets: true}, unix, "198.51.100.1:4", "198.51.100.1"},
		"is not any peer with no address": {clientip.Config{TrustUnixSockets: true}, &net.TCPAddr{}, "", "invalid IP"},
	} {
		r, err := clientip.New(tt.cfg)
		if err != nil {
			t.Fatal(err)
		}
		req := requestOn(tt.local, tt.peer, "127.0.0.1, 192.0.2.7, 203.0.113.9")
		if got := r.Resolve(req).IP; got.String() != tt.want || r.IP(req) != got {
			t.Errorf("%s: got %v and %v, want %s", name, got, r.IP(req), tt.want)
		}
	}
}

func TestAUnixSocketThatNamesNoClientsIsWarnedOfOnce(t *testing.T) {
	for forwardedFor, want := range map[string]int{"": 1, "unix:": 1, "192.0.2.7": 0} {
		warnings := 0
		r, _ := clientip.New(clientip.Config{TrustUnixSockets: true, OnWarning: func(string) { warnings++ }})
		for range 10 {
			r.Resolve(requestOn(&net.UnixAddr{}, "@", forwardedFor))
		}
		if warnings != want {
			t.Errorf("%q gives %d warnings", forwardedFor, warnings)
		}
	}
}

func BenchmarkTrustedProxies(b *testing.B) {
	for _, size := range []int{1, 10_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			var cfg clientip.Config
			for i := range size {
				cfg.TrustedProxies = append(cfg.TrustedProxies, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 0}), 25))
			}
			r, _ := clientip.New(cfg)
			req := requestOn(&net.TCPAddr{}, "10.0.0.1:4", "192.0.2.7")
			for b.Loop() {
				r.IP(req)
			}
		})
	}
}
