package detect

import (
	"cmp"
	"sync"

	"github.com/slowdoor/slowdoor/internal/quickhash"
)

const shardCount = 64

// sightings has this process's tallies. It is in shards, so that attempts by different
// clients do not wait for each other.
type sightings [shardCount]shard

// A shard's memory is bounded by its two generations: a subject that is not seen in either is
// forgotten. Its keys are secret hashes of 64 bits. So no two subjects share one, and a client
// cannot choose subjects that flush the shard of its own.
type shard struct {
	sync.Mutex
	current, previous map[uint64]*sighting
	since             int64
	_                 [32]byte // the rest of a cache line
}

type sighting struct {
	tally
	agedIn int64     // the minute in which its old members were last dropped
	room   [3]member // for the first members of both sets; most subjects never have more
}

func (all *sightings) locate(scope Scope, id *[16]byte) (*shard, uint64) {
	hash := quickhash.Of(id) + uint64(scope)
	return &all[hash%shardCount], hash
}

// lock returns a subject's tally as of now, and the shard that the caller has to unlock.
func (all *sightings) lock(scope Scope, id *[16]byte, now int64) (*tally, *shard) {
	sh, hash := all.locate(scope, id)
	sh.Lock()
	s := sh.current[hash]
	if s == nil {
		s = sh.renew(hash, now)
	}
	if s.agedIn != now/minute {
		s.agedIn = now / minute
		s.age(now)
	}
	return &s.tally, sh
}

// renew puts a subject into the current generation.
func (sh *shard) renew(hash uint64, now int64) *sighting {
	s := sh.previous[hash]
	if s == nil {
		s = &sighting{}
		s.misses, s.logins = s.room[0:0:1], s.room[1:1]
	}
	if isFull := len(sh.current) >= maxSubjects/shardCount; isFull || sh.current == nil || now-sh.since >= Window*minute {
		// Under a flood the older map is as large as the new one has to be.
		next := sh.previous
		if clear(next); next == nil || !isFull {
			next = map[uint64]*sighting{}
		}
		sh.current, sh.previous, sh.since = next, sh.current, now
	}
	sh.current[hash] = s
	return s
}

// copyTo makes t a copy of a subject's tally.
func (all *sightings) copyTo(t *tally, s Subject) {
	sh, hash := all.locate(s.Scope, &s.ID)
	sh.Lock()
	defer sh.Unlock()
	t.copyFrom(&cmp.Or(sh.current[hash], sh.previous[hash], &sighting{}).tally)
}
