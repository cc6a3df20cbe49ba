package detect

import (
	"cmp"
	"hash/maphash"
	"sync"
)

const shardCount = 64

// The seed keeps a client from choosing subjects that flush the shard of its own.
var seed = maphash.MakeSeed()

// sightings has this process's tallies. It is in shards, so that attempts by different
// clients do not wait for each other.
type sightings [shardCount]struct {
	sync.Mutex
	generations
}

// generations bounds a shard's memory: a subject that is not seen in either is forgotten.
// Its keys are hashes of 64 bits, which is enough that no two subjects share one.
type generations struct {
	current, previous map[uint64]*tally
	since             int64
}

// update calls change with a subject's tally as of now, under its shard's lock.
func (all *sightings) update(s Subject, now int64, change func(*tally)) {
	hash := maphash.Comparable(seed, s)
	shard := &all[hash%shardCount]
	shard.Lock()
	defer shard.Unlock()
	t := shard.current[hash]
	if t == nil {
		t = shard.renew(hash, now)
	}
	t.age(now)
	change(t)
}

// renew puts a subject into the current generation.
func (g *generations) renew(hash uint64, now int64) *tally {
	t := g.previous[hash]
	if t == nil {
		t = newTally()
	}
	if g.current == nil || len(g.current) >= maxSubjects/shardCount || now-g.since >= Window*minute {
		// Under a flood the older map is as large as the new one will be.
		recycled := g.previous
		if clear(recycled); recycled == nil || len(g.current) < maxSubjects/shardCount {
			recycled = map[uint64]*tally{}
		}
		g.current, g.previous, g.since = recycled, g.current, now
	}
	g.current[hash] = t
	return t
}

// copyTo makes t a copy of a subject's tally.
func (all *sightings) copyTo(t *tally, s Subject) {
	hash := maphash.Comparable(seed, s)
	shard := &all[hash%shardCount]
	shard.Lock()
	defer shard.Unlock()
	t.copyFrom(cmp.Or(shard.current[hash], shard.previous[hash], &tally{}))
}
