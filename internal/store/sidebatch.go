package store

import "context"

// UpdateEach is [Side.Update] for several keys, which must differ, in one round trip to
// read and one to write. Change gets each key's position, and its Records cannot be
// Permanent or EvictLast. On a Cluster, an error may come after some keys have been stored.
func (s *Side) UpdateEach(ctx context.Context, keys [][16]byte, change func(i int, now int64, old []byte) *Record) error {
	cells := make([]Cell, len(keys))
	for i, key := range keys {
		cells[i].Key.User = key
	}
	return s.space.UpdateOrStandBy(ctx, cells, new(false), func(now int64) {
		for i := range cells {
			if record := change(i, now, cells[i].Value); record != nil {
				cells[i] = Cell{Key: cells[i].Key, Value: record.Value, Changed: true, Expires: record.Expires}
			}
		}
	})
}
