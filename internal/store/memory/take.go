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
	sh := t.shard(hash)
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
	return store.Outcome{Remaining: v.Remaining, Wait: v.Wait, Delay: v.Delay}, nil
}

// A debit is a charge, with what has been found out about its key so far.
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
	claimed  bool  // a place has been claimed for the new key
	fullWait int64 // if not zero, the table has no room for a new key for that long
}

func (t *table) newDebit(c store.Charge) debit {
	c.Key = c.Key.Concealed() // the fast path finds no key that this changes, and so comes here
	hash := c.Key.Hash()
	return debit{Charge: c, table: t, hash: hash, shard: t.shard(hash), order: t.serial*tableShards + hash%tableShards}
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
				d.table.noteCharged(d.shard, d.Key, d.state, d.now)
			}
			d.shard.put(d.Key, d.hash, d.Rule.Packed(), d.Rule.Add(d.state, d.now, d.Cost))
			d.outcome.Remaining -= d.Cost
			d.claimed = d.claimed && d.exists
		}
	}
	return nil
}

func (d *debit) judge() {
	if d.load(); !d.exists && d.fullWait != 0 {
		d.outcome = store.Outcome{Wait: d.fullWait, Cause: store.NoRoom}
		return
	}
	if d.Mode.Has(store.Replace) {
		d.state = meter.State{}
	}
	v := d.Rule.Judge(d.state, d.now, d.Cost)
	if d.Mode.Has(store.RefuseDelay) && v.Delay > 0 {
		v = meter.Verdict{Wait: v.Delay}
	}
	d.outcome = store.Outcome{Remaining: v.Remaining, Wait: v.Wait, Delay: v.Delay}
}

// load reads the key's state, and converts it if it was written under another rule or
// before the clock jumped back.
func (d *debit) load() {
	sh := d.shard
	i, exists := sh.find(d.Key, d.hash)
	d.now, d.exists, d.state = d.table.now(), exists, meter.State{}
	if !exists {
		return
	}
	if d.state = sh.state(i); *sh.rule(i) == *d.Rule.Packed() && !d.state.IsFromTheFuture(d.now) {
		return
	}
	var old meter.Rule
	if old.Unpack(sh.rule(i)); d.state.IsFromTheFuture(d.now) {
		d.state = old.Rewind(d.state, d.now)
	}
	if *old.Packed() != *d.Rule.Packed() {
		d.state = d.Rule.Adopt(&old, d.state, d.now)
	}
	if d.state.Used == 0 {
		return // it had expired, and is left for pruning unless this charge replaces it
	}
	sh.put(d.Key, d.hash, d.Rule.Packed(), d.state)
	if d.table.isSaved(&old) || d.table.isSaved(d.Rule) {
		d.table.noteUnsaved(sh, d.Key, 0)
	}
}
