package slowdoor

import (
	"context"
	"math"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
)

// totals are those of a [Page].
type totals struct {
	tracked, locked int
	estimated       bool
}

func (t *totals) add(_ int64, r *compiledRule, _ store.Key, e *rule.Entry) {
	if e.Idle() {
		return
	}
	if t.tracked++; r.isLocked(e) {
		t.locked++
	}
}

// countedLocks is how many locks are counted one by one in a large store. A sample
// would miss a few locks among a million entries, and report none.
const countedLocks = 20_000

// totals counts a small guard's entries, and estimates a large one's.
func (g *engine) totals(ctx context.Context) (t totals, err error) {
	scale, err := g.space.Sample(ctx, g.decoding(t.add))
	if err != nil || scale == 1 {
		return t, publicError(err)
	}
	// A few sampled locks can stand for any number, but many do not come about by chance.
	hasMany := t.locked >= 50 && float64(t.locked)*scale >= 2*countedLocks
	t = totals{int(math.Round(float64(t.tracked) * scale)), int(math.Round(float64(t.locked) * scale)), true}
	if hasMany {
		return t, nil
	}
	locks := map[store.Key]bool{}
	err = g.space.Locks(ctx, store.LockQuery{
		Rules:  storeRules(g.rules, func(r *compiledRule) bool { return !r.demotes() }),
		IsPast: func(*store.Key) bool { return len(locks) >= countedLocks },
	}, g.decoding(func(_ int64, r *compiledRule, key store.Key, e *rule.Entry) {
		if len(locks) < countedLocks && r.isLocked(e) {
			locks[key] = true
		}
	}))
	if len(locks) < countedLocks || t.locked < countedLocks {
		t.locked = len(locks)
	}
	t.tracked = max(t.tracked, t.locked)
	return t, publicError(err)
}
