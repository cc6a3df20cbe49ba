package memory

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A space has no index, which every decision would have to keep up. In its place each
// shard has a summary: three bytes for each item, in arrays of their own. A search reads
// one of those, which is a megabyte for a million items, and looks only at the items
// that it points to.
type summary struct {
	users, addrs []byte // a hash of each half of the item's key
	locks        []byte // the item's weight, or pinnedMark
}

const pinnedMark = math.MaxUint8

func (s *summary) grow() {
	var empty [chunkSize]byte
	s.users, s.addrs, s.locks = append(s.users, empty[:]...), append(s.addrs, empty[:]...), append(s.locks, empty[:]...)
}

// hashHalf is zero only for a half that is missing, as one is in most keys. It needs no
// secret, since keys that collide only make a search as slow as a walk.
func hashHalf(half *[16]byte) byte {
	high, low := binary.BigEndian.Uint64(half[:]), binary.BigEndian.Uint64(half[8:])
	if high|low == 0 {
		return 0
	}
	const odd = 0x9e3779b97f4a7c15
	return max(1, byte((high*odd+low)*odd>>56))
}

// summaryBatch is the most bytes of a summary that are read under a shard's lock,
// for the reason given at [walkBatch].
const summaryBatch = 1024

// A search says which items to visit.
type search struct {
	shards int                            // it covers so many of the first shards
	column func(*summary) []byte          // the part of the summary that it reads
	next   func(column []byte) int        // the first byte whose item is worth a look, or -1
	wants  func(it *item, now int64) bool // called with the shard's lock held
}

// run visits the live items that a search wants. Like Scan, it copies those of one
// round of the shards at a time.
func (s *space) run(ctx context.Context, q search, visit store.Visitor) error {
	var (
		found   copies
		reached [shardCount]int
	)
	for more := true; more; {
		more = false
		now := s.now()
		for i := range q.shards {
			sh, at := &s.shards[i], reached[i]
			sh.mu.Lock()
			column := q.column(&sh.summary)
			end := min(len(column), at+summaryBatch)
			for looked := 0; at < end && looked < walkBatch; looked++ {
				skipped := q.next(column[at:end])
				if skipped < 0 {
					at = end
					break
				}
				at += skipped + 1
				if it := sh.at(ref(at)); it.expires > now && q.wants(it, now) {
					found.add(sh, ref(at))
				}
			}
			sh.mu.Unlock()
			reached[i], more = at, more || at < len(column)
		}
		if found.flush(now, visit); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// Index implements [store.Space]. The summary is always kept.
func (*space) Index(string, []store.Rule) {}

// Find implements [store.Space]. It searches once for each user or address in the patterns.
func (s *space) Find(ctx context.Context, patterns []store.Pattern, visit store.Visitor) error {
	type half struct {
		isUser bool
		hash   byte
	}
	groups := map[half][]store.Pattern{}
	for _, p := range patterns {
		h := half{true, hashHalf(&p.Key.User)}
		if p.AnyUser || !p.AnyAddr && h.hash == 0 {
			h = half{false, hashHalf(&p.Key.Addr)}
		}
		groups[h] = append(groups[h], p)
	}
	for h, group := range groups {
		err := s.run(ctx, search{
			shards: shardCount,
			column: func(s *summary) []byte {
				if h.isUser {
					return s.users
				}
				return s.addrs
			},
			next: func(column []byte) int { return bytes.IndexByte(column, h.hash) },
			wants: func(it *item, _ int64) bool {
				return slices.ContainsFunc(group, func(p store.Pattern) bool { return p.Matches(&it.key) })
			},
		}, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

func lockColumn(s *summary) []byte { return s.locks }

// Locks implements [store.Space].
func (s *space) Locks(ctx context.Context, q store.LockQuery, visit store.Visitor) error {
	lightest := store.MaxWeight
	for _, r := range q.Rules {
		lightest = min(lightest, r.Limit)
	}
	return s.run(ctx, search{
		shards: shardCount,
		column: lockColumn,
		next: func(column []byte) int {
			return slices.IndexFunc(column, func(mark byte) bool { return int(mark) >= lightest })
		},
		wants: func(it *item, now int64) bool {
			for i := range q.Rules {
				if r := &q.Rules[i]; r.Key.Rule == it.key.Rule {
					c := store.Cell{Expires: it.expires, PinnedUntil: it.pinnedUntil, Weight: int(it.weight)}
					return c.MayLockUntil(r.Limit) > now && !q.IsPast(&it.key) && it.key.Compare(&q.After) > 0
				}
			}
			return false
		},
	}, visit)
}

// sampledCells is the least that a sample of a large space has.
const sampledCells = 10_000

// Sample implements [store.Space]. Keys are spread over the shards by a secret hash, so
// any of those is a fair sample.
func (s *space) Sample(ctx context.Context, visit store.Visitor) (scale float64, err error) {
	cells, shards := 0, shardCount
	for q := range s.quotas {
		cells += int(s.quotas[q].used.Load())
	}
	if cells > store.ExactUpTo {
		shards = 1 + shardCount*sampledCells/cells
	}
	return shardCount / float64(shards), s.run(ctx, search{
		shards: shards,
		column: lockColumn,
		next:   func([]byte) int { return 0 },
		wants:  func(*item, int64) bool { return true },
	}, visit)
}
