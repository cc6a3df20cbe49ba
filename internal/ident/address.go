package ident

import (
	"encoding/binary"
	"math"
	"net/netip"
)

// A AddressKey is an address or a network in 16 bytes, with IPv4 in its mapped form.
type AddressKey = [16]byte

// UnknownAddress stands in for the address of a client that has none.
var UnknownAddress = netip.MustParseAddr("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff").As16()

// PlainIP drops the zone and unwraps an IPv4-mapped address. It comes before
// everything else, since a prefix contains neither form.
func PlainIP(ip netip.Addr) netip.Addr { return ip.WithZone("").Unmap() }

// IsLocal reports whether a plain address cannot be a client on the internet.
func IsLocal(ip netip.Addr) bool {
	return ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast()
}

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	teredo    = netip.MustParsePrefix("2001::/32")
)

// inner returns the IPv4 address that a NAT64, 6to4 or Teredo address
// carries, and any other address as it is.
func inner(ip netip.Addr) netip.Addr {
	if ip.Is4() {
		return ip
	}
	b := ip.As16()
	switch {
	case nat64.Contains(ip):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(ip):
		return netip.AddrFrom4([4]byte(b[2:6]))
	case teredo.Contains(ip):
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})
	}
	return ip
}

// A Mask says how many bits of each family's addresses make one key.
type Mask struct{ V4, V6 int }

func (m Mask) prefix(ip netip.Addr) netip.Prefix {
	if ip.Is4() {
		return netip.PrefixFrom(ip, m.V4).Masked()
	}
	return netip.PrefixFrom(ip, m.V6).Masked()
}

// Counted returns the key under which a plain address's failures count.
func (m Mask) Counted(ip netip.Addr) AddressKey {
	if !ip.IsValid() {
		return UnknownAddress
	}
	if ip = inner(ip); !ip.Is4() {
		return m.prefix(ip).Addr().As16()
	}
	v4 := ip.As4()
	return mapped(binary.BigEndian.Uint32(v4[:]) &^ (math.MaxUint32 >> m.V4))
}

// mapped spares IPv4 the 128-bit masking of netip.
func mapped(v4 uint32) (key AddressKey) {
	binary.BigEndian.PutUint64(key[8:], 0xffff<<32|uint64(v4))
	return key
}

// Trusted returns the key under which a plain address becomes known. An
// address that carries an IPv4 address keeps all its bits, since it does not
// prove that the client is at that address.
func (m Mask) Trusted(ip netip.Addr) AddressKey {
	if inner(ip) != ip {
		return ip.As16()
	}
	return m.Counted(ip)
}

// Network returns the network of a key that m made, which may be a single address. For
// [UnknownAddress] it is invalid.
func (m Mask) Network(key AddressKey) netip.Prefix {
	if key == UnknownAddress {
		return netip.Prefix{}
	}
	ip := netip.AddrFrom16(key).Unmap()
	if inner(ip) != ip {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	return m.prefix(ip)
}

// Format writes a key that m made, as an address or as a network.
func (m Mask) Format(key AddressKey) string {
	switch network := m.Network(key); {
	case key == UnknownAddress:
		return "unknown"
	case network.IsSingleIP():
		return network.Addr().String()
	default:
		return network.String()
	}
}

// Client returns the key under which a plain address shares the server's own resources.
// For IPv6 that is the /48, since anyone can get one, and it has 65,536 networks of /64.
func Client(ip netip.Addr) AddressKey { return Mask{V4: 32, V6: 48}.Counted(ip) }
