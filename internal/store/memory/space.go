package memory

import (
	"context"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/quickhash"
	"github.com/slowdoor/slowdoor/internal/store"
)

// shardCount lets a set of shards be the bits of a uint64.
const shardCount = 64

// A space implements [store.Space].
type space struct {
	now    clock
	saving *saving
	bounds atomic.Pointer[store.Bounds]
	floors floors
	shards [shardCount]shard
	quotas [store.QuotaCount]quota
	writes atomic.Int64 // numbers every write, which gives cells their age
}

func newSpace(now clock, saving *saving) *space {
	s := &space{now: now, saving: saving}
	for class := range store.QuotaCount {
		s.quotas[class].space, s.quotas[class].class = s, class
	}
	return s
}

// A place is where a key's item is or would go.
type place struct {
	shard int
	chain uint32
	first int // the first of the update's cells with the same subject
	head  ref // the chain's first item; set only in that first cell's place
	item  ref
}

// locate hashes only a key's subject, which is its user and its address. All rules'
// cells for one subject are then in one chain, so a decision takes few locks and
// makes few map lookups. The hash is secret, because a shard keeps the memory of its
// largest size, and a client must not be able to fill one shard after another.
func (s *space) locate(key *store.Key) (shard int, chain uint32) {
	hash := quickhash.Words(quickhash.Of(&key.User), quickhash.Of(&key.Addr))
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

	// Evicting takes other shards' locks, so it happens between tries. The room
	// that it makes stays claimed, so each try gets further than the last.
	var claims [store.QuotaCount]claim
	defer s.releaseUnused(&claims)
	for !s.try(cells, places, shards, &claims, decide) {
		for q := range claims {
			if err := s.quotas[q].fill(&claims[q]); err != nil {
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
	written := s.writes.Add(int64(len(cells))) - int64(len(cells))
	hasRoom := s.claimRoom(cells, places, claims, now)
	for i := range cells {
		c, p := &cells[i], &places[i]
		written++
		switch {
		case hasRoom && c.Changed:
			s.write(c, p, &claims[c.Key.Quota], written, now)
		case !hasRoom && p.item != 0:
			// Make this decision's own cells the newest, so that others are evicted for it.
			s.shards[p.shard].at(p.item).written = written
		}
	}
	return hasRoom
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
	// All chains are looked up before any is walked, so that the processor can fetch their memory at once.
	for i := range cells {
		c, p := &cells[i], &places[i]
		if p.item = 0; p.first == i {
			p.head = s.shards[p.shard].chains[p.chain]
		}
		if c.Reset(); c.Key.LeavesFloor {
			c.Floor = s.floors.get(&c.Key)
		}
	}
	for first := range places {
		sh := &s.shards[places[first].shard]
		for r := places[first].head; r != 0; {
			it := sh.at(r)
			for i := first; i < len(cells); i++ {
				if c := &cells[i]; it.hasKey(&c.Key) {
					if places[i].item = r; it.expires > now {
						c.Value = sh.valueOf(r, it)
					}
					break
				}
			}
			r = it.next
		}
	}
}

// claimRoom claims unused room for the new cells, and reports whether it is enough.
func (s *space) claimRoom(cells []store.Cell, places []place, claims *[store.QuotaCount]claim, now int64) bool {
	for q := range claims {
		claims[q].required, claims[q].optional = 0, 0
	}
	for i := range cells {
		c := &cells[i]
		switch {
		case !c.Changed || c.Expires <= now || places[i].item != 0:
		case c.Optional:
			claims[c.Key.Quota].optional++
		default:
			claims[c.Key.Quota].required++
		}
	}
	enough := true
	for q := range claims {
		if c := &claims[q]; c.missing() > 0 {
			c.have += s.quotas[q].claim(c.missing(), s.bounds.Load().MaxKeys)
			enough = enough && c.missing() <= 0
		}
	}
	return enough
}

func (s *space) releaseUnused(claims *[store.QuotaCount]claim) {
	for q := range claims {
		if n := claims[q].have; n > 0 {
			s.quotas[q].release(n)
		}
	}
}

// write stores a cell, or removes it if it has expired. A new cell uses up one
// place of the claim, and a removed one adds its place to it.
func (s *space) write(c *store.Cell, p *place, claim *claim, written, now int64) {
	sh, r := &s.shards[p.shard], p.item
	if c.Expires <= now {
		if r != 0 {
			s.noteUnsaved(sh, r)
			sh.remove(p.chain, r)
			claim.have++
		}
		return
	}
	if r == 0 {
		if c.Optional && claim.exhausted {
			return
		}
		claim.have--
		r = sh.insert(p.chain, &c.Key)
	}
	sh.set(r, c, written)
	s.noteUnsaved(sh, r)
}

// remove takes an item out of its shard. The caller keeps or releases its place.
func (s *space) remove(sh *shard, r ref) {
	_, chain := s.locate(&sh.at(r).key)
	sh.remove(chain, r)
}
