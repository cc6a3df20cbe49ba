package valkey

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
)

var (
	//go:embed swap.lua
	swapSource string
	swapScript = valkey.NewLuaScript(indexFunctions + swapSource)
)

// movePause is the wait for a slot that is being moved.
const movePause = 10 * time.Millisecond

type space struct {
	*Store
	name        string
	prefix      string // of its cells' keys
	indexPrefix string
	index       *indexState
}

// Space implements [store.Backend]. The server's maxmemory is the only bound.
func (s *Store) Space(name string, _ store.Bounds) store.Space {
	sp, _ := s.spaces.LoadOrStore(name, &space{
		Store: s, name: name, prefix: s.prefix + "g:" + name + ":", indexPrefix: s.prefix + "x" + decimal(indexVersion) + ":" + name + ":",
		index: &indexState{rules: map[string][]store.Rule{}},
	})
	return sp.(*space)
}

// An update is one call of [space.Update].
type update struct {
	*space
	conn  *connection
	cells []store.Cell
	names []string
	read  []string // each cell as stored, or empty
	parts []*part
	now   int64
	locks []int // the stripes of writeLocks that it holds
}

// A part is the cells that one script can swap: all of them on one node, and a
// group's on a Cluster.
type part struct {
	group group
	cells []int
	final bool // its changes are stored; later runs of decide are shown its cells as first read

	// Its changes to the index: those that its script makes, and those that follow the script.
	with, after []indexWrite
}

// Update implements [store.Space].
func (s *space) Update(ctx context.Context, cells []store.Cell, decide func(now int64)) error {
	conn, err := s.up()
	if err != nil {
		return err
	}
	u := &update{space: s, conn: conn, cells: cells, read: make([]string, len(cells))}
	u.divide()
	defer func() { s.writeLocks.release(u.locks) }()

	for giveUp := time.Now().Add(remote.MaxContention); time.Now().Before(giveUp); {
		var done bool
		done, err = u.try(ctx, giveUp, decide)
		if errors.Is(err, errMoving) {
			time.Sleep(movePause)
		} else if done || err != nil {
			return err
		}
		if u.locks != nil {
			ctx = context.WithoutCancel(ctx) // a part may be stored, so it has to finish
		}
	}
	return cmp.Or(err, store.ErrContended)
}

func (u *update) divide() {
	for i := range u.cells {
		u.names = append(u.names, cellName(u.prefix, &u.cells[i].Key))
		g := groupOf(&u.cells[i].Key)
		at := slices.IndexFunc(u.parts, func(p *part) bool { return p.group == g || !u.conn.cluster })
		if at < 0 {
			at, u.parts = len(u.parts), append(u.parts, &part{group: g})
		}
		u.parts[at].cells = append(u.parts[at].cells, i)
	}
}

// try runs the decision once, and reports whether all its changes are stored.
func (u *update) try(ctx context.Context, giveUp time.Time, decide func(now int64)) (done bool, err error) {
	if err := u.roundTrip(ctx, u.conn, repeatable(u.fetch)); err != nil {
		return false, err
	}
	for i := range u.cells {
		if err := u.cells[i].Load([]byte(u.read[i]), u.now); err != nil {
			return false, fmt.Errorf("the key %s: %w", u.names[i], err)
		}
	}
	decide(u.now)

	if stripes := u.writeLocks.stripes(u.cells); u.locks == nil && stripes != nil {
		queueing, cancel := context.WithDeadlineCause(ctx, giveUp, store.ErrContended)
		defer cancel()
		waited, err := u.writeLocks.take(queueing, stripes)
		if err != nil {
			return false, err
		}
		u.locks = stripes
		if waited {
			return false, nil // what it read is stale
		}
	}
	return u.commit(context.WithoutCancel(ctx))
}

// fetch reads the parts that are not final, and the time, in one round trip.
func (u *update) fetch(ctx context.Context) error {
	asked, names := make([]int, 0, len(u.cells)), make([]string, 0, len(u.cells))
	var batches [][]string
	for _, p := range u.parts {
		if p.final {
			continue
		}
		start := len(names)
		for _, cell := range p.cells {
			asked, names = append(asked, cell), append(names, u.names[cell])
		}
		batches = append(batches, names[start:])
	}
	if len(batches) == 0 {
		return nil
	}
	values, now, err := u.conn.get(ctx, batches)
	if err != nil {
		return err
	}
	for i, cell := range asked {
		u.read[cell] = values[i]
	}
	u.now = u.observe(now)
	return nil
}

// commit swaps each part in turn, and stops at one that somebody else has changed.
//
// The order keeps a user's count right if a failure cuts the commit short. A
// reservation, which is tentative, reaches the user's keys last, so the user is not
// charged for an attempt that never began. A settlement reaches them first.
func (u *update) commit(ctx context.Context) (done bool, err error) {
	if err := u.writeIndex(ctx, u.conn, u.planIndex()); err != nil {
		return false, err
	}
	var after []indexWrite
	defer func() { _ = u.writeIndex(ctx, u.conn, after) }() // failing that, readers skip what is stale

	tentative := slices.ContainsFunc(u.cells, func(c store.Cell) bool { return c.Tentative })
	for _, users := range []bool{!tentative, tentative} {
		for _, p := range u.parts {
			if p.final || p.group.isUser != users {
				continue
			}
			if swapped, err := u.swap(ctx, p, tentative); !swapped {
				return false, err
			}
			after = append(after, p.after...)
		}
	}
	return true, nil
}

// planIndex works out each part's changes to the index. On a Cluster a part's script can
// reach only the user's bucket. What adds to other keys has to be written before the
// script, and is returned. What removes from them has to wait for it.
func (u *update) planIndex() (before []indexWrite) {
	limits := u.index.limits.Load()
	if limits == nil {
		return nil
	}
	for _, p := range u.parts {
		var writes []indexWrite
		for _, i := range p.cells {
			if c := &u.cells[i]; c.Changed && !p.final && isIndexed(&c.Key) {
				var old store.Cell
				_ = old.Load([]byte(u.read[i]), u.now) // try has decoded it once
				writes = u.indexChange(writes, limits, &old, c, u.now)
				limits.used.Store(true)
			}
		}
		if p.with, p.after = nil, nil; !u.conn.cluster {
			p.with = writes
			continue
		}
		for _, w := range writes {
			switch {
			case w.key == u.bucketName(p.group.subject):
				p.with = append(p.with, w)
			case w.kind == removeLock:
				p.after = append(p.after, w)
			default:
				before = append(before, w)
			}
		}
	}
	return before
}

func (u *update) swap(ctx context.Context, p *part, tentative bool) (swapped bool, err error) {
	receipt := strconv.AppendUint(p.group.appendTag([]byte(u.Store.prefix+"r:")), rand.Uint64(), 36)
	keys, args := []string{string(receipt)}, []string{u.timeToLive(2 * u.target.Timeout.Milliseconds()), ""}
	for _, i := range p.cells {
		if c := &u.cells[i]; c.Changed {
			keys = append(keys, u.names[i])
			args = append(args, u.read[i], string(c.AppendContents(nil)), u.timeToLive(c.Expires-u.now))
		}
	}
	if len(keys) == 1 {
		return true, nil
	}
	if err := u.mayWrite(u.conn); err != nil {
		return false, err
	}
	args[1] = strconv.Itoa(len(keys) - 1)
	keys, args = appendWrites(keys, args, p.with)
	err = u.roundTrip(ctx, u.conn, repeatable(func(ctx context.Context) (err error) {
		swapped, err = swapScript.Exec(ctx, u.conn, keys, args).AsBool()
		return err
	}))
	p.final = swapped && !tentative
	return swapped, err
}
