package app

import (
	"net/netip"

	"github.com/gaissmai/bart"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A blockIndex finds the blocks on a login. It never changes once it is made.
type blockIndex struct {
	value    []byte // the stored form that it was made from
	records  []blockRecord
	users    map[Target][]blockRecord // by folded name, which covers every way to compare names
	networks bart.Table[int64]        // the latest end of a block on each
}

func foldedTarget(realm, user string) Target {
	return Target{Realm: ident.CountedRealm(realm), User: ident.Names{}.Counted(user)}
}

func newBlockIndex(value []byte, records []blockRecord) *blockIndex {
	x := &blockIndex{value: value, records: records, users: map[Target][]blockRecord{}}
	for _, r := range records {
		if key := foldedTarget(r.Realm, r.User); r.User != "" {
			x.users[key] = append(x.users[key], r)
		}
		for _, network := range r.Range.Prefixes() {
			other, _ := x.networks.Get(network)
			x.networks.Insert(network, max(other, r.Until))
		}
	}
	return x
}

// until returns when the last block on a login ends, or zero.
func (x *blockIndex) until(login subject) (until int64) {
	if len(x.users) > 0 {
		for _, r := range x.users[foldedTarget(login.Realm, login.User)] {
			if r.covers(login) {
				until = max(until, r.Until)
			}
		}
	}
	if ip := ident.PlainIP(login.IP); x.networks.Contains(ip) {
		until = max(until, x.untilAt(ip))
	}
	return until
}

func (x *blockIndex) untilAt(ip netip.Addr) (until int64) {
	for _, end := range x.networks.Supernets(netip.PrefixFrom(ip, ip.BitLen())) {
		until = max(until, end)
	}
	return until
}
