package store

import (
	"encoding/binary"
	"net/netip"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// These forms are a part of the formats of the disk, Valkey and Postgres, and are covered
// by their versions.

// A key is a set of these bits with the quota above them, four bytes of the
// rule's id, and the parts that are present.
const (
	hasUser = 1 << iota
	hasIPv4
	hasAddr
	leavesFloor
	quotaShift = iota
)

// Append appends the stored form of k to b.
func (k *Key) Append(b []byte) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint32(append(b, byte(k.Quota)<<quotaShift), k.Rule)
	add := func(bit byte, part []byte) {
		b = append(b, part...)
		b[start] |= bit
	}
	if k.LeavesFloor {
		add(leavesFloor, nil)
	}
	if k.User != [16]byte{} {
		add(hasUser, k.User[:])
	}
	if netip.AddrFrom16(k.Addr).Is4In6() {
		add(hasIPv4, k.Addr[12:])
	} else if k.Addr != [16]byte{} {
		add(hasAddr, k.Addr[:])
	}
	return b
}

// ReadKey reads what [Key.Append] wrote.
func ReadKey(r *wire.Reader) (k Key) {
	var head [5]byte
	r.Fill(head[:])
	bits := head[0]
	k.Quota, k.LeavesFloor, k.Rule = Quota(bits>>quotaShift), bits&leavesFloor != 0, binary.BigEndian.Uint32(head[1:])
	if k.Quota >= QuotaCount {
		r.Fail()
		return Key{}
	}
	if bits&hasUser != 0 {
		r.Fill(k.User[:])
	}
	if bits&hasIPv4 != 0 {
		k.Addr = netip.IPv4Unspecified().As16()
		r.Fill(k.Addr[12:])
	} else if bits&hasAddr != 0 {
		r.Fill(k.Addr[:])
	}
	return k
}

// AppendContents appends to b a cell's expiry, how long before that it stops
// being pinned (plus one, or zero if it never was), its weight and its value.
func (c *Cell) AppendContents(b []byte) []byte {
	var unpinned int64
	if c.PinnedUntil > 0 {
		unpinned = max(0, c.Expires-c.PinnedUntil) + 1
	}
	for _, n := range [...]int64{c.Expires, unpinned, int64(min(c.Weight, MaxWeight))} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return wire.AppendBytes(b, c.Value)
}

// ReadContents reads what [Cell.AppendContents] wrote. The value shares the
// record's memory.
func (c *Cell) ReadContents(r *wire.Reader) {
	c.Expires, c.PinnedUntil = int64(r.Uint()), 0
	if unpinned := int64(r.Uint()); unpinned > 0 {
		c.PinnedUntil = c.Expires - (unpinned - 1)
	}
	c.Weight, c.Value = int(min(r.Uint(), MaxWeight)), r.Bytes()
}

// Load fills in all but the key from what [Cell.AppendContents] wrote. The cell is left
// empty if nothing is stored, or if that has expired.
func (c *Cell) Load(stored []byte, now int64) error {
	if c.Reset(); len(stored) == 0 {
		return nil
	}
	r := wire.Read(stored)
	if c.ReadContents(&r); c.Expires <= now {
		c.Reset()
	}
	return r.Close()
}
