package memory

import (
	"context"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A claim is the room that one update wants and has under one quota.
type claim struct {
	required, optional int
	have               int
	exhausted          bool // there is no room for the optional cells
}

func (c *claim) missing() int {
	if c.exhausted {
		return c.required - c.have
	}
	return c.required + c.optional - c.have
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
			c.have += s.quotas[q].take(c.missing(), s.bounds.Load().MaxKeys)
			enough = enough && c.missing() <= 0
		}
	}
	return enough
}

func (s *space) refund(claims *[store.QuotaCount]claim) {
	for q := range claims {
		if n := claims[q].have; n > 0 {
			s.quotas[q].used.Add(int64(-n))
		}
	}
}

// makeRoom drops items until the claim is met. Their room goes straight to
// the claim, where no other update can take it.
func (s *space) makeRoom(q *quota, c *claim) error {
	if c.missing() <= 0 {
		return nil
	}
	now := s.now()
	for c.missing() > 0 {
		switch {
		case s.dropOne(q, now) || q.take(1, s.bounds.Load().MaxKeys) == 1:
			c.have++
		case c.have >= c.required:
			c.exhausted = true
		default:
			_, expiry := q.expiries.lowest()
			_, hold := q.holds.lowest()
			return &store.FullError{Wait: min(expiry, hold) - now}
		}
	}
	return nil
}

// dropOne removes an expired item or, failing that, the lightest one that is
// not held.
func (s *space) dropOne(q *quota, now int64) bool {
	// Holds end lazily. When very many have ended at once, one decision works
	// off only a few batches, and later ones or the pruner do the rest.
	for range 16 {
		if s.dropExpired(q, now) {
			return true
		}
		if !s.endHolds(q, now) {
			break
		}
	}
	return s.dropExpired(q, now) || (q.class == store.Accounts || !s.bounds.Load().KeepLive) && s.dropLightest(q)
}

func (s *space) dropExpired(q *quota, now int64) bool {
	for {
		shard, expiry := q.expiries.lowest()
		if expiry > now {
			return false
		}
		if s.expire(q, shard, now, 1) > 0 {
			return true
		}
	}
}

// expire removes up to limit expired items of a shard, and returns how many.
func (s *space) expire(q *quota, shard int, now int64, limit int) int {
	sh := &s.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	n := 0
	for o := &sh.orders[q.class]; n < limit && o.expiries.earliest() <= now; n++ {
		s.remove(sh, o.expiries[0].item)
	}
	return n
}

// endHolds lets a batch of items whose holds have ended be dropped, and
// reports whether there were any.
func (s *space) endHolds(q *quota, now int64) bool {
	shard, hold := q.holds.lowest()
	if hold > now {
		return false
	}
	sh := &s.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	o := &sh.orders[q.class]
	for n := 0; n < stride && o.holds.earliest() <= now; n++ {
		r := o.holds[0].item
		o.remove(&sh.slab, r)
		sh.at(r).rank = rankOf(sh.at(r).weight(), s.sequence.Add(1))
		o.insert(&sh.slab, r, 0, now)
	}
	s.publish(shard, q.class)
	return true
}

func (s *space) dropLightest(q *quota) bool {
	for {
		shard, rank := q.ranks.lowest()
		if rank == never {
			return false
		}
		if s.dropRanked(q, shard, uint64(rank)) {
			return true
		}
	}
}

// dropRanked drops a shard's lightest item, unless another update got there
// first and left a heavier one in front.
func (s *space) dropRanked(q *quota, shard int, rank uint64) bool {
	sh := &s.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	r := sh.orders[q.class].lightest()
	if r == 0 || sh.at(r).rank > rank {
		return false
	}
	if it := sh.at(r); it.key.LeavesFloor {
		s.floors.raise(s.floors.slot(&it.key), it.expires)
	}
	s.noteUnsaved(sh, r)
	s.remove(sh, r)
	return true
}

// prune removes all expired items, a batch per lock, and returns how many.
func (s *space) prune(ctx context.Context, q *quota) int {
	now := s.now()
	for more := true; more && ctx.Err() == nil; {
		more = s.endHolds(q, now)
	}
	total := 0
	for more := true; more && ctx.Err() == nil; {
		more = false
		for shard := range shardCount {
			n := s.expire(q, shard, now, stride)
			q.used.Add(int64(-n))
			total, more = total+n, more || n == stride
		}
	}
	for i := range s.shards {
		s.shards[i].shrink()
	}
	return total
}
