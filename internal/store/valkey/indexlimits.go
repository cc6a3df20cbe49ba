package valkey

import (
	"maps"
	"math"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

// An indexState is what this process knows about one space's index. It outlives a reload.
type indexState struct {
	limits atomic.Pointer[limits] // nil unless the space is a guard's

	mu        sync.Mutex
	rules     map[string][]store.Rule // by owner
	building  *build
	lacksRoom bool // the last build stopped because Valkey was nearly full
}

// limits are the [store.Rule.Limit] of a space's rules, by their ids. They never change.
type limits struct {
	lowest map[uint32]int

	// uneven has the rules that several sites share, but not with one limit. What one site
	// writes as a mere count can then be a lock at another.
	uneven map[uint32]bool

	// earlier has the higher limits under which this process has written cells, if it has
	// not noted them in the marker yet.
	earlier map[uint32]int
	used    *atomic.Bool // cells have been written under these
}

// Index implements [store.Space].
func (s *space) Index(owner string, rules []store.Rule) {
	ix := s.index
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.rules[owner] = rules
	next := &limits{lowest: map[uint32]int{}, uneven: map[uint32]bool{}, used: new(atomic.Bool)}
	for _, rules := range ix.rules {
		for _, r := range rules {
			if other, isShared := next.lowest[r.Key.Rule]; isShared && other != r.Limit {
				next.uneven[r.Key.Rule] = true
			}
			next.lowest[r.Key.Rule] = min(next.of(r.Key.Rule), r.Limit)
		}
	}
	if last := ix.limits.Load(); last != nil && last.used.Load() {
		next.earlier = last.highest()
	} else if last != nil {
		next.earlier = last.earlier
	}
	ix.limits.Store(next)
}

// noted forgets the earlier limits, once the marker has them.
func (ix *indexState) noted(l *limits) {
	if l.earlier != nil {
		ix.limits.CompareAndSwap(l, &limits{lowest: l.lowest, uneven: l.uneven, used: l.used})
	}
}

func (l *limits) of(rule uint32) int {
	if limit, ok := l.lowest[rule]; ok {
		return limit
	}
	return math.MaxInt
}

// highest returns for each rule the limit below which this process may have left locks
// out of the index.
func (l *limits) highest() map[uint32]int {
	highest := maps.Clone(l.lowest)
	for rule, limit := range l.earlier {
		highest[rule] = max(highest[rule], limit)
	}
	return highest
}

// listedUntil returns the time until which a cell that is being written belongs among the locks.
func (l *limits) listedUntil(c *store.Cell) int64 {
	switch limit := l.of(c.Key.Rule); {
	case l.uneven[c.Key.Rule] && c.Weight >= min(limit, store.MaxWeight):
		return min(c.MayLockUntil(limit), c.Expires)
	case c.OnlyReserved:
		return 0
	}
	return min(c.PinnedUntil, c.Expires)
}
