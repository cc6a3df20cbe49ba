// Package netlist holds lists of addresses and networks, and reads the usual
// forms of blocklist.
package netlist

import (
	"net/netip"
	"regexp"

	"github.com/gaissmai/bart"
	"go4.org/netipx"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// MaxSize bounds the networks in one list.
const MaxSize = 5_000_000

// A List is a set of networks. A nil one is empty.
type List struct{ table bart.Lite }

// Contains reports whether an address, in any form, is in one of the networks.
func (l *List) Contains(ip netip.Addr) bool { return l != nil && l.table.Contains(ident.PlainIP(ip)) }

// Covers reports whether one of the networks has all of another in it.
func (l *List) Covers(network netip.Prefix) bool { return l != nil && l.table.LookupPrefix(network) }

// Overlaps reports whether the list has any of a network's addresses.
func (l *List) Overlaps(network netip.Prefix) bool {
	return l != nil && l.table.OverlapsPrefix(network)
}

// Len returns the number of networks.
func (l *List) Len() int {
	if l == nil {
		return 0
	}
	return l.table.Size()
}

// Networks returns the networks in order, those of IPv4 first.
func (l *List) Networks() []netip.Prefix {
	if l == nil {
		return nil
	}
	networks := make([]netip.Prefix, 0, l.Len())
	for network := range l.table.AllSorted() {
		networks = append(networks, network)
	}
	return networks
}

// ParseRange reads an address, a network, or a range written FIRST-LAST.
func ParseRange(text string) (netipx.IPRange, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netipx.IPRangeFrom(ident.PlainIP(ip), ident.PlainIP(ip)), true
	}
	span, err := netipx.ParseIPRange(text)
	if network, networkErr := netip.ParsePrefix(text); networkErr == nil {
		span, err = netipx.RangeOfPrefix(network), nil
	}
	if span.From().Is4In6() && span.To().Is4In6() {
		span = netipx.IPRangeFrom(span.From().Unmap(), span.To().Unmap())
	}
	return span, err == nil
}

// Add adds what [ParseRange] reads, and reports whether the text was that.
func (l *List) Add(text string) bool {
	span, ok := ParseRange(text)
	for _, network := range span.Prefixes() {
		l.table.Insert(network)
	}
	return ok
}

// AddAll adds the networks of another list.
func (l *List) AddAll(other *List) { l.table.Union(&other.table) }

// MeantAsAddress reports whether a word that is no address looks like a mistyped one.
func MeantAsAddress(word string) bool {
	return likeAddress.MatchString(word) && !dateOrTime.MatchString(word)
}

var (
	likeAddress = regexp.MustCompile(`^\d+\.\d+\.[\d*]|^[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F:./-]*$`)
	dateOrTime  = regexp.MustCompile(`^\d\d?:\d\d:\d\d|^\d\d?\.\d\d?\.\d{4}$|^\d{4}\.\d\d\.\d\d$`)
)
