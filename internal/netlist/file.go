package netlist

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A Use is what a list does to its addresses.
type Use string

// The uses. Every list but deny is one of addresses that get something, such as trust.
const (
	Allow Use = "allow"
	Deny  Use = "deny"
)

// useWords are those by which servers and firewalls say what to do with an address.
var useWords = map[string]Use{
	"allow": Allow, "allowed": Allow, "accept": Allow, "permit": Allow, "pass": Allow, "allowlist": Allow, "whitelist": Allow,
	"deny": Deny, "denied": Deny, "drop": Deny, "reject": Deny, "block": Deny, "blocked": Deny, "denylist": Deny, "blocklist": Deny, "blacklist": Deny,
}

// exceptionWords take an address out of a list in ipset, iptables and hosts.deny.
var exceptionWords = []string{"nomatch", "return", "except"}

// These are the headings and keys under which an address is only part of a network.
var (
	startWords = []string{"start", "startip", "ipstart", "startaddress", "rangestart", "first", "firstip", "from", "fromip", "ipfrom", "begin"}
	endWords   = []string{"end", "endip", "ipend", "endaddress", "rangeend", "last", "lastip", "to", "toip", "ipto"}
	maskWords  = []string{"mask", "netmask", "subnetmask", "bits", "prefixlen", "prefixlength"}
)

// ErrTooLarge is the error for a list of more than [MaxSize] networks.
var ErrTooLarge = fmt.Errorf("there are more than %d networks", MaxSize)

// A File is what a file of networks has given.
type File struct {
	List
	Headings int      // lines of text above the first network
	Warnings []string // about what has been left out

	use      Use
	entries  int    // with those that are left out
	inPairs  bool   // its headings say that each line has a first and a last address
	geoValue string // that nginx's geo module gives its networks

	privateNetworks, privateAddresses, networkStarts, ignored tally
}

// A tally counts the places where something has happened.
type tally struct{ count, firstLine int }

func (t *tally) add(line int) {
	if t.count++; t.count == 1 {
		t.firstLine = line
	}
}

// Read reads a list that is JSON, or has networks on its lines. It fails on anything that it
// cannot place, so that a downloaded error page is not taken for a list.
func Read(r io.Reader, use Use) (*File, error) {
	lines, err := textfile.NewLines(r)
	if err != nil {
		return nil, err
	}
	f := &File{use: use}
	for {
		if f.entries+f.Headings == 0 && textfile.StartsJSON(lines.Peek(256)) {
			if err := f.readJSON(lines.JSON()); err != nil {
				return nil, err
			}
			break
		}
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = f.readLine(line, lines.Number)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lines.Number, err)
		}
	}
	if f.Headings > 0 && f.entries == 0 {
		return nil, errNoAddress
	}
	f.warn(f.privateNetworks, "private networks are left out", "to deny one, write it in the settings")
	f.warn(f.privateAddresses, "single private addresses are denied", "if that is meant, move them to the settings")
	f.warn(f.ignored, "addresses in further columns or within text are ignored", "put those that belong to the list on lines of their own")
	if f.networkStarts.count*3 > f.entries { // a few are ordinary addresses
		f.warn(f.networkStarts, "addresses that end in 0 are taken for single ones", "if they start networks, write ADDRESS/BITS")
	}
	return f, nil
}

var (
	errNoAddress    = errors.New("it has text, but no address")
	errEveryAddress = errors.New("it is about all addresses; name the networks")
	errException    = errors.New("it makes an exception, which a list cannot have")
	errInParts      = errors.New("a network is given in parts; write it as ADDRESS/BITS or FIRST-LAST")
)

func (f *File) warn(t tally, what, advice string) {
	if t.count > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: %d, from line %d on; %s", what, t.count, t.firstLine, advice))
	}
}

// checkUse returns an error if a word asks for the opposite of what the list does. To skip
// such an entry would not be enough: it is often an exception to a network further down.
func (f *File) checkUse(use Use) error {
	if use == "" || use == f.use {
		return nil
	}
	return fmt.Errorf("it says to %s, but this list is one to %s; keep such entries in a file of their own", use, f.use)
}

// private has the networks of a site's own machines and users. Public feeds list them as
// bogons, which is meant for a router at the edge.
var private = func() *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, network := range []string{"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7", "fe80::/10"} {
		b.AddPrefix(netip.MustParsePrefix(network))
	}
	set, _ := b.IPSet() // the networks are valid
	return set
}()

// add adds a range. In a list to deny it leaves out the private part, unless the range is
// one address, which someone has picked.
func (f *File) add(span netipx.IPRange, line int) error {
	f.entries++
	networks := span.Prefixes()
	if networks[0].Bits() == 0 { // as in the column of `iptables -L` that a rule does not use
		return errEveryAddress
	}
	if isAddress(span) && endsInZero(span.From()) {
		f.networkStarts.add(line)
	}
	switch {
	case f.use != Deny || !private.OverlapsRange(span):
	case isAddress(span):
		f.privateAddresses.add(line)
	default:
		f.privateNetworks.add(line)
		var b netipx.IPSetBuilder
		b.AddRange(span)
		b.RemoveSet(private)
		public, _ := b.IPSet() // the range is valid
		networks = public.Prefixes()
	}
	for _, network := range networks {
		f.table.Insert(network)
	}
	if f.Len() > MaxSize {
		return ErrTooLarge
	}
	return nil
}

func mistyped(word string) error {
	return fmt.Errorf("%.50q is not an address, a network or a range", word)
}

// parseEntry reads what [ParseRange] does, or an address with a port.
func parseEntry(word string) (netipx.IPRange, bool) {
	if withPort, err := netip.ParseAddrPort(word); err == nil {
		word = withPort.Addr().String()
	}
	return ParseRange(word)
}

func isAddress(span netipx.IPRange) bool { return span.IsValid() && span.From() == span.To() }
func endsInZero(ip netip.Addr) bool      { return ip.As16()[15] == 0 }

// someAddress finds what may be an address within other text.
var someAddress = regexp.MustCompile(`\d\.\d+\.\d+\.\d|[0-9a-fA-F]::|(?:[0-9a-fA-F]+:){7}`)
