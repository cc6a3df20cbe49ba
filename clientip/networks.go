package clientip

import (
	"cmp"
	"net/netip"
	"slices"
)

// networks are in order of their first addresses, and none is inside another. So only
// one of them can contain an address, and a binary search finds it.
type networks []netip.Prefix

func newNetworks(prefixes []netip.Prefix) networks {
	sorted := make([]netip.Prefix, len(prefixes))
	for i, p := range prefixes {
		if p.Addr().Is4In6() && p.Bits() >= 96 {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
		}
		sorted[i] = p.Masked()
	}
	slices.SortFunc(sorted, func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), cmp.Compare(a.Bits(), b.Bits()))
	})
	outermost := sorted[:0]
	for _, p := range sorted {
		if len(outermost) == 0 || !outermost[len(outermost)-1].Contains(p.Addr()) {
			outermost = append(outermost, p)
		}
	}
	return outermost
}

func (n networks) contains(ip netip.Addr) bool {
	next, startsOne := slices.BinarySearchFunc(n, ip, func(p netip.Prefix, ip netip.Addr) int { return p.Addr().Compare(ip) })
	return startsOne || next > 0 && n[next-1].Contains(ip)
}
