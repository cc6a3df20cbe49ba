package store

import (
	"context"
	"maps"
	"sync"
)

// A standby is all that this process keeps for a shared store's outages.
type standby struct {
	local  Backend
	shared Shared

	mu     sync.Mutex // guards the two maps
	spaces map[string]*ledger
	meters map[string]*meterLedger

	// metering guards what all meters owe, since one request can be charged to several.
	// It is never held across a call to the shared store.
	metering sync.Mutex
}

func newStandby(shared Shared) *standby {
	s := &standby{local: shared.Standby(), shared: shared, spaces: map[string]*ledger{}, meters: map[string]*meterLedger{}}
	shared.WhileUp(s.handOverAll)
	return s
}

// ledger returns a space's ledger, and sets its bounds.
func (s *standby) ledger(name string, bounds Bounds) *ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	local := s.local.Space(name, bounds)
	if s.spaces[name] == nil {
		s.spaces[name] = &ledger{shared: s.shared.Space(name, bounds), local: local, store: s.shared}
	}
	return s.spaces[name]
}

// meterLedger returns a meter's ledger, and sets its bounds.
func (s *standby) meterLedger(name string, bounds Bounds) *meterLedger {
	s.mu.Lock()
	defer s.mu.Unlock()
	local := s.local.Meter(name, bounds)
	if s.meters[name] == nil {
		s.meters[name] = &meterLedger{standby: s, shared: s.shared.Meter(name, bounds), local: local}
	}
	s.meters[name].maxKeys.Store(int64(bounds.MaxKeys))
	return s.meters[name]
}

// handOverAll adds to the shared store all that this process has counted alone, as
// far as it gets before ctx ends or the store fails again.
func (s *standby) handOverAll(ctx context.Context) {
	s.mu.Lock()
	spaces, meters := maps.Clone(s.spaces), maps.Clone(s.meters)
	s.mu.Unlock()
	for _, l := range spaces {
		l.handOverAll(ctx)
	}
	for _, l := range meters {
		l.handOverAll(ctx)
	}
}
