package faulty

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// A Server stands in for Valkey where a test needs thousands of outages on a fake clock.
type Server struct {
	now    func() time.Time
	meters *memory.Store

	mu    sync.Mutex // guards cells, and the state of every link
	cells map[string]map[store.Key]store.Cell
}

// NewServer returns an empty server, which the caller has to close.
func NewServer(now func() time.Time) *Server {
	return &Server{now: now, meters: memory.New(now, time.Hour), cells: map[string]map[store.Key]store.Cell{}}
}

// Close stops the server's pruning.
func (s *Server) Close() error { return s.meters.Close() }

// A State is how the server looks from one replica.
type State string

// The states.
const (
	Up         State = "up"
	Down       State = "down"
	Full       State = "full"        // it can only be read
	LosesWrite State = "loses-write" // the next write does not arrive, and then it is Down
	LosesReply State = "loses-reply" // the next write takes effect, and then it is Down
)

// A Link is one replica's [store.Shared].
type Link struct {
	store.Backend // the server's meters
	server        *Server
	standby       *memory.Store
	handOver      func(context.Context)
	state         State
	reached       atomic.Bool // read during decisions, which may hold the server's lock
}

// Connect starts a replica. Its store is the caller's to close.
func (s *Server) Connect(state State) (*Link, *slowdoor.Store) {
	l := &Link{Backend: s.meters, server: s, standby: memory.New(s.now, time.Hour)}
	l.Set(state)
	return l, store.Attach(new(slowdoor.Store), l)
}

// Set changes the state. Nothing happens in the background until HandOver is called.
func (l *Link) Set(state State) {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	l.state = state
	if state != Down {
		l.reached.Store(true)
	}
}

// State returns the state, which a lost write or reply changes.
func (l *Link) State() State {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	return l.state
}

// HandOver does the background work that follows a recovery.
func (l *Link) HandOver() { l.handOver(context.Background()) }

// Standby implements [store.Shared].
func (l *Link) Standby() store.Backend { return l.standby }

// Now implements [store.Shared].
func (l *Link) Now() int64 { return l.server.now().UnixMilli() }

// Reached implements [store.Shared].
func (l *Link) Reached() bool { return l.reached.Load() }

// WhileUp implements [store.Shared].
func (l *Link) WhileUp(handOver func(context.Context)) { l.handOver = handOver }

// Announce implements [store.Shared].
func (*Link) Announce(string, store.Terms) {}

// Health implements [store.Backend].
func (l *Link) Health() store.Health {
	state := l.State()
	return store.Health{Down: state == Down || state == Full}
}

// Close is a crash: nothing is handed over.
func (l *Link) Close() error { return l.standby.Close() }

var errOutage = store.Unavailable(errors.New("the test says so"))

// write runs a write, or not, as the state says. The caller holds the server's lock.
func (l *Link) write(apply func()) error {
	if l.state == Up || l.state == LosesReply {
		apply()
	}
	switch l.state {
	case Up:
		return nil
	case LosesWrite, LosesReply:
		l.state = Down
	}
	return errOutage
}

// Space implements [store.Backend].
func (l *Link) Space(name string, _ store.Bounds) store.Space {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	if l.server.cells[name] == nil {
		l.server.cells[name] = map[store.Key]store.Cell{}
	}
	return &linkedSpace{l, l.server.cells[name]}
}

type linkedSpace struct {
	*Link
	cells map[store.Key]store.Cell
}

func (s *linkedSpace) Update(_ context.Context, cells []store.Cell, decide func(now int64)) error {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	if s.state == Down {
		return errOutage
	}
	now := s.Now()
	for i := range cells {
		if cells[i].Reset(); s.cells[cells[i].Key].Expires > now {
			cells[i] = s.cells[cells[i].Key]
		}
	}
	decide(now)
	var changed []store.Cell
	for _, c := range cells {
		if c.Changed {
			changed = append(changed, store.Cell{Key: c.Key, Value: bytes.Clone(c.Value), Expires: c.Expires, PinnedUntil: c.PinnedUntil, Weight: c.Weight})
		}
	}
	if changed == nil {
		return nil
	}
	return s.write(func() {
		for _, c := range changed {
			s.cells[c.Key] = c
		}
	})
}

// Scan is not safe beside updates.
func (s *linkedSpace) Scan(_ context.Context, visit store.Visitor) error {
	if s.State() == Down {
		return errOutage
	}
	for key, c := range s.cells {
		if c.Expires > s.Now() {
			visit(s.Now(), key, c.Value)
		}
	}
	return nil
}

// Meter implements [store.Backend].
func (l *Link) Meter(name string, bounds store.Bounds) store.Meter {
	return linkedMeter{l.Backend.Meter(name, bounds), l}
}

type linkedMeter struct {
	store.Meter
	link *Link
}

func (m linkedMeter) Take(ctx context.Context, key store.MeterKey, rule *meter.Rule, cost int64, mode store.Mode) (store.Outcome, error) {
	return store.Only(m.link.Take(ctx, []store.Charge{{Meter: m, Key: key, Rule: rule, Cost: cost, Mode: mode}}))
}

func (m linkedMeter) Refund(ctx context.Context, key store.MeterKey, cost int64) (given int64, err error) {
	m.link.server.mu.Lock()
	defer m.link.server.mu.Unlock()
	if failed := m.link.write(func() { given, err = m.Meter.Refund(ctx, key, cost) }); failed != nil {
		return 0, failed
	}
	return given, err
}

// Take implements [store.Backend].
func (l *Link) Take(ctx context.Context, charges []store.Charge) (outcomes []store.Outcome, err error) {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	var (
		inner  []store.Charge
		writes bool
	)
	for _, c := range charges {
		c.Meter = c.Meter.(linkedMeter).Meter
		inner, writes = append(inner, c), writes || !c.Mode.Has(store.Peek)
	}
	if !writes && l.state != Down {
		return l.Backend.Take(ctx, inner)
	}
	if failed := l.write(func() { outcomes, err = l.Backend.Take(ctx, inner) }); failed != nil {
		return nil, failed
	}
	return outcomes, err
}

// The server has no index, so it answers every question with a scan.

func (*linkedSpace) Index(string, []store.Rule) {}

func (s *linkedSpace) Find(ctx context.Context, _ []store.Pattern, visit store.Visitor) error {
	return s.Scan(ctx, visit)
}

func (s *linkedSpace) Locks(ctx context.Context, _ store.LockQuery, visit store.Visitor) error {
	return s.Scan(ctx, visit)
}

func (s *linkedSpace) Sample(ctx context.Context, visit store.Visitor) (float64, error) {
	return 1, s.Scan(ctx, visit)
}
