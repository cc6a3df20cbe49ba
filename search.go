package slowdoor

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A search is the text of [Query.Search], read in each of the ways that it could be meant.
type search struct {
	g *engine

	// As a part of an identifier. Folding leaves nothing of a text that is all marks.
	lower, folded string

	// As a whole name. Its hashes find an entry whose label is cut short, or spelled otherwise.
	users  [][16]byte
	hidden []string

	// As a network, or as an address. An address has key parts too, which cover one that
	// counts as the IPv4 address inside it.
	network netip.Prefix
	address *subject
}

// newSearch returns nil for a text that every entry matches.
func (g *engine) newSearch(typed string) *search {
	text := strings.TrimSpace(typed)
	if text == "" {
		return nil
	}
	text = ident.Clip(text, 2*ident.LongestName+1) // a realm, a slash and a name
	s := &search{g: g, lower: strings.ToLower(text), folded: ident.Fold(text), network: parseNetwork(text)}
	if s.network.IsSingleIP() {
		s.address = g.subject(&Login{IP: s.network.Addr()})
	}
	s.addName("", text)
	if typed != text && len(typed) <= ident.LongestName {
		s.addName("", typed) // with ExactNames the spaces may belong to the name
	}
	if realm, name, ok := strings.Cut(text, "/"); ok && realm != "" && name != "" {
		s.addName(realm, name)
	}
	return s
}

func (s *search) addName(realm, name string) {
	who, hidden := s.g.subject(&Login{Realm: realm, User: name}), s.g.hide(name)
	s.users, s.hidden = append(s.users, who.exact, who.folded), append(s.hidden, label(realm, hidden))
}

// parseNetwork reads a network or an address, which may be in brackets or have a port as
// in a log. For any other text the result is invalid.
func parseNetwork(text string) netip.Prefix {
	if network, err := netip.ParsePrefix(text); err == nil {
		const mappedBits = 96
		if network.Addr().Is4In6() && network.Bits() >= mappedBits {
			return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
		}
		return network
	}
	ip, _ := netip.ParseAddr(strings.Trim(text, "[]")) // the zero address makes an invalid prefix
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		ip = withPort.Addr()
	}
	ip = ident.PlainIP(ip)
	return netip.PrefixFrom(ip, ip.BitLen())
}

func (s *search) matches(r *compiledRule, key store.Key, label []byte) bool {
	switch {
	case slices.Contains(s.users, key.User):
		return true
	case s.address != nil && r.byAddress() && key.Addr == s.address.parts[r.addr]:
		return true
	case s.network.IsValid() && s.network.Overlaps(s.g.network(r, key)):
		return true
	}
	identifier := s.g.identifier(r, key, string(label))
	return strings.Contains(strings.ToLower(identifier), s.lower) ||
		s.folded != "" && strings.Contains(ident.Fold(identifier), s.folded) ||
		slices.ContainsFunc(s.hidden, func(hidden string) bool { return strings.Contains(identifier, hidden) })
}
