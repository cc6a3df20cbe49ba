package blocks

import (
	"net/netip"

	"github.com/gaissmai/bart"
)

// An index finds the blocks on a login. It never changes once it is made.
type index struct {
	value    []byte // the cell that it was made from
	records  []record
	users    map[Target][]record
	networks bart.Table[int64] // the latest end of a block on each
}

func newIndex(value []byte, records []record) *index {
	x := &index{value: value, records: records, users: map[Target][]record{}}
	for _, r := range records {
		if r.User != "" {
			x.users[r.folded()] = append(x.users[r.folded()], r)
		}
		for _, network := range r.Range.Prefixes() {
			other, _ := x.networks.Get(network)
			x.networks.Insert(network, max(other, r.Until))
		}
	}
	return x
}

// until returns when the last block on a login ends, or zero.
func (x *index) until(l Login) (until int64) {
	if len(x.users) > 0 {
		for _, r := range x.users[Target{Realm: l.Realm, User: l.User}.folded()] {
			if r.Covers(l) {
				until = max(until, r.Until)
			}
		}
	}
	if x.networks.Contains(l.IP) {
		until = max(until, x.untilAt(l.IP))
	}
	return until
}

func (x *index) untilAt(ip netip.Addr) (until int64) {
	for _, end := range x.networks.Supernets(netip.PrefixFrom(ip, ip.BitLen())) {
		until = max(until, end)
	}
	return until
}
