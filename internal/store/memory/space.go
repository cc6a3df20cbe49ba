package memory

import (
	"context"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

// shardCount lets a set of shards be the bits of a uint64.
const shardCount = 64

type space struct {
	now    clock
	seed   maphash.Seed
	saving *saving
	bounds atomic.Pointer[store.Bounds]
	floors floors
	shards [shardCount]shard
	quotas [store.QuotaCount]quota

	sequence atomic.Uint64 // for ranks
}

func newSpace(now clock, saving *saving) *space {
	s := &space{now: now, seed: maphash.MakeSeed(), saving: saving}
	s.floors.seed = rand.Uint64() | 1
	for class := range store.QuotaCount {
		s.quotas[class].class = class
		for shard := range shardCount {
			s.publish(shard, class)
		}
	}
	return s
}

// A place is where a key's item is or would go.
type place struct {
	shard int
	chain uint32
	first int // the first of the update's cells to have this subject
	head  ref // that of the chain, in the first cell's place
	item  ref
}

// locate puts all rules' keys for one subject in one chain, so that a decision
// takes few locks and makes few map lookups. Subjects must spread evenly whatever
// a client does, since a shard keeps the memory of its largest size.
func (s *space) locate(key *store.Key) (shard int, chain uint32) {
	hash := maphash.Comparable(s.seed, [2][16]byte{key.User, key.Addr})
	return int(hash % shardCount), uint32(hash >> 32)
}

func sameSubject(a, b *store.Key) bool { return a.User == b.User && a.Addr == b.Addr }

// Update implements [store.Space].
func (s *space) Update(_ context.Context, cells []store.Cell, decide func(now int64)) error {
	places := slices.Grow(make([]place, 0, 16), len(cells))[:len(cells)]
	var shards uint64
	for i := range cells {
		p, key := &places[i], &cells[i].Key
		for !sameSubject(&cells[p.first].Key, key) {
			p.first++
		}
		if p.first < i {
			p.shard, p.chain = places[p.first].shard, places[p.first].chain
			continue
		}
		p.shard, p.chain = s.locate(key)
		shards |= 1 << p.shard
	}

	// Making room takes other shards' locks, so it happens between tries.
	// The room stays claimed meanwhile, so each try gets further.
	var claims [store.QuotaCount]claim
	defer s.refund(&claims)
	for !s.try(cells, places, shards, &claims, decide) {
		for q := range claims {
			if err := s.makeRoom(&s.quotas[q], &claims[q]); err != nil {
				return err
			}
		}
	}
	return nil
}

// try runs one decision, and stores its changes if there is room for them.
func (s *space) try(cells []store.Cell, places []place, shards uint64, claims *[store.QuotaCount]claim, decide func(int64)) bool {
	for set := shards; set != 0; set &= set - 1 {
		s.shards[bits.TrailingZeros64(set)].mu.Lock()
	}
	defer func() {
		for set := shards; set != 0; set &= set - 1 {
			s.shards[bits.TrailingZeros64(set)].mu.Unlock()
		}
	}()

	now := s.now()
	s.read(cells, places, now)
	decide(now)
	if !anyChanged(cells) {
		return true
	}
	if !s.claimRoom(cells, places, claims, now) {
		// Keep the room from being made out of this decision's own cells.
		for _, p := range places {
			if p.item != 0 {
				s.refresh(p.shard, p.item)
			}
		}
		return false
	}

	var written [store.QuotaCount]uint64 // sets of shards
	sequence := s.sequence.Add(uint64(len(cells))) - uint64(len(cells))
	for i := range cells {
		if c := &cells[i]; c.Changed {
			sequence++
			s.write(c, &places[i], &claims[c.Key.Quota], sequence, now)
			written[c.Key.Quota] |= 1 << places[i].shard
		}
	}
	for class, set := range written {
		for ; set != 0; set &= set - 1 {
			s.publish(bits.TrailingZeros64(set), store.Quota(class))
		}
	}
	return true
}

func anyChanged(cells []store.Cell) bool {
	for i := range cells {
		if cells[i].Changed {
			return true
		}
	}
	return false
}

func (s *space) read(cells []store.Cell, places []place, now int64) {
	for i := range cells {
		c, p := &cells[i], &places[i]
		sh := &s.shards[p.shard]
		if p.first == i {
			p.head = sh.chains[p.chain]
		}
		c.Reset()
		if p.item = sh.find(places[p.first].head, &c.Key); p.item != 0 && sh.at(p.item).expires > now {
			c.Value = sh.value(p.item)
		}
		if c.Key.LeavesFloor {
			c.Floor = s.floors.get(&c.Key)
		}
	}
}

// write stores a cell. The caller publishes the shard's order.
func (s *space) write(c *store.Cell, p *place, claim *claim, sequence uint64, now int64) {
	sh, r := &s.shards[p.shard], p.item
	o := &sh.orders[c.Key.Quota]
	switch {
	case c.Expires <= now:
		if r != 0 {
			s.noteUnsaved(sh, r)
			sh.remove(p.chain, r)
			claim.have++
		}
		return
	case r != 0:
		o.remove(&sh.slab, r)
	case c.Optional && claim.exhausted:
		return
	default:
		claim.have--
		r = sh.insert(p.chain, &c.Key)
	}
	it := sh.at(r)
	it.expires, it.rank = c.Expires, rankOf(c.Weight, sequence)
	sh.setValue(r, c.Value)
	o.insert(&sh.slab, r, min(c.PinnedUntil, c.Expires), now)
	s.noteUnsaved(sh, r)
}

// remove takes an item out of its shard. The caller accounts for the room.
func (s *space) remove(sh *shard, r ref) {
	key := sh.at(r).key
	shard, chain := s.locate(&key)
	sh.remove(chain, r)
	s.publish(shard, key.Quota)
}
