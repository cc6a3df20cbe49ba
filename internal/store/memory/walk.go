package memory

import (
	"context"

	"github.com/slowdoor/slowdoor/internal/store"
)

// walkBatch is the most items that background work handles under a shard's lock
// before it goes on to another shard. That takes about as long as a decision spins
// for a lock. A decision that has to sleep can lose a whole time slice, and would
// lose the lock again if the work came straight back to the same shard.
const walkBatch = chunkSize / 2

// walk calls visit, with the shard's lock held, for each item of the chunks that
// wanted accepts. It calls pause with no lock held after each round of the shards.
func (s *space) walk(wanted func(*chunk) bool, visit func(*shard, ref), pause func() error) error {
	for first, more := 0, true; more; first += walkBatch {
		more = false
		n, start := first/chunkSize, first%chunkSize
		for i := range s.shards {
			sh := &s.shards[i]
			sh.mu.Lock()
			if n < len(sh.chunks) && wanted(&sh.chunks[n]) {
				for j := start; j < start+walkBatch; j++ {
					if sh.chunks[n].has(j) {
						visit(sh, refAt(n, j))
					}
				}
			}
			more = more || first+walkBatch < len(sh.chunks)*chunkSize
			sh.mu.Unlock()
		}
		if err := pause(); err != nil {
			return err
		}
	}
	return nil
}

func everyChunk(*chunk) bool { return true }

// Scan implements [store.Space]. It copies the cells of one round of the shards
// at a time, and visits the copies with no lock held.
func (s *space) Scan(ctx context.Context, visit store.Visitor) error {
	var found copies
	now := s.now()
	return s.walk(everyChunk, func(sh *shard, r ref) {
		if sh.at(r).expires > now {
			found.add(sh, r)
		}
	}, func() error {
		found.flush(now, visit)
		now = s.now()
		return ctx.Err()
	})
}

// copies are cells that have been read under their shards' locks, to be visited without.
type copies struct {
	keys   []store.Key
	ends   []int
	values []byte
}

func (c *copies) add(sh *shard, r ref) {
	c.values = append(c.values, sh.value(r)...)
	c.keys, c.ends = append(c.keys, sh.at(r).key), append(c.ends, len(c.values))
}

func (c *copies) flush(now int64, visit store.Visitor) {
	start := 0
	for i, end := range c.ends {
		visit(now, c.keys[i], c.values[start:end])
		start = end
	}
	c.keys, c.ends, c.values = c.keys[:0], c.ends[:0], c.values[:0]
}

// prune removes the expired cells, and returns how many there were.
func (s *space) prune(ctx context.Context) (n int) {
	now := s.now()
	hasExpired := func(ch *chunk) bool {
		if ch.soonest.expires == 0 {
			ch.updateSoonest()
		}
		return ch.soonest.expires <= now
	}
	_ = s.walk(hasExpired, func(sh *shard, r ref) {
		if it := sh.at(r); it.expires <= now {
			s.quotas[it.key.Quota].release(1)
			s.remove(sh, r)
			n++
		}
	}, ctx.Err) // the caller sees the same error
	for i := range s.shards {
		s.shards[i].shrink()
	}
	return n
}
