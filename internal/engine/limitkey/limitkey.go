// Package limitkey spells the keys of limits, so that the middleware and the
// API put one client in one bucket.
package limitkey

import (
	"crypto/sha256"
	"net/netip"
	"strings"

	"github.com/slowdoor/slowdoor/internal/engine/address"
	"github.com/slowdoor/slowdoor/internal/engine/fold"
)

var (
	host   = address.Mask{V4: 32, V6: 64}
	subnet = address.Mask{V4: 24, V6: 48}
)

// IP returns the key of a plain address. All invalid ones share a key.
func IP(ip netip.Addr) string {
	if ip.Is4() {
		return ip.String()
	}
	return host.Format(host.Counted(ip))
}

// Subnet returns the key of a plain address's network.
func Subnet(ip netip.Addr) string { return subnet.Format(subnet.Counted(ip)) }

const digestMark = "\x00digest:"

// Digest returns the key of a value that may be a secret.
func Digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return digestMark + string(sum[:16])
}

// ForLog returns at most 256 bytes of a key, and nothing of a digest: one of
// Basic credentials would let the log's readers test passwords.
func ForLog(key string) string {
	if strings.HasPrefix(key, digestMark) {
		return "(hidden)"
	}
	return fold.Clip(key, 256)
}
