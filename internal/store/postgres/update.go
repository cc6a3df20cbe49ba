package postgres

import (
	"context"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A space has a queue of its own, so that a flood at one guard does not hold up another.
type space struct {
	*Store
	prefix  []byte // of its cells' keys
	updates queue
}

// Space implements [store.Backend]. The store's max_rows is the only bound.
func (s *Store) Space(name string, _ store.Bounds) store.Space {
	sp, _ := s.spaces.LoadOrStore(name, &space{Store: s, prefix: spacePrefix(name)})
	return sp.(*space)
}

// Update implements [store.Space].
func (s *space) Update(ctx context.Context, cells []store.Cell, decide func(now int64)) error {
	keys := make([][]byte, len(cells))
	for i := range cells {
		keys[i] = s.rowKey(&cells[i].Key)
	}
	return s.submit(ctx, &s.updates, &call{keys: keys, decide: func(now int64, rows []*row) (changed bool, err error) {
		for i, r := range rows {
			if err := cells[i].Load(r.value, now); err != nil {
				return false, s.damaged(r, err)
			}
		}
		decide(now)
		for i, r := range rows {
			if c := &cells[i]; c.Changed {
				changed, r.changed, r.value, r.durable = true, true, nil, r.durable || c.Durable
				if c.Expires > now {
					r.value, r.expires, r.heavy, r.pair = c.AppendContents(nil), c.Expires, isHeavy(c), isPair(&c.Key)
				}
			}
		}
		return changed, nil
	}})
}
