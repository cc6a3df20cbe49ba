package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// A Fallback is what a limit does while a shared store is down or full.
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
	ledger   *meterLedger // nil unless the fallback is Local
}

// Meter opens a limit's keys. A store that is not shared has no outages, and its
// own meter is returned with nothing in between.
func (s *Store) Meter(name string, bounds Bounds, fallback Fallback) Meter {
	if s.standby == nil {
		return s.Backend.Meter(name, bounds)
	}
	m := failoverMeter{store: s, shared: s.Backend.Meter(name, bounds), fallback: fallback}
	if fallback == Local {
		m.ledger = s.standby.meterLedger(name, bounds)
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

// ledger returns the ledger of the charge's limit, if it has one.
func (c *Charge) ledger() *meterLedger {
	if f, ok := c.Meter.(*failoverMeter); ok {
		return f.ledger
	}
	return nil
}

// Take is [Backend.Take] for meters that came from [Store.Meter].
func (s *Store) Take(ctx context.Context, charges []Charge) ([]Outcome, error) {
	if s.standby == nil {
		return s.Backend.Take(ctx, charges)
	}
	if s.Health().Down {
		return s.takeInOutage(ctx, charges, false)
	}
	for i := range charges {
		if c := &charges[i]; c.ledger() != nil && c.ledger().owing.Load() {
			rule := c.Rule
			if c.Mode.Has(KeepRule) {
				rule = nil
			}
			c.ledger().handOver(ctx, c.Key, rule) // if this fails for an outage, so does the charge itself
		}
	}
	outcomes, err := s.takeShared(ctx, charges, 0)
	if errors.Is(err, ErrUnavailable) {
		return s.takeInOutage(ctx, charges, true)
	}
	for i := 0; i < len(charges) && err == nil; i++ {
		if c := &charges[i]; c.ledger() != nil && !c.Mode.Has(KeepRule) {
			err = c.ledger().copy(ctx, c.Key, c.Rule, outcomes[i].Remaining)
		}
	}
	return outcomes, err
}

func (s *Store) takeShared(ctx context.Context, charges []Charge, mode Mode) ([]Outcome, error) {
	shared := slices.Clone(charges)
	for i := range shared {
		shared[i].Meter, shared[i].Mode = backendMeter(shared[i].Meter), shared[i].Mode|mode
	}
	return s.Backend.Take(ctx, shared)
}

// takeInOutage does for each charge what its limit's fallback says, unless the store can
// still be read and refuses it. The charges are still all or nothing: if one limit refuses,
// the standby records nothing for the others. Doubtful says that they have been sent to
// the store, which may have recorded them.
func (s *Store) takeInOutage(ctx context.Context, charges []Charge, doubtful bool) ([]Outcome, error) {
	stored, err := s.takeShared(ctx, charges, Peek)
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return nil, err
	}
	readable, now := err == nil, s.standby.shared.Now()

	s.standby.metering.Lock()
	defer s.standby.metering.Unlock()
	var (
		outcomes = make([]Outcome, len(charges))
		refusals Refusals
		local    []Charge
		places   []int // of the local charges among all
	)
	for i, c := range charges {
		m := c.Meter.(*failoverMeter)
		if readable && m.fallback == Local {
			if err := m.ledger.copyLocked(ctx, c.Key, c.Rule, stored[i].Remaining); err != nil {
				return nil, err
			}
		}
		switch {
		case readable && stored[i].Wait != 0:
			outcomes[i] = stored[i]
		case m.fallback == Local:
			c.Meter = m.ledger.local
			local, places = append(local, c), append(places, i)
		case m.fallback == Refuse:
			outcomes[i] = Refusal(Outage, now, OutageWait.Milliseconds())
		default:
			outcomes[i] = Outcome{Verdict: meter.Verdict{Remaining: c.Rule.Capacity()}, Now: now}
		}
		refusals.Add(c.Mode, outcomes[i])
	}
	for i := range local {
		if !refusals.Records(local[i].Mode) {
			local[i].Mode |= Peek
		}
	}
	taken, err := s.standby.local.Take(ctx, local)
	for i, outcome := range taken {
		outcomes[places[i]] = outcome
		refusals.Add(local[i].Mode, outcome)
	}
	for i := range taken {
		if c := &charges[places[i]]; refusals.Records(c.Mode) {
			c.ledger().owe(c, doubtful)
		}
	}
	return outcomes, err
}

// Take implements [Meter].
func (m *failoverMeter) Take(ctx context.Context, key MeterKey, rule *meter.Rule, cost int64, mode Mode) (Outcome, error) {
	return Only(m.store.Take(ctx, []Charge{{Meter: m, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

// Refund implements [Meter]. In an outage it can only give back what this process has
// admitted alone.
func (m *failoverMeter) Refund(ctx context.Context, key MeterKey, cost int64) (given int64, err error) {
	if m.ledger == nil {
		return m.shared.Refund(ctx, key, cost)
	}
	if given = cost; !m.ledger.forgive(key, cost) {
		m.ledger.handOver(ctx, key, nil)
		if given, err = m.shared.Refund(ctx, key, cost); err != nil {
			return 0, err
		}
	}
	_, err = m.ledger.local.Refund(ctx, key, given)
	return given, err
}

// Reset implements [Meter]. It never falls back.
func (m *failoverMeter) Reset(ctx context.Context, key MeterKey) error {
	if err := m.shared.Reset(ctx, key); err != nil || m.ledger == nil {
		return err
	}
	return m.ledger.reset(ctx, key)
}
