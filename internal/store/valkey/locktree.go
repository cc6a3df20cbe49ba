package valkey

import (
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A rule's locks are listed in the order of their keys, a page at a time, and a hash has
// no order. So they are in a radix tree, whose nodes are the fields of one hash.
//
// A lock is its key as hex digits (see subjectDigits), and then its end as 13 decimal
// digits. A node's field is a slash and the digits that all the locks under it start with.
// A leaf is "L" and those locks, in any order and each after a space. One that outgrows
// 2 KiB becomes a branch: "B", and for each child a space, its next digit and the latest
// end under it. By those ends a reader skips the locks that are over.
//
//	/      B 01893456900000
//	/0     B 21893456900000
//	/02    L 02c00002071893456300000 02cb0071091893456900000
//
// A key whose lock changes is added with the new end and removed with the old one. So
// the order of two replicas' writes does not matter.

var (
	//go:embed locktree.lua
	lockTreeSource string
	lockTreeScript = valkey.NewLuaScript(lockTreeSource)
)

const (
	endDigits = 13
	latestEnd = 9_999_999_999_999

	// lockGrace keeps a lock for a while after its end, since a clock that steps back revives it.
	lockGrace = 15 * 60_000

	// How many bytes of a tree one script reads: at first about a page of the admin list,
	// and then twice as much each time.
	firstRead, longestRead = 8 << 10, 64 << 10
)

func (s *space) treeName(rule uint32) string {
	var g group
	binary.BigEndian.PutUint32(g.subject[:], rule)
	return string(hex.AppendEncode(g.appendTag([]byte(s.indexPrefix)), g.subject[:4]))
}

func (s *space) lockWrite(kind string, k *store.Key, until, now int64) indexWrite {
	return indexWrite{
		key: s.treeName(k.Rule), kind: kind, member: subjectDigits(k), ends: fmt.Sprintf("%0*d", endDigits, min(until, latestEnd)),
		over: decimal(s.overBy(now - lockGrace)), ttl: s.timeToLive(until + lockGrace - now),
	}
}

var firstIPv4 = netip.AddrFrom16(netip.IPv4Unspecified().As16())

// subjectDigits writes a key's user and address as text that sorts as the keys do. The user
// is 0 for none, or 1 and 32 digits. The address is 0 for none, 2 and 8 digits for IPv4, and
// otherwise 1 or 3 and 32 digits, as it comes before or after those.
func subjectDigits(k *store.Key) string {
	user := "0"
	if k.User != [16]byte{} {
		user = "1" + hex.EncodeToString(k.User[:])
	}
	switch addr := netip.AddrFrom16(k.Addr); {
	case k.Addr == [16]byte{}:
		return user + "0"
	case addr.Is4In6():
		return user + "2" + hex.EncodeToString(k.Addr[12:])
	case addr.Less(firstIPv4):
		return user + "1" + hex.EncodeToString(k.Addr[:])
	default:
		return user + "3" + hex.EncodeToString(k.Addr[:])
	}
}

// parseSubject fills in a key from what subjectDigits wrote.
func parseSubject(k *store.Key, digits string) (ok bool) {
	read := func(half []byte) bool {
		if len(digits) < 1+2*len(half) {
			return false
		}
		_, err := hex.Decode(half, []byte(digits[1:1+2*len(half)]))
		digits = digits[1+2*len(half):]
		return err == nil
	}
	for _, half := range []*[16]byte{&k.User, &k.Addr} {
		switch {
		case strings.HasPrefix(digits, "0"):
			ok = read(nil)
		case strings.HasPrefix(digits, "2"):
			*half = firstIPv4.As16()
			ok = read(half[12:])
		default:
			ok = read(half[:])
		}
		if !ok {
			return false
		}
	}
	return digits == ""
}

// readTree calls found with the keys of a rule's locks that come after a key, some at a time
// and in order, for as long as it returns true.
func (s *space) readTree(ctx context.Context, conn *connection, rule, after store.Key, found func([]store.Key) (bool, error)) error {
	var from string
	if after.Rule == rule.Rule {
		from = subjectDigits(&after)
	}
	for size := int64(firstRead); ; size = min(2*size, longestRead) {
		var reply []string
		now := s.Now()
		err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
			reply, err = lockTreeScript.Exec(ctx, conn, []string{s.treeName(rule.Rule)}, []string{from, decimal(now), decimal(size)}).AsStrSlice()
			if err == nil && len(reply) == 0 {
				return errOddReply
			}
			return err
		}))
		if err != nil {
			return err
		}
		keys := slices.DeleteFunc(parseLeaves(reply[1:], rule, now), func(k store.Key) bool { return k.Compare(&after) <= 0 })
		if len(keys) > 0 {
			if more, err := found(keys); !more || err != nil {
				return err
			}
			after = keys[len(keys)-1]
		}
		if from = reply[0]; from == "" {
			return nil
		}
	}
}

// parseLeaves returns the keys of the locks that have not ended, in order.
func parseLeaves(leaves []string, rule store.Key, now int64) (keys []store.Key) {
	for _, leaf := range leaves {
		for lock := range strings.SplitSeq(leaf, " ") {
			key, cut := rule, max(0, len(lock)-endDigits)
			if ends, _ := strconv.ParseInt(lock[cut:], 10, 64); ends > now && parseSubject(&key, lock[:cut]) {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b store.Key) int { return a.Compare(&b) })
	return slices.Compact(keys)
}
