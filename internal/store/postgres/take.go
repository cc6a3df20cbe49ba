package postgres

import (
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A limit implements [store.Meter].
type limit struct {
	store *Store
	name  string
}

// Meter implements [store.Backend]. The store's max_rows is the only bound.
func (s *Store) Meter(name string, _ store.Bounds) store.Meter { return limit{s, name} }

// Take implements [store.Meter].
func (l limit) Take(ctx context.Context, key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) (store.Outcome, error) {
	return store.Only(l.store.Take(ctx, []store.Charge{{Meter: l, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

// Refund implements [store.Meter].
func (l limit) Refund(ctx context.Context, key store.MeterKey, cost int64) (given int64, err error) {
	if err := l.store.MayWrite(l.store.conn.Load().Link); err != nil {
		return 0, err
	}
	err = l.store.updateUsages(ctx, [][]byte{limitKey(l.name, key)}, func(now int64, usages []store.Usage) { given = usages[0].Refund(now, cost) })
	if err != nil {
		return 0, err
	}
	return given, nil
}

// Reset implements [store.Meter]. It does not decode the row, so it is the way out for a damaged one too.
func (l limit) Reset(ctx context.Context, key store.MeterKey) error {
	return l.store.submit(ctx, &l.store.charges, &call{keys: [][]byte{limitKey(l.name, key)}, decide: func(_ int64, rows []*row) (bool, error) {
		rows[0].changed, rows[0].value, rows[0].usage = true, nil, nil
		return true, nil
	}})
}

// Take implements [store.Backend].
func (s *Store) Take(ctx context.Context, charges []store.Charge) (outcomes []store.Outcome, err error) {
	keys := make([][]byte, len(charges))
	for i := range charges {
		l, ok := charges[i].Meter.(limit)
		if !ok || l.store != s {
			return nil, store.ErrMixed
		}
		keys[i] = limitKey(l.name, charges[i].Key)
	}
	if link := s.conn.Load().Link; link.Writable.Err() != nil {
		// A full server can still be peeked at, as long as that converts no key.
		charges = slices.Clone(charges)
		for i := range charges {
			if !charges[i].Mode.Has(store.Peek) {
				return nil, s.Unavailable(link)
			}
			charges[i].Mode |= store.KeepRule
		}
	}
	if err := s.updateUsages(ctx, keys, func(now int64, usages []store.Usage) { outcomes = store.Decide(charges, usages, now) }); err != nil {
		return nil, err
	}
	return outcomes, nil
}

// updateUsages stores the usages that decide has changed. It may run more than once.
func (s *Store) updateUsages(ctx context.Context, keys [][]byte, decide func(now int64, usages []store.Usage)) error {
	return s.submit(ctx, &s.charges, &call{keys: keys, decide: func(now int64, rows []*row) (changed bool, err error) {
		usages := make([]store.Usage, len(rows))
		for i, r := range rows {
			if r.usage == nil && r.value != nil {
				if r.usage, err = decodeUsage(r.value); err != nil {
					return false, s.damaged(r, err)
				}
			}
			if r.usage != nil {
				usages[i] = *r.usage
			}
		}
		decide(now, usages)
		for i, r := range rows {
			if u := usages[i]; u.Changed {
				u.Changed, changed, r.changed = false, true, true
				if r.usage, r.expires = &u, u.Expires(now); r.expires <= now {
					r.usage, r.value = nil, nil
				}
			}
		}
		return changed, nil
	}})
}
