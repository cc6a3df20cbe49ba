package slowdoor

import (
	"encoding/binary"
	"net/netip"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A part is one of the things about a client that keys are made of.
type part uint8

const (
	noPart part = iota
	foldedName
	exactName
	countedAddress
	trustedAddress
	subnetAddress
	deviceID
	partCount
)

// keyParts holds a client's parts.
type keyParts [partCount][16]byte

// parts returns what the rule's keys have for a user and for an address.
func (r *Rule) parts() (user, addr part) {
	user, addr = foldedName, countedAddress
	if r.onlyTrusted() {
		user, addr = exactName, trustedAddress
	}
	switch r.By {
	case ByUser:
		addr = noPart
	case ByIP:
		user = noPart
	case BySubnet:
		user, addr = noPart, subnetAddress
	case ByDevice:
		addr = deviceID
	case ByUserIP:
	}
	return user, addr
}

func (g *engine) fillParts(p *keyParts, c *client) {
	p[foldedName], p[exactName], p[deviceID] = c.folded, c.exact, c.token.ID
	p[countedAddress], p[trustedAddress], p[subnetAddress] = g.ipMask.Counted(c.ip), g.ipMask.Trusted(c.ip), g.subnetMask.Counted(c.ip)
}

// emptyKey returns a key of the rule's with no user or address in it yet.
func (r *Rule) emptyKey() store.Key {
	key := store.Key{Rule: r.id(), LeavesFloor: r.By == ByUser && !r.isWindow()}
	if r.onlyTrusted() {
		key.Quota = store.Trusted
	}
	return key
}

func (r *guardRule) byUser() bool { return r.user != noPart }

func (r *guardRule) byAddress() bool { return r.addr != noPart && r.addr != deviceID }

// setKey makes key the one under which the rule counts a client.
func (r *guardRule) setKey(key *store.Key, p *keyParts) {
	*key = r.emptyKey
	key.User, key.Addr = p[r.user], p[r.addr]
}

func (r *guardRule) key(p *keyParts) (key store.Key) {
	r.setKey(&key, p)
	return key
}

// address returns the address in one of the rule's keys, if there is one.
func (r *guardRule) address(key store.Key) netip.Addr {
	if !r.byAddress() || key.Addr == ident.UnknownAddress {
		return netip.Addr{}
	}
	return netip.AddrFrom16(key.Addr).Unmap()
}

// counts reports whether a client has what the rule counts by.
func (g *engine) counts(r *guardRule, c *client) bool {
	switch {
	case r.repeat:
		return c.print != 0
	case r.byUser():
		return c.hasUser()
	default:
		return c.ip.IsValid() && !c.allowed || !c.ip.IsValid() && g.cfg.Policy.ShareUnknownIP
	}
}

func (r *guardRule) label(c *client) string {
	switch {
	case !r.byUser():
		return ""
	case r.trusted:
		return c.exactLabel
	default:
		return c.foldedLabel
	}
}

// spelling tells apart the exact names that share one of the rule's entries,
// so that a look-alike's success cannot clear the failures made on another.
func (r *guardRule) spelling(c *client) uint64 {
	if !r.cleared || !r.byUser() {
		return 0
	}
	return binary.BigEndian.Uint64(c.exact[:])
}
