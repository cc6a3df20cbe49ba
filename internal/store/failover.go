package store

import (
	"bytes"
	"context"
	"errors"
)

// A Failover is a space that this process can go on deciding in while a shared
// store is down. Whatever its updates read or write is copied to the standby, so
// an outage starts from what this process last saw.
type Failover struct {
	Space
	standby Space // nil if there is nothing to fall back on
}

// Failover opens a space. It has a standby only if the caller asks for one and
// the store is shared.
func (s *Store) Failover(name string, bounds Bounds, withStandby bool) *Failover {
	f := &Failover{Space: s.Space(name, bounds)}
	if withStandby && s.standby != nil {
		f.standby = s.standby.Space(name, bounds)
	}
	return f
}

// Update is [Space.Update] on the store itself. It never falls back.
func (f *Failover) Update(ctx context.Context, cells []Cell, decide func(now int64)) error {
	if err := f.Space.Update(ctx, cells, decide); err != nil || f.standby == nil {
		return err
	}
	copies := make([]Cell, len(cells))
	for i := range cells {
		copies[i].Key = cells[i].Key
	}
	return f.standby.Update(ctx, copies, func(int64) {
		for i, c := range cells {
			c.Changed, c.Optional = !bytes.Equal(c.Value, copies[i].Value), true
			copies[i] = c
		}
	})
}

// UpdateOrStandBy is Update, but on the standby if the store is down. It sets
// *onStandby before decide runs there. If that is set already it goes straight to
// the standby, so that what began during an outage is also finished there.
func (f *Failover) UpdateOrStandBy(ctx context.Context, cells []Cell, onStandby *bool, decide func(now int64)) error {
	if f.standby == nil || !*onStandby {
		if err := f.Update(ctx, cells, decide); f.standby == nil || !errors.Is(err, ErrUnavailable) {
			return err
		}
	}
	*onStandby = true
	return f.standby.Update(ctx, cells, decide)
}
