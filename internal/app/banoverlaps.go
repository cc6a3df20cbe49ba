package app

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor/internal/netlist"
)

// withoutOverlaps returns at most limit bans, in order, that give each address the longest of
// its times and cover none that is spared. A firewall's set takes no overlapping networks. So a
// /24 with a longer ban on one address in it becomes that address and eight networks around it.
func withoutOverlaps(bans []Ban, spared []*netlist.List, limit int) (_ []Ban, isCut bool) {
	slices.SortStableFunc(bans, func(a, b Ban) int {
		return cmp.Or(a.Network.Addr().Compare(b.Network.Addr()), cmp.Compare(a.Network.Bits(), b.Network.Bits()))
	})
	s := banSplitter{spared: spared, limit: limit}
	v4, v6 := cutBansAt(bans, netip.IPv6Unspecified())
	s.split(netip.PrefixFrom(netip.IPv4Unspecified(), 0), Ban{}, v4)
	s.split(netip.PrefixFrom(netip.IPv6Unspecified(), 0), Ban{}, v6)
	return s.out[:min(len(s.out), limit)], len(s.out) > limit
}

type banSplitter struct {
	spared []*netlist.List
	limit  int
	out    []Ban
}

// split halves a network until each part has one ban or none. outer is the longest ban on
// a network around it, or zero, and inner are the bans within it, in order.
func (s *banSplitter) split(network netip.Prefix, outer Ban, inner []Ban) {
	for ; len(inner) > 0 && inner[0].Network == network; inner = inner[1:] {
		if inner[0].Left > outer.Left {
			outer = inner[0]
		}
	}
	isUniform := !slices.ContainsFunc(inner, func(b Ban) bool { return b.Left > outer.Left })
	switch {
	case len(s.out) > s.limit, isUniform && outer.Left == 0:
		return
	case !isUniform:
	case slices.ContainsFunc(s.spared, func(l *netlist.List) bool { return l.Covers(network) }):
		return
	case !slices.ContainsFunc(s.spared, func(l *netlist.List) bool { return l.Overlaps(network) }):
		outer.Network = network
		s.out = append(s.out, outer)
		return
	}
	lower := netip.PrefixFrom(network.Addr(), network.Bits()+1)
	upper := netip.PrefixFrom(netipx.PrefixLastIP(lower).Next(), lower.Bits())
	inLower, inUpper := cutBansAt(inner, upper.Addr())
	s.split(lower, outer, inLower)
	s.split(upper, outer, inUpper)
}

// cutBansAt divides bans that are in order into those that start before an address, and the rest.
func cutBansAt(bans []Ban, at netip.Addr) (before, rest []Ban) {
	i, _ := slices.BinarySearchFunc(bans, at, func(b Ban, at netip.Addr) int { return b.Network.Addr().Compare(at) })
	return bans[:i], bans[i:]
}
