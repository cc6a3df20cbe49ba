package valkey

import (
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

// Find implements [store.Space].
func (s *space) Find(ctx context.Context, patterns []store.Pattern, visit store.Visitor) error {
	conn, err := s.up()
	if err != nil {
		return err
	}
	// A pattern's own key is read too, since a key whose open half is empty is no pair.
	var (
		keys   []store.Key
		halves [][16]byte
	)
	for _, p := range patterns {
		switch {
		case p.AnyUser && !hasBucket(p.Key.Addr):
			return s.Scan(ctx, visit)
		case p.AnyUser:
			p.Key.User, halves = [16]byte{}, appendOnce(halves, p.Key.Addr)
		case p.AnyAddr:
			p.Key.Addr, halves = [16]byte{}, appendOnce(halves, p.Key.User)
		}
		keys = append(keys, p.Key)
	}
	if len(halves) > 0 {
		if complete, err := s.awaitIndex(ctx, conn, nil); err != nil {
			return err
		} else if !complete {
			return s.Scan(ctx, visit)
		}
	}
	for _, half := range halves {
		err := s.readPairs(ctx, conn, half, func(pairs []store.Key) error {
			return s.visitKeys(ctx, conn, keysOfPairs(patterns, half, pairs), visit)
		})
		if err != nil {
			return err
		}
	}
	return s.visitKeys(ctx, conn, keys, visit)
}

func appendOnce(halves [][16]byte, half [16]byte) [][16]byte {
	if slices.Contains(halves, half) {
		return halves
	}
	return append(halves, half)
}

// keysOfPairs returns the keys that the patterns for one user or address have at some pairs.
func keysOfPairs(patterns []store.Pattern, half [16]byte, pairs []store.Key) (keys []store.Key) {
	for _, p := range patterns {
		for _, pair := range pairs {
			if p.AnyUser && p.Key.Addr == half && pair.Addr == half || p.AnyAddr && p.Key.User == half && pair.User == half {
				key := p.Key
				key.User, key.Addr = pair.User, pair.Addr
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// Locks implements [store.Space]. It goes in order.
func (s *space) Locks(ctx context.Context, q store.LockQuery, visit store.Visitor) error {
	conn, err := s.up()
	if err != nil {
		return err
	}
	if complete, err := s.awaitIndex(ctx, conn, q.Rules); err != nil {
		return err
	} else if !complete {
		return s.Scan(ctx, visit)
	}
	for _, r := range q.Rules {
		if r.Key.Rule < q.After.Rule || q.IsPast(&r.Key) {
			continue
		}
		err := s.readTree(ctx, conn, r.Key, q.After, func(keys []store.Key) (more bool, err error) {
			err = s.visitKeys(ctx, conn, keys, visit)
			return !q.IsPast(&keys[len(keys)-1]), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// visitKeys visits those of some cells that exist.
func (s *space) visitKeys(ctx context.Context, conn *connection, keys []store.Key, visit store.Visitor) error {
	for keys := range slices.Chunk(keys, pageSize) {
		p := page{names: make([]string, len(keys))}
		for i := range keys {
			p.names[i] = cellName(s.prefix, &keys[i])
		}
		if err := s.read(ctx, conn, &p); err != nil {
			return err
		}
		s.visitPage(&p, visit)
	}
	return nil
}
