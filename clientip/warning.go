package clientip

import (
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/ident"
)

const (
	// strayRequests is how many requests from a private address or a Unix socket may carry
	// a forwarding header before that is taken for a proxy.
	strayRequests = 2

	// Anyone on the internet can send such a header. So public peers are taken for a proxy,
	// such as a CDN, only if no proxy is configured and their requests with a header come
	// to outnumber those without by this many. Once it is the other way round, the
	// resolver stops looking.
	publicMargin = 20
)

// A watch notices the proxies that a resolver has not been told about.
type watch struct {
	warn          func(message string)
	knowsNoProxy  bool
	local, public atomic.Int64 // the evidence about untrusted peers of each kind
	nameless      atomic.Int64 // requests on a trusted Unix socket that name no client
}

func logWarning(message string) {
	slog.Warn("slowdoor: warning", "message", message, "hint", "in Go, give httpguard a resolver from clientip.New that trusts your proxies")
}

func isNearby(peer netip.Addr) bool { return !peer.IsValid() || ident.IsLocal(peer) }

// wants reports whether requests from an untrusted peer could still lead to a warning.
func (w *watch) wants(peer netip.Addr) bool {
	if isNearby(peer) {
		return w.local.Load() <= strayRequests
	}
	margin := w.public.Load()
	return w.knowsNoProxy && -publicMargin < margin && margin < publicMargin
}

// untrusted takes in a request that it wants, and whether that has a forwarding header.
func (w *watch) untrusted(peer netip.Addr, forwarded bool) {
	const ignored = "carry X-Forwarded-For or a similar header, which is ignored, "
	switch {
	case !isNearby(peer) && !forwarded:
		w.public.Add(-1)
	case !isNearby(peer):
		if w.public.Add(1) == publicMargin {
			w.public.Add(publicMargin) // so that requests under way cannot take it back below
			w.warn(fmt.Sprintf("most requests, such as those from %v, "+ignored+
				"so each proxy's clients all share one budget; if a CDN or a load balancer is in front, add its networks to trusted_proxies", peer))
		}
	case !forwarded || w.local.Add(1) != strayRequests+1:
	case peer.IsValid():
		w.warn(fmt.Sprintf("requests from %v "+ignored+
			"so their clients all share that address's budget; if it is your proxy, add it to trusted_proxies", peer))
	default:
		w.warn("requests from a peer with no address " + ignored +
			"so their clients cannot be told apart; if it is your proxy on a Unix socket, trust that")
	}
}

// namesNoClient takes in a request on a trusted Unix socket that lacks the header.
func (w *watch) namesNoClient(header string) {
	if w.nameless.Add(1) == strayRequests+1 {
		w.warn(fmt.Sprintf("requests on a Unix socket have no address in %s, "+
			"so their clients cannot be told apart; if they come from your proxy, have it set that header", header))
	}
}
