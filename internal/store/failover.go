package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// failOver is how guards, side state and limits all get through an outage, given
// the error of a call to a shared store. If the store answered, its answer is copied
// to the standby in this process. If it is down, the call is decided there, and so
// starts from what this process last saw.
func failOver(err error, copyToStandby, decideLocally func() error) error {
	switch {
	case err == nil:
		return copyToStandby()
	case errors.Is(err, ErrUnavailable):
		return decideLocally()
	default:
		return err
	}
}

// A Failover is a space that this process can go on deciding in while a shared
// store is down.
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

// Update is [Space.Update] on the store itself. It keeps the standby up to date,
// but never falls back on it.
func (f *Failover) Update(ctx context.Context, cells []Cell, decide func(now int64)) error {
	if err := f.Space.Update(ctx, cells, decide); err != nil || f.standby == nil {
		return err
	}
	return f.copyToStandby(ctx, cells)
}

// UpdateOrStandBy is Update, but on the standby if the store is down. It sets
// *onStandby before decide runs there. If that is set already it goes straight to
// the standby, so that what began during an outage is also finished there.
func (f *Failover) UpdateOrStandBy(ctx context.Context, cells []Cell, onStandby *bool, decide func(now int64)) error {
	decideLocally := func() error {
		*onStandby = true
		return f.standby.Update(ctx, cells, decide)
	}
	switch {
	case f.standby == nil:
		return f.Space.Update(ctx, cells, decide)
	case *onStandby:
		return decideLocally()
	}
	return failOver(f.Space.Update(ctx, cells, decide), func() error { return f.copyToStandby(ctx, cells) }, decideLocally)
}

func (f *Failover) copyToStandby(ctx context.Context, cells []Cell) error {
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

// A Fallback is what a limit does while a shared store is down.
type Fallback string

// The fallbacks, which have the names of the public choices.
const (
	Local  Fallback = "local"  // decide on the standby
	Refuse Fallback = "refuse" // refuse for OutageWait
	Allow  Fallback = "allow"  // admit, and count nothing
)

// OutageWait is how long a client is told to wait when it is refused for an outage.
const OutageWait = 5 * time.Second

// A failoverMeter is a shared store's meter, with what to do when that is down.
type failoverMeter struct {
	store    *Store
	shared   Meter
	fallback Fallback
	standby  Meter // nil unless the fallback is Local
}

// Meter opens a limit's keys. A store that is not shared has no outages, and its
// own meter is returned with nothing in between.
func (s *Store) Meter(name string, bounds Bounds, fallback Fallback) Meter {
	if s.standby == nil {
		return s.Backend.Meter(name, bounds)
	}
	m := failoverMeter{store: s, shared: s.Backend.Meter(name, bounds), fallback: fallback}
	if fallback == Local {
		m.standby = s.standby.Meter(name, bounds)
	}
	return &m
}

// SameKey reports whether two charges are to one key of one limit.
func (c *Charge) SameKey(other *Charge) bool {
	return c.Key == other.Key && backendMeter(c.Meter) == backendMeter(other.Meter)
}

func backendMeter(m Meter) Meter {
	if f, ok := m.(*failoverMeter); ok {
		return f.shared
	}
	return m
}

// Take is [Backend.Take] for meters that came from [Store.Meter].
func (s *Store) Take(ctx context.Context, charges []Charge) ([]Outcome, error) {
	if s.standby == nil {
		return s.Backend.Take(ctx, charges)
	}
	shared := slices.Clone(charges)
	for i := range shared {
		shared[i].Meter = backendMeter(shared[i].Meter)
	}
	outcomes, err := s.Backend.Take(ctx, shared)
	err = failOver(err, func() error { return copyOutcomes(ctx, charges, outcomes) }, func() (err error) {
		outcomes, err = s.takeInOutage(ctx, charges)
		return err
	})
	return outcomes, err
}

// copyOutcomes tells the standby how much of each key's budget is used. It cannot
// know when the requests came, so it counts them all as of now.
func copyOutcomes(ctx context.Context, charges []Charge, outcomes []Outcome) (err error) {
	for i := 0; i < len(charges) && err == nil; i++ {
		c := &charges[i]
		standby, used := c.Meter.(*failoverMeter).standby, c.Rule.Capacity()-outcomes[i].Remaining
		switch {
		case standby == nil:
		case used == 0:
			err = standby.Reset(ctx, c.Key)
		default:
			_, err = standby.Take(ctx, c.Key, c.Rule, used, Replace)
		}
	}
	return err
}

// takeInOutage does for each charge what its limit's fallback says. They are still
// all or nothing: if one limit refuses, the standby records nothing for the others.
func (s *Store) takeInOutage(ctx context.Context, charges []Charge) ([]Outcome, error) {
	var (
		outcomes = make([]Outcome, len(charges))
		refusals Refusals
		local    []Charge
		places   []int // of the local charges among all
	)
	for i, c := range charges {
		switch m := c.Meter.(*failoverMeter); m.fallback {
		case Local:
			c.Meter = m.standby
			local, places = append(local, c), append(places, i)
		case Refuse:
			outcomes[i] = Outcome{Wait: OutageWait.Milliseconds(), Cause: Outage}
			refusals.Add(c.Mode, outcomes[i])
		case Allow:
			outcomes[i] = Outcome{Remaining: c.Rule.Capacity()}
		}
	}
	for i := range local {
		if !refusals.Records(local[i].Mode) {
			local[i].Mode |= Peek
		}
	}
	taken, err := s.standby.Take(ctx, local)
	for i, outcome := range taken {
		outcomes[places[i]] = outcome
	}
	return outcomes, err
}

// Take implements [Meter].
func (m *failoverMeter) Take(ctx context.Context, key MeterKey, rule *meter.Rule, cost int64, mode Mode) (Outcome, error) {
	return Only(m.store.Take(ctx, []Charge{{Meter: m, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

// Reset implements [Meter]. It never falls back.
func (m *failoverMeter) Reset(ctx context.Context, key MeterKey) error {
	if err := m.shared.Reset(ctx, key); err != nil || m.standby == nil {
		return err
	}
	return m.standby.Reset(ctx, key)
}
