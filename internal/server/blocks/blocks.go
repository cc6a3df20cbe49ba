// Package blocks keeps the users and addresses that an administrator has shut
// out for a time.
//
// All blocks are in one cell of the guards' store. Each replica reads it once a
// second and decides from its copy, so a block costs a login no round trip, and
// holds through an outage. Long lists belong in package netlist.
package blocks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// The bounds on how many blocks there are, and on how long one lasts.
const (
	MaxBlocks = 1000
	Longest   = 366 * 24 * time.Hour
)

// ErrTooMany is the error for a new block when there are [MaxBlocks].
var ErrTooMany = errors.New("there are too many blocks")

// A Block is one that is in force.
type Block struct {
	Target
	Left time.Duration
}

// The cell is this byte, and then the records in JSON.
const formatVersion = 1

type record struct {
	Target
	Until int64 `json:"until"` // on the store's clock
}

// isDamaged reports a record that is not about one target, or whose end would
// overflow a Duration.
func (r record) isDamaged() bool {
	return (r.User != "") == r.Range.IsValid() || r.Until > time.Duration(math.MaxInt64).Milliseconds()
}

// A Set is a store's blocks. They apply to all of its guards.
type Set struct {
	space store.Space
	now   func() time.Time
	stop  func()

	updating sync.Mutex // keeps an older reading from replacing a newer one
	index    atomic.Pointer[index]
	ahead    atomic.Int64 // the store's clock, less now, in milliseconds
}

// Open reads a store's blocks, and keeps reading them until it is closed. A
// nil clock is the real one.
func Open(s *slowdoor.Store, now func() time.Time) *Set {
	if now == nil {
		now = time.Now
	}
	const name = "blocks." // no guard's name has a dot
	set := &Set{space: store.Of(s).Space(name, store.Bounds{MaxKeys: 1}), now: now}
	set.index.Store(&index{})

	ctx, cancel := context.WithCancel(context.Background())
	var reader sync.WaitGroup
	set.stop = func() {
		cancel()
		reader.Wait()
	}
	// The store reports its own outage, and the last copy holds meanwhile.
	_, _ = set.List(ctx)
	reader.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_, _ = set.List(ctx)
			}
		}
	})
	return set
}

// Close stops the reading.
func (s *Set) Close() { s.stop() }

// Wait returns how much longer a login is blocked, or zero. It does no I/O.
func (s *Set) Wait(l Login) time.Duration {
	until := s.index.Load().until(l)
	if until == 0 {
		return 0
	}
	return time.Duration(max(0, until-s.now().UnixMilli()-s.ahead.Load())) * time.Millisecond
}

// Guard makes a guard refuse what is blocked, besides what its config says.
func (s *Set) Guard(cfg *slowdoor.Config) {
	other := cfg.Block
	cfg.Block = func(l slowdoor.Login) time.Duration {
		wait := s.Wait(LoginAt(cfg, l))
		if other != nil {
			wait = max(wait, other(l))
		}
		return wait
	}
}

// List returns the blocks, oldest first.
func (s *Set) List(ctx context.Context) (blocks []Block, err error) {
	err = s.update(ctx, func(now int64, records []record) ([]record, bool) {
		blocks = blocks[:0]
		for _, r := range records {
			blocks = append(blocks, Block{r.Target, time.Duration(r.Until-now) * time.Millisecond})
		}
		return nil, false
	})
	return blocks, err
}

// Add blocks a target from now on, in place of any earlier block on it. It
// returns once the block would outlive the process.
func (s *Set) Add(ctx context.Context, t Target, length time.Duration) error {
	var full bool
	err := s.update(ctx, func(now int64, records []record) ([]record, bool) {
		records = slices.DeleteFunc(records, func(r record) bool { return r.Target == t })
		full = len(records) >= MaxBlocks
		return append(records, record{t, now + length.Milliseconds()}), !full
	})
	if err == nil && full {
		return ErrTooMany
	}
	return err
}

// Lift ends the blocks whose targets match, and returns those.
func (s *Set) Lift(ctx context.Context, match func(Target) bool) (lifted []Target, err error) {
	err = s.update(ctx, func(_ int64, records []record) ([]record, bool) {
		lifted = nil
		var rest []record
		for _, r := range records {
			if match(r.Target) {
				lifted = append(lifted, r.Target)
			} else {
				rest = append(rest, r)
			}
		}
		return rest, lifted != nil
	})
	if err != nil {
		return nil, err
	}
	return lifted, nil
}

// update shows change the blocks in force, stores what it returns if it says
// so, and brings this process's copy up to date.
func (s *Set) update(ctx context.Context, change func(now int64, records []record) ([]record, bool)) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	var (
		next    *index
		ahead   int64
		damaged error
	)
	cells := make([]store.Cell, 1)
	err := s.space.Update(ctx, cells, func(now int64) {
		ahead = now - s.now().UnixMilli()
		if next, damaged = s.indexOf(cells[0].Value); damaged != nil {
			return
		}
		live := slices.DeleteFunc(slices.Clone(next.records), func(r record) bool { return r.Until <= now })
		if records, changed := change(now, live); changed {
			cells[0] = cellOf(records)
			next = newIndex(cells[0].Value, records)
		}
	})
	if err = errors.Join(err, damaged); err == nil {
		s.ahead.Store(ahead)
		s.index.Store(next)
	}
	return err
}

func (s *Set) indexOf(value []byte) (*index, error) {
	if current := s.index.Load(); bytes.Equal(value, current.value) {
		return current, nil
	}
	var records []record
	if len(value) > 0 && (value[0] != formatVersion || json.Unmarshal(value[1:], &records) != nil || slices.ContainsFunc(records, record.isDamaged)) {
		return nil, fmt.Errorf("reading the blocks: %w", wire.ErrDamaged)
	}
	return newIndex(bytes.Clone(value), records), nil
}

func cellOf(records []record) store.Cell {
	text, _ := json.Marshal(records) // of strings and numbers
	cell := store.Cell{Value: append([]byte{formatVersion}, text...), Changed: true, Durable: true}
	for _, r := range records {
		cell.Expires = max(cell.Expires, r.Until)
	}
	cell.PinnedUntil = cell.Expires
	return cell
}
