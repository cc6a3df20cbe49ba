package valkey

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A pair is the user and the address or device of a key that has both. It is noted in two
// of a space's 65,536 buckets, one chosen by each half. The user's has the hash tag of the
// user's cells. A bucket is a hash: a field is the user's 16 bytes and the address's 4 or 16,
// and its value is the number of the period by whose start all the pair's cells have expired.

// period is so long that a cell's expiry rarely moves on to another, which costs a write.
const period = 10 * 60_000

func periodAfter(t int64) int64 { return (t + period - 1) / period }

func isPair(k *store.Key) bool { return k.User != [16]byte{} && k.Addr != [16]byte{} }

// hasBucket is false for what is no address. All of a guard's pairs can have that one.
// It is also how ::/64 looks, so calls about ::1 under the default prefix have to walk.
func hasBucket(addr [16]byte) bool { return addr != [16]byte{} && addr != ident.UnknownAddress }

func (s *space) bucketName(half [16]byte) string {
	return string((&group{subject: half}).appendTag([]byte(s.indexPrefix)))
}

// appendPairWrites appends what notes a pair, or extends the writes that do so already.
func (s *space) appendPairWrites(writes []indexWrite, k *store.Key, expires, now int64) []indexWrite {
	ends := periodAfter(expires)
	w := indexWrite{
		kind: addPair, member: string(k.User[:]) + string(netip.AddrFrom16(k.Addr).Unmap().AsSlice()),
		ends: decimal(ends), over: decimal(s.overBy(now) / period), ttl: s.timeToLive(ends*period - now),
	}
	halves := [][16]byte{k.User, k.Addr}
	if !hasBucket(k.Addr) {
		halves = halves[:1]
	}
	for _, half := range halves {
		w.key = s.bucketName(half)
		at := slices.IndexFunc(writes, func(other indexWrite) bool { return other.member == w.member && other.key == w.key })
		if at < 0 {
			writes = append(writes, w)
		} else if earlier, _ := strconv.ParseInt(writes[at].ends, 10, 64); earlier < ends {
			writes[at] = w
		}
	}
	return writes
}

// readPairs calls found with each page of the pairs in a user's or an address's bucket
// that may still have cells. Most of them are other users' and addresses'.
func (s *space) readPairs(ctx context.Context, conn *connection, half [16]byte, found func([]store.Key) error) error {
	for cursor := uint64(0); ; {
		var reply valkey.ScanEntry
		err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
			reply, err = conn.Do(ctx, conn.B().Hscan().Key(s.bucketName(half)).Cursor(cursor).Count(pageSize).Build()).AsScanEntry()
			return err
		}))
		if err != nil {
			return err
		}
		var pairs []store.Key
		for i := 0; i+1 < len(reply.Elements); i += 2 {
			field := []byte(reply.Elements[i])
			addr, isValid := netip.AddrFromSlice(field[min(16, len(field)):])
			if ends, _ := strconv.ParseInt(reply.Elements[i+1], 10, 64); isValid && ends*period > s.Now() {
				pairs = append(pairs, store.Key{User: [16]byte(field), Addr: addr.As16()})
			}
		}
		if err, cursor = found(pairs), reply.Cursor; err != nil || cursor == 0 {
			return err
		}
	}
}
