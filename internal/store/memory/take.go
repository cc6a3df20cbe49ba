package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Take implements [store.Meter]. It is a short cut for an ordinary charge to a
// key that exists.
func (t *table) Take(_ context.Context, key store.MeterKey, cost int64, mode store.Mode) (store.Outcome, error) {
	if mode&^store.Dry != 0 {
		return t.takeOne(key, cost, mode), nil
	}
	// The clock is the slowest step, so it is read before the lock. That time
	// will do unless the key has been charged or removed since.
	now, hash := t.now(), key.Hash()
	sh := t.shard(hash)
	sh.mu.Lock()
	i, ok := sh.find(key, hash)
	if !ok || sh.slots[i].at > now {
		sh.mu.Unlock()
		return t.takeOne(key, cost, mode), nil
	}
	state, v := sh.rule.Take(sh.state(i), now, cost)
	if v.Wait == 0 {
		if sh.isSaved() {
			sh.noteCharged(key, sh.state(i), now)
		}
		sh.set(i, state)
	}
	sh.mu.Unlock()
	return store.Outcome{Remaining: v.Remaining, Wait: v.Wait, Delay: v.Delay}, nil
}

// A debit is a charge on its way through a table.
type debit struct {
	store.Charge
	table   *table
	hash    uint64
	shard   *tableShard
	order   uint64 // of the shard's lock
	outcome store.Outcome

	state    meter.State
	now      int64
	exists   bool
	claimed  bool  // room for a new key is in hand
	fullWait int64 // if not zero, no room can be made
}

func (t *table) newDebit(c store.Charge) debit {
	hash := c.Key.Hash()
	return debit{Charge: c, table: t, hash: hash, shard: t.shard(hash), order: t.serial*tableShards + hash%tableShards}
}

func (t *table) takeOne(key store.MeterKey, cost int64, mode store.Mode) store.Outcome {
	d := t.newDebit(store.Charge{Key: key, Cost: cost, Mode: mode})
	take([]*debit{&d})
	return d.outcome
}

// Take implements [store.Backend]. The meters may be of any memory store.
func (*Store) Take(_ context.Context, charges []store.Charge) ([]store.Outcome, error) {
	debits, byLock := make([]debit, len(charges)), make([]*debit, len(charges))
	for i := range charges {
		t, ok := charges[i].Meter.(*table)
		if !ok {
			return nil, store.ErrMixed
		}
		debits[i] = t.newDebit(charges[i])
		byLock[i] = &debits[i]
	}
	slices.SortFunc(byLock, func(a, b *debit) int { return cmp.Compare(a.order, b.order) })
	take(byLock)
	outcomes := make([]store.Outcome, len(debits))
	for i := range debits {
		outcomes[i] = debits[i].outcome
	}
	return outcomes, nil
}

// take works on debits that are in the order of their locks.
func take(debits []*debit) {
	// Making room takes other shards' locks, so it happens between tries.
	for d := tryTake(debits); d != nil; d = tryTake(debits) {
		d.fullWait = d.table.makeRoom()
		d.claimed = d.fullWait == 0
	}
	for _, d := range debits {
		if d.claimed {
			d.table.release(1)
		}
	}
}

// tryTake records all the debits or none. It returns one that needs room, or nil.
func tryTake(debits []*debit) *debit {
	for i, d := range debits {
		if i == 0 || d.shard != debits[i-1].shard {
			d.shard.mu.Lock()
		}
	}
	defer func() {
		for i, d := range debits {
			if i == 0 || d.shard != debits[i-1].shard {
				d.shard.mu.Unlock()
			}
		}
	}()

	var objections store.Objections
	for _, d := range debits {
		d.judge()
		objections.Add(d.Mode, d.outcome)
	}
	for _, d := range debits {
		if objections.Records(d.Mode) && !d.exists && !d.claimed {
			if d.claimed = d.table.claim(1, d.table.bounds.Load().MaxKeys) == 1; !d.claimed {
				return d
			}
		}
	}
	for _, d := range debits {
		if objections.Records(d.Mode) {
			d.shard.noteCharged(d.Key, d.state, d.now)
			d.shard.put(d.Key, d.hash, d.shard.rule.Add(d.state, d.now, d.Cost))
			d.outcome.Remaining -= d.Cost
			d.claimed = d.claimed && d.exists
		}
	}
	return nil
}

func (d *debit) judge() {
	d.now = d.table.now()
	if d.state, d.exists = d.shard.get(d.Key, d.hash); !d.exists && d.fullWait != 0 {
		d.outcome = store.Outcome{Wait: d.fullWait, Cause: store.NoRoom}
		return
	}
	if d.Mode.Has(store.Replace) {
		d.state = meter.State{}
	}
	v := d.shard.rule.Judge(d.state, d.now, d.Cost)
	if d.Mode.Has(store.RefuseDelay) && v.Delay > 0 {
		v = meter.Verdict{Wait: v.Delay}
	}
	d.outcome = store.Outcome{Remaining: v.Remaining, Wait: v.Wait, Delay: v.Delay}
}
