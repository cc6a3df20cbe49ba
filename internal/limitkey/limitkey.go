// Package limitkey spells the keys of limits, so that the middleware and the
// API put one client in one bucket.
package limitkey

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"

	"github.com/slowdoor/slowdoor/internal/address"
)

var (
	host   = address.Mask{V4: 32, V6: 64}
	subnet = address.Mask{V4: 24, V6: 48}
)

// IP returns the key of a plain address. All invalid ones share a key.
func IP(ip netip.Addr) string { return host.Format(host.Counted(ip)) }

// Subnet returns the key of a plain address's network.
func Subnet(ip netip.Addr) string { return subnet.Format(subnet.Counted(ip)) }

// Digest returns the key of a value that may be a secret. Keys are logged.
func Digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:16])
}
