package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Take implements [store.Meter]. It has a fast path for the usual case: an ordinary
// charge to a key that exists, under the rule that it was last charged under.
func (t *table) Take(_ context.Context, key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) (store.Outcome, error) {
	if mode&^store.Dry != 0 {
		return t.takeOne(key, rule, cost, mode), nil
	}
	// The clock is the slowest step, so it is read before the lock. That time
	// will do unless the key has been charged or removed since.
	now, hash := t.now(), key.Hash()
	sh := t.shards.of(hash)
	sh.mu.Lock()
	i, ok := sh.find(key, hash)
	if !ok || sh.slots[i].at > now || *sh.rule(i) != *rule.Packed() {
		sh.mu.Unlock()
		return t.takeOne(key, rule, cost, mode), nil
	}
	state, v := rule.Take(sh.state(i), now, cost)
	if v.Wait == 0 {
		if t.isSaved(rule) {
			t.noteCharged(sh, key, sh.state(i), now)
		}
		sh.set(i, state)
	}
	sh.mu.Unlock()
	return store.Outcome{Verdict: v, Now: now}, nil
}

// A debit is a charge, with what has been found out about its key so far.
type debit struct {
	store.Charge
	table   *table
	hash    uint64
	shard   *tableShard
	order   uint64 // of the shard's lock
	outcome store.Outcome

	usage    store.Usage
	exists   bool
	claimed  bool  // a place has been claimed for the new key
	fullWait int64 // if not zero, the table has no room for a new key for that long
}

func (t *table) newDebit(c store.Charge) debit {
	c.Key = c.Key.Concealed() // the fast path finds no key that this changes, and so comes here
	hash := c.Key.Hash()
	return debit{Charge: c, table: t, hash: hash, shard: t.shards.of(hash), order: t.serial*tableShards + hash%tableShards}
}

func (t *table) takeOne(key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) store.Outcome {
	d := t.newDebit(store.Charge{Key: key, Rule: rule, Cost: cost, Mode: mode})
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
	// Evicting takes other shards' locks, so it happens between tries.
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

	var refusals store.Refusals
	for _, d := range debits {
		d.judge()
		refusals.Add(d.Mode, d.outcome)
	}
	for _, d := range debits {
		if refusals.Records(d.Mode) && !d.exists && !d.claimed {
			if d.claimed = d.table.claim(1, d.table.bounds.Load().MaxKeys) == 1; !d.claimed {
				return d
			}
		}
	}
	for _, d := range debits {
		if refusals.Records(d.Mode) {
			if d.table.isSaved(d.Rule) {
				d.table.noteCharged(d.shard, d.Key, d.usage.State, d.outcome.Now)
			}
			d.Record(&d.usage, &d.outcome)
			d.shard.put(d.Key, d.hash, &d.usage.Rule, d.usage.State)
			d.claimed = d.claimed && d.exists
		}
	}
	return nil
}

// judge reads the key's usage, and stores it at once if it had to be converted.
func (d *debit) judge() {
	sh, now := d.shard, d.table.now()
	i, exists := sh.find(d.Key, d.hash)
	if d.exists, d.usage = exists, (store.Usage{}); exists {
		d.usage = sh.usage(i)
	} else if d.fullWait != 0 {
		d.outcome = store.Refusal(store.NoRoom, now, d.fullWait)
		return
	}
	if d.outcome = d.Judge(&d.usage, now); !d.usage.Changed {
		return
	}
	sh.put(d.Key, d.hash, &d.usage.Rule, d.usage.State)
	d.table.noteRewritten(sh, d.Key, 0)
}

// Refund implements [store.Meter].
func (t *table) Refund(_ context.Context, key store.MeterKey, cost int64) (int64, error) {
	key = key.Concealed()
	hash := key.Hash()
	sh := t.shards.of(hash)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	i, exists := sh.find(key, hash)
	if !exists {
		return 0, nil
	}
	usage := sh.usage(i)
	given := usage.Refund(t.now(), cost)
	if usage.Changed {
		t.noteRewritten(sh, key, usage.State.Newest())
	}
	if usage.State.Used == 0 {
		sh.remove(i)
		t.release(1)
	} else {
		sh.set(i, usage.State)
	}
	return given, nil
}
