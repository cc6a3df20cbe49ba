package store

import "context"

// A Side is state that is kept beside the counters, such as blocks and the app's
// sessions. It is in the guards' own store, so it reaches every replica and
// outlives a restart. When it is full, an old record is evicted.
type Side struct{ space *Failover }

// SideOptions describe one kind of side state.
type SideOptions struct {
	// Name must have a dot in it, which no guard's name has.
	Name    string
	MaxKeys int
	// LocalInOutage keeps the records in this process while a shared store is
	// down, and stores them there afterwards, except where another replica has
	// changed the record too. Without it, updates then fail with [ErrUnavailable].
	LocalInOutage bool
}

// OpenSide returns a store's side state of one kind.
func OpenSide(h Holder, opts SideOptions) *Side {
	return &Side{Of(h).Failover(opts.Name, Bounds{MaxKeys: opts.MaxKeys}, opts.LocalInOutage)}
}

// A Record is what [Side.Update] stores. The zero Record removes the old one.
type Record struct {
	Value     []byte
	Expires   int64 // on the store's clock
	EvictLast bool  // all other records are evicted first
	Permanent bool  // it is never evicted, and Update waits until it would survive a crash
}

// Update replaces a key's record with what change returns, unless that is nil.
// Change gets the store's time and the old value, which is nil if there is none.
// It may run more than once, and must not keep the value.
//
// A key that stands for a secret has to be a keyed hash of it.
func (s *Side) Update(ctx context.Context, key [16]byte, change func(now int64, old []byte) *Record) error {
	cells := []Cell{{Key: Key{User: key}}}
	return s.space.UpdateOrStandBy(ctx, cells, new(false), func(now int64) {
		record := change(now, cells[0].Value)
		if record == nil {
			return
		}
		cells[0] = Cell{Key: cells[0].Key, Value: record.Value, Changed: true, Expires: record.Expires}
		if record.EvictLast {
			cells[0].Weight = 1
		}
		if record.Permanent {
			cells[0].PinnedUntil, cells[0].Durable = record.Expires, true
		}
	})
}
