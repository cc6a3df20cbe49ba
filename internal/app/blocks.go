package app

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

// The bounds on how many blocks there are, and on how long one lasts. Long lists
// belong in the setting deny.
const (
	maxBlocks    = 1000
	LongestBlock = 366 * 24 * time.Hour
)

// longestClockJump is how long the stored blocks outlast the last one's end. A clock
// that has jumped ahead would otherwise erase them before it is put right.
const longestClockJump = 100 * 365 * 24 * time.Hour

var errTooManyBlocks = &Mistake{Text: fmt.Sprintf("There are %d blocks already. Lift some, or put networks in the setting deny.", maxBlocks)}

// A Block is a target that an administrator has shut out for some time more.
type Block struct {
	Target
	Left time.Duration
}

// The stored form is a version byte, and then the records in JSON. Version 2 is written
// only if a record names its users, which a replica of the first release would overlook.
const blocksVersion, blocksWithUsersVersion = 1, 2

type blockRecord struct {
	Target
	Until int64 `json:"until"` // on the store's clock
}

// isDamaged reports a record that is not about one target, or whose end would
// overflow a Duration.
func (r blockRecord) isDamaged() bool {
	return (r.User != "") == r.Range.IsValid() || r.Until > time.Duration(math.MaxInt64).Milliseconds()
}

// A blockSet is a store's blocks, which apply to all of its guards. They are one
// record of side state. Each replica reads that once a second and decides from its
// copy, so a block costs a login no round trip, and holds through an outage.
type blockSet struct {
	side  *store.Side
	now   func() time.Time
	close func() // stops the reading

	updating sync.Mutex // keeps an older reading from replacing a newer one
	index    atomic.Pointer[blockIndex]
	ahead    atomic.Int64 // how far the store's clock is ahead of now, in milliseconds
}

// openBlocks reads a store's blocks, and keeps reading them until it is closed.
func openBlocks(s *slowdoor.Store, now func() time.Time) *blockSet {
	set := &blockSet{side: store.OpenSide(s, store.SideOptions{Name: "blocks.", MaxKeys: 1}), now: now}
	set.index.Store(&blockIndex{})
	set.close = everySecond(func(ctx context.Context) {
		_, _ = set.list(ctx) // the store reports its own outage, and the last copy holds meanwhile
	})
	return set
}

// exist reports whether there may be a block on anyone.
func (s *blockSet) exist() bool { return len(s.index.Load().records) > 0 }

// wait returns how much longer a login is blocked, or zero. It does no I/O.
func (s *blockSet) wait(login subject) time.Duration {
	until := s.index.Load().until(login)
	if until == 0 {
		return 0
	}
	return time.Duration(max(0, until-s.now().UnixMilli()-s.ahead.Load())) * time.Millisecond
}

// list returns the blocks, oldest first.
func (s *blockSet) list(ctx context.Context) (blocks []Block, err error) {
	err = s.update(ctx, func(now int64, records []blockRecord) ([]blockRecord, bool) {
		blocks = blocks[:0]
		for _, r := range records {
			blocks = append(blocks, Block{r.Target, time.Duration(r.Until-now) * time.Millisecond})
		}
		return nil, false
	})
	return blocks, err
}

// add returns once the blocks would outlive the process.
func (s *blockSet) add(ctx context.Context, length time.Duration, targets ...Target) error {
	var full bool
	err := s.update(ctx, func(now int64, records []blockRecord) ([]blockRecord, bool) {
		records = slices.DeleteFunc(records, func(r blockRecord) bool { return slices.Contains(targets, r.Target) })
		for _, t := range targets {
			records = append(records, blockRecord{t, now + length.Milliseconds()})
		}
		full = len(records) > maxBlocks
		return records, !full
	})
	if err == nil && full {
		return errTooManyBlocks
	}
	return err
}

// lift ends the blocks whose targets match, and returns those.
func (s *blockSet) lift(ctx context.Context, match func(Target) bool) (lifted []Target, err error) {
	err = s.update(ctx, func(_ int64, records []blockRecord) ([]blockRecord, bool) {
		lifted = nil
		var rest []blockRecord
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

// update calls change with the blocks in force, and stores the ones that it returns
// if it also returns true. Either way it brings this process's copy up to date.
func (s *blockSet) update(ctx context.Context, change func(now int64, records []blockRecord) ([]blockRecord, bool)) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	var (
		next    *blockIndex
		ahead   int64
		damaged error
	)
	err := s.side.Update(ctx, [16]byte{}, func(now int64, old []byte) *store.Record {
		ahead = now - s.now().UnixMilli()
		if next, damaged = s.decode(old); damaged != nil {
			return nil
		}
		live := slices.DeleteFunc(slices.Clone(next.records), func(r blockRecord) bool { return r.Until <= now })
		records, changed := change(now, live)
		if !changed {
			return nil
		}
		stored := encodeBlocks(records)
		next = newBlockIndex(stored.Value, records)
		return stored
	})
	if err = errors.Join(err, damaged); err == nil {
		s.ahead.Store(ahead)
		s.index.Store(next)
	}
	return err
}

func (s *blockSet) decode(value []byte) (*blockIndex, error) {
	if current := s.index.Load(); bytes.Equal(value, current.value) {
		return current, nil
	}
	var records []blockRecord
	if len(value) > 0 && (value[0] != blocksVersion && value[0] != blocksWithUsersVersion || json.Unmarshal(value[1:], &records) != nil || slices.ContainsFunc(records, blockRecord.isDamaged)) {
		return nil, fmt.Errorf("reading the blocks: %w", wire.ErrDamaged)
	}
	return newBlockIndex(bytes.Clone(value), records), nil
}

func encodeBlocks(records []blockRecord) *store.Record {
	text, _ := json.Marshal(records) // it has only strings and numbers
	stored := &store.Record{Value: append([]byte{blocksVersion}, text...), Permanent: true}
	for _, r := range records {
		if r.Users != "" {
			stored.Value[0] = blocksWithUsersVersion
		}
		stored.Expires = max(stored.Expires, r.Until+longestClockJump.Milliseconds())
	}
	return stored
}
