package store

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// A Failover is a space that this process can go on deciding in while a shared
// store is down or full.
//
// While the store is well, each of its answers is copied to the standby. While it is
// not, decisions change those copies, which are then owed to the store. An owed cell
// is never overwritten. It is handed over, which means added to the store's own, before
// the next decision that needs it and otherwise in the background. So no outage gives
// this process a budget that it has already spent in an earlier one.
type Failover struct {
	Space
	ledger *ledger // nil if there is nothing to fall back on
}

// A Merge adds to a stored cell what this process has done alone, which is how own
// differs from base. Any of the three values may be nil. It returns false, and changes
// nothing, for a kind of cell that it does not know. The stored value then wins, if there
// is one.
type Merge func(now int64, base, own []byte, stored *Cell) bool

// A ledger is the standby's part of one space. Unlike a Failover, it outlives a reload.
type ledger struct {
	shared, local Space
	store         Shared
	merges        sync.Map // a Merge for each owner of cells in the space

	// changes counts the updates made alone, and is zero when no cell is owed.
	changes atomic.Int64

	// handing is held for a handover, and for reading by a decision made alone. Otherwise
	// either could find the owed counts in the store already, and add them again.
	handing   sync.RWMutex
	handovers atomic.Uint64
}

// Failover opens a space. It has a standby only if the caller asks for one and
// the store is shared.
func (s *Store) Failover(name string, bounds Bounds, withStandby bool) *Failover {
	f := &Failover{Space: s.Space(name, bounds)}
	if withStandby && s.standby != nil {
		f.ledger = s.standby.ledger(name, bounds)
	}
	return f
}

// MergeWith sets how one owner's cells are handed over. Several guards can share a
// space, and each knows only its own rules.
func (f *Failover) MergeWith(owner string, merge Merge) {
	if f.ledger != nil {
		f.ledger.merges.Store(owner, merge)
	}
}

// merge is the [Merge] of whichever owner knows the cell.
func (l *ledger) merge(now int64, base, own []byte, stored *Cell) bool {
	for _, merge := range l.merges.Range {
		if merge.(Merge)(now, base, own, stored) {
			return true
		}
	}
	return false
}

// HasReached is [Shared.Reached], and true if there is no standby.
func (f *Failover) HasReached() bool { return f.ledger == nil || f.ledger.store.Reached() }

// Update is [Space.Update] on the store itself. It keeps the standby up to date,
// but never falls back on it.
func (f *Failover) Update(ctx context.Context, cells []Cell, decide func(now int64)) error {
	l := f.ledger
	if l == nil {
		return f.Space.Update(ctx, cells, decide)
	}
	// A full store takes no handover, but can still serve an update that only reads.
	if l.changes.Load() != 0 && !l.store.Health().Down {
		if err := l.handOver(ctx, cells); err != nil {
			return err
		}
	}
	handovers := l.handovers.Load()
	if err := f.Space.Update(ctx, cells, decide); err != nil {
		return err
	}
	return l.edit(ctx, cells, func(now int64, copies []localCell) {
		for i := range copies {
			// If a cell was handed over since the read began, the answer may lack those counts.
			if c := &copies[i]; !c.owed && c.handover <= handovers && !c.floorExceeds(&cells[i], now) {
				c.set(&cells[i], now)
			}
		}
	})
}

// UpdateOrStandBy is Update, but on the standby if the store is down or full.
// It sets *onStandby, before decide runs, to say which.
func (f *Failover) UpdateOrStandBy(ctx context.Context, cells []Cell, onStandby *bool, decide func(now int64)) error {
	if *onStandby = false; f.ledger == nil {
		return f.Space.Update(ctx, cells, decide)
	}
	var doubtful []Cell
	if !f.ledger.store.Health().Down {
		for i := range cells {
			cells[i].Changed = false
		}
		if err := f.Update(ctx, cells, decide); !errors.Is(err, ErrUnavailable) {
			return err
		}
		// The store may have taken these changes, and only its reply been lost.
		for _, c := range cells {
			c.Value = bytes.Clone(c.Value)
			doubtful = append(doubtful, c)
		}
	}
	*onStandby = true
	return f.ledger.updateAlone(ctx, cells, doubtful, decide)
}

// Scan is [Space.Scan] on the store itself, once that has all that it is owed.
func (f *Failover) Scan(ctx context.Context, visit Visitor) error {
	return f.upToDate(ctx).Scan(ctx, visit)
}

// Find is [Space.Find] in the same way.
func (f *Failover) Find(ctx context.Context, patterns []Pattern, visit Visitor) error {
	return f.upToDate(ctx).Find(ctx, patterns, visit)
}

// Locks is [Space.Locks] in the same way.
func (f *Failover) Locks(ctx context.Context, q LockQuery, visit Visitor) error {
	return f.upToDate(ctx).Locks(ctx, q, visit)
}

// Sample is [Space.Sample] in the same way.
func (f *Failover) Sample(ctx context.Context, visit Visitor) (scale float64, err error) {
	return f.upToDate(ctx).Sample(ctx, visit)
}

// upToDate hands over what the store is owed, and returns its space.
func (f *Failover) upToDate(ctx context.Context) Space {
	if f.ledger != nil {
		f.ledger.handOverAll(ctx)
	}
	return f.Space
}

// updateAlone decides on the standby. A store that is only full can still be read, and
// then the decision starts from what it holds now, plus what it is owed.
func (l *ledger) updateAlone(ctx context.Context, cells, doubtful []Cell, decide func(now int64)) error {
	l.handing.RLock()
	defer l.handing.RUnlock()
	err := l.shared.Update(ctx, cells, func(int64) {})
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return err
	}
	var stored []Cell
	if err == nil {
		stored = append(stored, cells...)
	}

	return l.edit(ctx, cells, func(now int64, copies []localCell) {
		for i := range copies {
			c := &copies[i]
			if stored != nil {
				c.follow(&stored[i], now, l.merge)
			}
			cells[i] = Cell{Key: c.Key, Value: c.Value, Floor: c.Floor}
		}
		decide(now)
		for i := range copies {
			c := &copies[i]
			if !cells[i].Changed {
				continue
			}
			c.setAlone(&cells[i], now)
			if doubtful != nil && doubtful[i].Changed {
				c.doubt(&doubtful[i], c.Value, now)
			}
			l.changes.Add(1)
		}
	})
}
