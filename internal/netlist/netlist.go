// Package netlist holds lists of addresses and networks, and reads the usual
// forms of blocklist.
package netlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"

	"github.com/gaissmai/bart"
	"go4.org/netipx"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/textfile"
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

// MeantAsAddress reports whether a word that is no address looks like a mistyped one.
func MeantAsAddress(word string) bool {
	return likeAddress.MatchString(word) && !timeOfDay.MatchString(word)
}

var (
	spacedRange = strings.NewReplacer(" - ", "-")

	likeAddress = regexp.MustCompile(`^\d+\.\d+\.[\d*]|^[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F:./-]*$`)
	timeOfDay   = regexp.MustCompile(`^\d\d?:\d\d:\d\d`)
)

func isSeparator(r rune) bool { return r <= ' ' || strings.ContainsRune(`,;"'[]{}`+"\ufeff\u00a0", r) }

// Read adds the networks in a blocklist file. It ignores the other words on a line, and
// comments, which start with #, or with // or ; after a space. A line with text but no
// network is an error, so that a downloaded error page is not taken for a list. The
// exceptions are the first line of text, which may be a heading, and lines of JSON.
func (l *List) Read(r io.Reader) error {
	lines := bufio.NewScanner(textfile.Decode(r))
	var number, withText, withNetworks int
	for lines.Scan() {
		number++
		line := " " + lines.Text()
		for _, mark := range []string{"#", " //", " ;", "\t;"} {
			line, _, _ = strings.Cut(line, mark)
		}
		words := strings.FieldsFunc(spacedRange.Replace(line), isSeparator)
		found, err := l.addFirst(words, strings.Contains(line, ","))
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		withText += min(1, len(words))
		switch {
		case l.Len() > MaxSize:
			return fmt.Errorf("line %d: there are more than %d networks", number, MaxSize)
		case found:
			withNetworks++
		case len(words) > 0 && withText > 1 && !strings.HasPrefix(line, " {"):
			return fmt.Errorf("line %d has no address", number)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than 64 KiB", number+1)
	case withText > 0 && withNetworks == 0:
		return errors.New("it has text, but no address")
	}
	return lines.Err()
}

// addFirst adds the first network among a line's words, and those that follow it
// in a list with commas.
func (l *List) addFirst(words []string, hasCommas bool) (found bool, err error) {
	for _, word := range words {
		switch _, notAddress := netip.ParseAddr(word); {
		case found && !hasCommas && notAddress == nil:
			return false, errors.New("two addresses may be a range or a mask; write FIRST-LAST or ADDRESS/BITS, or put a comma between them")
		case (!found || hasCommas) && l.Add(word):
			found = true
		case found:
			return true, nil
		case MeantAsAddress(word):
			return false, fmt.Errorf("%.50q is not an address, a network or a range", word)
		}
	}
	return found, nil
}
