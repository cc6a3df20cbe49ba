package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

// pageSize is how many rows one statement of a walk reads.
const pageSize = 1000

// A walk selects the rows whose keys have a prefix, in their order.
type walk struct {
	prefix []byte
	after  []byte // if set, only the keys that come after this one

	onlyHeavy bool
	address   []byte // if set, only the pairs with this address

	wants  func(c *store.Cell, now int64) bool // if set, only these cells are visited
	isPast func(*store.Key) bool               // if set, the walk ends at such a key
}

// end returns a key that comes after all those with a prefix, and before any other.
func end(prefix []byte) []byte {
	return slices.Concat(prefix, bytes.Repeat([]byte{0xff}, cellKeyLength))
}

func (s *space) walk(ctx context.Context, w walk, visit store.Visitor) error {
	after, where := slices.MaxFunc([][]byte{w.prefix, w.after}, bytes.Compare), "key > $1 and key < $2"
	var more []any
	if w.onlyHeavy {
		where += " and heavy"
	}
	if w.address != nil {
		where, more = where+" and pair and "+addressInKey+" = $4", []any{w.address}
	}
	for {
		rows, now, err := s.readRows(ctx, "where "+where+" order by key limit $3", append([]any{after, end(w.prefix), int32(pageSize)}, more...)...)
		if err != nil {
			return err
		}
		visitRows(rows, now, w.wants, visit)
		if len(rows) < pageSize {
			return nil
		}
		after = rows[len(rows)-1].key
		if last, ok := parseCellKey(after); ok && w.isPast != nil && w.isPast(&last) {
			return nil
		}
	}
}

// readRows returns the rows that the rest of a query selects, and the store's time.
func (s *space) readRows(ctx context.Context, rest string, args ...any) (rows []row, now int64, err error) {
	var found row
	err = s.slowCall(ctx,
		// Just after a flood the statistics are stale, and the planner might sort a whole range for each page.
		setLocal("enable_sort", "off"),
		readClock(&now).then(func() { rows = nil }), // the call starts over if its connection breaks
		sql("select key, value from "+s.tables.state+" "+rest, args...).into(&found.key, &found.value).then(func() { rows = append(rows, found) }))
	if err != nil {
		return nil, 0, err
	}
	return rows, s.Observe(now), nil
}

// visitRows skips what it cannot read.
func visitRows(rows []row, now int64, wants func(*store.Cell, int64) bool, visit store.Visitor) {
	for i := range rows {
		key, ok := parseCellKey(rows[i].key)
		if c := (store.Cell{Key: key}); ok && c.Load(rows[i].value, now) == nil && c.Value != nil && (wants == nil || wants(&c, now)) {
			visit(now, key, c.Value)
		}
	}
}

// Scan implements [store.Space].
func (s *space) Scan(ctx context.Context, visit store.Visitor) error {
	return s.walk(ctx, walk{prefix: s.prefix}, visit)
}

// Index implements [store.Space]. The table's indexes do not depend on the rules.
func (*space) Index(string, []store.Rule) {}

// Find implements [store.Space].
func (s *space) Find(ctx context.Context, patterns []store.Pattern, visit store.Visitor) error {
	var keys [][]byte
	for _, p := range patterns {
		var w walk
		switch key := s.rowKey(&p.Key); {
		case p.AnyAddr:
			w.prefix = key[:addressAt]
		case p.AnyUser && p.Key.Addr == [16]byte{}:
			w.prefix = key[:userAt]
		case p.AnyUser:
			w.prefix, w.address = key[:userAt], key[addressAt:flagsAt]
			p.Key.User = [16]byte{} // a key with no user is no pair, and is read by itself
			keys = append(keys, s.rowKey(&p.Key))
		default:
			keys = append(keys, key)
			continue
		}
		if err := s.walk(ctx, w, visit); err != nil {
			return err
		}
	}
	rows, now, err := s.readRows(ctx, "where key = any($1)", keys)
	visitRows(rows, now, nil, visit)
	return err
}

// Locks implements [store.Space]. It goes in order.
func (s *space) Locks(ctx context.Context, q store.LockQuery, visit store.Visitor) error {
	for _, r := range q.Rules {
		if r.Key.Rule < q.After.Rule || q.IsPast(&r.Key) {
			continue
		}
		err := s.walk(ctx, walk{
			prefix: s.rowKey(&r.Key)[:userAt], after: s.rowKey(&q.After), onlyHeavy: r.Limit >= heavyWeight, isPast: q.IsPast,
			wants: func(c *store.Cell, now int64) bool { return c.MayLockUntil(r.Limit) > now },
		}, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

// sampledCells is about how many cells a sample of a large space has.
const sampledCells = 10_000

// Sample implements [store.Space].
func (s *space) Sample(ctx context.Context, visit store.Visitor) (scale float64, err error) {
	const inSpace = "where key > $1 and key < $2"
	var cells int64
	if err := s.slowCall(ctx, sql("select count(*) from "+s.tables.state+" "+inSpace, s.prefix, end(s.prefix)).into(&cells)); err != nil {
		return 0, err
	}
	if cells <= store.ExactUpTo {
		return 1, s.Scan(ctx, visit)
	}
	rows, now, err := s.readRows(ctx, "tablesample bernoulli ($3) "+inSpace, s.prefix, end(s.prefix), 100*float32(sampledCells)/float32(cells))
	visitRows(rows, now, nil, visit)
	return float64(cells) / float64(max(1, len(rows))), err
}

// Len implements [store.Backend].
func (s *Store) Len(ctx context.Context) (n int, err error) {
	err = s.slowCall(ctx, sql("select count(*) from "+s.tables.state).into(&n))
	return n, err
}
