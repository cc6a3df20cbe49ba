package ident

import (
	"crypto/sha256"
	"hash/maphash"
	"net/netip"
	"strings"
)

// The middleware, the proxy and the API all spell the keys of limits with these
// functions, so that one client has one budget whichever way it arrives.

var (
	host   = Mask{V4: 32, V6: 64}
	subnet = Mask{V4: 24, V6: 48}
)

// IPKey returns the key of a plain address. All invalid ones share a key.
func IPKey(ip netip.Addr) string {
	if ip.Is4() {
		return ip.String()
	}
	return host.Format(host.Counted(ip))
}

// SubnetKey returns the key of a plain address's network.
func SubnetKey(ip netip.Addr) string { return subnet.Format(subnet.Counted(ip)) }

const digestMark = "\x00digest:"

// SecretKey returns the key of a value that may be a secret.
func SecretKey(value string) string {
	sum := sha256.Sum256([]byte(value))
	return digestMark + string(sum[:16])
}

const preflightMark, anonymousMark = "\x00preflight:", "\x00anonymous:"

// AnonymousKey stands in for the key of a preflight that has none, given its address's key.
func AnonymousKey(address string) string { return anonymousMark + address }

// IsAnonymousKey reports whether [AnonymousKey] has made a key.
func IsAnonymousKey(key string) bool { return strings.HasPrefix(key, anonymousMark) }

// PreflightKey returns the key under which another key's CORS preflights are counted.
func PreflightKey(key string) string { return preflightMark + key }

// KeyForLog returns at most 256 bytes of a key. It shows nothing of a digest, since one
// of Basic credentials would let the log's readers test passwords. A key that looks
// like a secret is hidden under a hash whose seed is this process's own.
func KeyForLog(key string) string {
	if own, ok := strings.CutPrefix(key, preflightMark); ok {
		return KeyForLog(strings.TrimPrefix(strings.ReplaceAll(own, preflightMark, ""), anonymousMark)) + " (preflight)"
	}
	if strings.HasPrefix(key, digestMark) {
		return "(hidden)"
	}
	if key = Clip(key, 256); LooksSecret(key) {
		return Hidden(uint32(maphash.String(seed, key)))
	}
	return key
}
