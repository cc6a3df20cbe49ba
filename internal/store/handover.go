package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
)

// handoverBatch is how many cells go to the store in one update in the background.
// A decision that needs an owed cell waits for one such batch at most.
const handoverBatch = 32

// handOverAll hands over every owed cell. What it cannot hand over stays owed.
func (l *ledger) handOverAll(ctx context.Context) {
	changes := l.changes.Load()
	if changes == 0 || l.store.Health().Down {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		batch  []Cell
		failed bool
	)
	flush := func() {
		err := l.handOver(ctx, batch)
		if errors.Is(err, ErrUnavailable) {
			stop()
		}
		batch, failed = batch[:0], failed || err != nil
	}
	err := l.local.Scan(ctx, func(now int64, key Key, value []byte) {
		var c localCell
		if c.decode(value, now); !c.owed || ctx.Err() != nil {
			return
		}
		if batch = append(batch, Cell{Key: key}); len(batch) == handoverBatch {
			flush()
		}
	})
	if flush(); err == nil && ctx.Err() == nil && !failed {
		l.changes.CompareAndSwap(changes, 0)
	}
}

// handOver adds to the store those of the cells that are owed. Only their keys are used.
func (l *ledger) handOver(ctx context.Context, cells []Cell) error {
	if owed, err := l.owedAmong(ctx, cells); len(owed) == 0 {
		return err
	}
	l.handing.Lock()
	defer l.handing.Unlock()
	owed, err := l.owedAmong(ctx, cells) // another call may have got there first
	if len(owed) == 0 {
		return err
	}

	merged := make([]Cell, len(owed))
	for i := range owed {
		merged[i].Key = owed[i].Key
	}
	var read, sent []Cell // stay nil if the store could not even be read
	err = l.shared.Update(ctx, merged, func(now int64) {
		read = slices.Clone(merged)
		for i, c := range owed {
			c.follow(&read[i], now, l.merge)
			merged[i] = c.Cell
			merged[i].Changed = !bytes.Equal(c.Value, read[i].Value)
		}
		sent = slices.Clone(merged)
	})
	if sent == nil {
		return err
	}

	handover := l.handovers.Add(1)
	return errors.Join(err, l.edit(ctx, sent, func(now int64, copies []localCell) {
		for i := range copies {
			switch c := &copies[i]; {
			case !c.owed: // it has been evicted meanwhile
			case err != nil:
				c.resolveDoubt(read[i].Value)
				c.doubt(&sent[i], owed[i].Value, now)
			default:
				*c = localCell{Cell: c.Cell, handover: handover}
				c.set(&sent[i], now)
			}
		}
	}))
}

// owedAmong returns the owed cells among some keys, in memory of their own.
func (l *ledger) owedAmong(ctx context.Context, cells []Cell) (owed []localCell, err error) {
	err = l.edit(ctx, cells, func(_ int64, copies []localCell) {
		owed = owed[:0]
		for _, c := range copies {
			if c.owed && !slices.ContainsFunc(owed, func(o localCell) bool { return o.Key == c.Key }) {
				c.Value, c.base, c.baseIfTaken = bytes.Clone(c.Value), bytes.Clone(c.base), bytes.Clone(c.baseIfTaken)
				owed = append(owed, c)
			}
		}
	})
	return owed, err
}
