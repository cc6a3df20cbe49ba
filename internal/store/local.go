package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// A localCell is what the standby keeps under one key: the cell as this process knows
// it, and what is needed to tell how much of that the shared store has not been told.
// It is one value there, so the standby's bounds cover it all. It is never saved.
type localCell struct {
	Cell
	handover uint64 // the number of the last handover that it was in

	owed        bool
	base        []byte // the store's value, from which the changes made alone began
	baseExpires int64  // an owed cell is kept until then even if it is empty, so that it can empty the store's

	// If a write got no reply, doubtful is a digest of its value. Should the store turn
	// out to hold just that, it took the write, and baseIfTaken is the base. If another
	// replica has changed the cell since, nobody can tell, and the write counts twice.
	doubtful    uint64
	baseIfTaken []byte

	mustFit bool // a decision has changed it, and cannot do without it
}

// set takes over another cell's contents.
func (c *localCell) set(from *Cell, now int64) {
	c.Value, c.Expires, c.PinnedUntil, c.Weight = from.Value, from.Expires, from.PinnedUntil, from.Weight
	if c.Expires <= now {
		c.Value, c.Expires, c.PinnedUntil, c.Weight = nil, 0, 0, 0
	}
}

// setAlone is set for a change that the store has not been told of.
func (c *localCell) setAlone(from *Cell, now int64) {
	if !c.owed && c.Value != nil {
		c.base, c.baseExpires = c.Value, c.Expires
	}
	c.owed, c.mustFit = true, !from.Optional
	c.set(from, now)
}

// floorExceeds reports whether the standby has evicted a heavier cell than the stored
// one. That may have been owed, so a copy must not hide its floor.
func (c *localCell) floorExceeds(stored *Cell, now int64) bool {
	return c.Value == nil && c.Floor > max(now, stored.Expires)
}

// follow makes c what the store holds now, plus what c owes it.
func (c *localCell) follow(stored *Cell, now int64, merge Merge) {
	c.resolveDoubt(stored.Value)
	switch {
	case !c.owed && c.floorExceeds(stored, now) && stored.PinnedUntil <= now:
	case !c.owed || bytes.Equal(c.Value, c.base):
		c.set(stored, now)
	case bytes.Equal(stored.Value, c.base): // nobody else has changed it
	default:
		sum := *stored
		sum.Weight = max(sum.Weight, c.Weight)
		if merge(now, c.base, c.Value, &sum) || stored.Value != nil {
			c.set(&sum, now)
		}
	}
	c.base, c.baseExpires = stored.Value, stored.Expires
}

var digestSeed = maphash.MakeSeed()

func digest(value []byte) uint64 { return maphash.Bytes(digestSeed, value) | 1 }

// doubt notes a write that got no reply, and this cell's value that the write stood for.
func (c *localCell) doubt(sent *Cell, own []byte, now int64) {
	c.doubtful, c.baseIfTaken, c.baseExpires = digest(sent.Value), own, max(c.baseExpires, sent.Expires)
	if sent.Expires <= now {
		c.doubtful = digest(nil)
	}
}

func (c *localCell) resolveDoubt(stored []byte) {
	if c.doubtful == digest(stored) {
		c.base = c.baseIfTaken
	}
	c.doubtful, c.baseIfTaken = 0, nil
}

func (c *localCell) append(b []byte) []byte {
	b = binary.AppendUvarint(c.AppendContents(b), c.handover)
	if !c.owed {
		return b
	}
	b = binary.AppendUvarint(binary.AppendVarint(b, c.baseExpires), c.doubtful)
	return wire.AppendBytes(wire.AppendBytes(b, c.base), c.baseIfTaken)
}

// decode fills in an empty c. Its values share the record's memory.
func (c *localCell) decode(record []byte, now int64) {
	if record == nil {
		return
	}
	r := wire.Read(record)
	c.ReadContents(&r)
	c.set(&c.Cell, now)
	if c.handover = r.Uint(); r.More() {
		c.owed, c.baseExpires, c.doubtful = true, r.Int(), r.Uint()
		c.base, c.baseIfTaken = nilIfEmpty(r.Bytes()), nilIfEmpty(r.Bytes())
	}
}

func nilIfEmpty(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	return b
}

// An editor is the working memory of [ledger.edit], which every decision goes through.
type editor struct {
	records []Cell
	copies  []localCell
	buf     []byte
}

var editors = sync.Pool{New: func() any { return new(editor) }}

// edit has change work atomically on the standby's cells with some cells' keys, and stores
// those that then differ. Change may run more than once, and must not keep the values.
func (l *ledger) edit(ctx context.Context, keys []Cell, change func(now int64, copies []localCell)) error {
	e := editors.Get().(*editor)
	defer editors.Put(e)
	e.records, e.copies = slices.Grow(e.records[:0], len(keys))[:len(keys)], slices.Grow(e.copies[:0], len(keys))[:len(keys)]
	for i := range keys {
		e.records[i].Key = keys[i].Key
	}
	return l.local.Update(ctx, e.records, func(now int64) {
		for i, r := range e.records {
			e.copies[i] = localCell{Cell: Cell{Key: r.Key, Floor: r.Floor}}
			e.copies[i].decode(r.Value, now)
		}
		change(now, e.copies)
		e.buf = e.buf[:0]
		for i := range e.copies {
			e.encode(&e.copies[i], &e.records[i], now)
		}
	})
}

func (e *editor) encode(c *localCell, record *Cell, now int64) {
	record.Expires, record.PinnedUntil, record.Weight = c.Expires, c.PinnedUntil, c.Weight
	if c.owed {
		record.Expires = max(c.Expires, c.baseExpires)
	}
	var value []byte
	if start := len(e.buf); record.Expires > now {
		e.buf = c.append(e.buf)
		value = e.buf[start:]
	}
	record.Value, record.Changed, record.Optional = value, !bytes.Equal(value, record.Value), !c.mustFit
}
