package valkey

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

// pageSize is about how many keys a server looks at for one command. A decision
// can find a page being listed and one being read ahead of it.
const pageSize = 500

// A page is some keys of one primary.
type page struct {
	names  []string
	values []string // empty for a key that has gone
	now    int64
}

// walk lists the keys that match a pattern, on all primaries at once. Listing,
// reading and visiting overlap, which keeps the servers at work.
// Only visit runs in the caller's goroutine. While a Cluster's slots are being
// moved, and for a few seconds after, it can miss keys or list them twice.
func (s *Store) walk(ctx context.Context, pattern string, read func(context.Context, *connection, *page) error, visit func(*page)) error {
	conn, err := s.up()
	if err != nil {
		return err
	}
	var routingKeys []string
	err = s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
		routingKeys, err = conn.routingKeys(ctx, s.prefix)
		return err
	}))
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	listed, ready := make(chan *page, len(routingKeys)), make(chan *page, len(routingKeys))
	go produce(listed, len(routingKeys), stop, func(i int) error { return s.list(ctx, conn, routingKeys[i], pattern, listed) })
	go produce(ready, len(routingKeys), stop, func(int) error {
		for p := range listed {
			if err := read(ctx, conn, p); err != nil {
				return err
			}
			if err := send(ctx, ready, p); err != nil {
				return err
			}
		}
		return nil
	})
	for p := range ready {
		visit(p)
	}
	return context.Cause(ctx)
}

// produce runs n workers, reports their errors, and then closes their channel.
func produce(pages chan<- *page, n int, fail func(error), work func(i int) error) {
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() {
			if err := work(i); err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	close(pages)
}

func send(ctx context.Context, pages chan<- *page, p *page) error {
	select {
	case pages <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// list sends the names on the primary that has routingKey. Only the cursor says when they
// end: any reply may be empty.
func (s *Store) list(ctx context.Context, conn *connection, routingKey, pattern string, pages chan<- *page) error {
	for cursor := uint64(0); ; {
		var reply valkey.ScanEntry
		err := s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) (err error) {
			reply, err = conn.Do(ctx, conn.B().Scan().Cursor(cursor).Match(pattern).Count(pageSize).Build().SetSlot(routingKey)).AsScanEntry()
			return err
		}))
		if err == nil && len(reply.Elements) > 0 {
			err = send(ctx, pages, &page{names: reply.Elements})
		}
		if cursor = reply.Cursor; cursor == 0 || err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
}

// Len implements [store.Backend].
func (s *Store) Len(ctx context.Context) (n int, err error) {
	namesOnly := func(context.Context, *connection, *page) error { return nil }
	err = s.walk(ctx, s.prefix+"[gl]:*", namesOnly, func(p *page) { n += len(p.names) })
	return n, err
}

// Scan implements [store.Space]. It skips what it cannot read.
func (s *space) Scan(ctx context.Context, visit store.Visitor) error {
	return s.walk(ctx, s.prefix+tagPattern+"*", s.read, func(p *page) { s.visitPage(p, visit) })
}

func (s *space) visitPage(p *page, visit store.Visitor) {
	s.eachCell(p, func(c *store.Cell) { visit(p.now, c.Key, c.Value) })
}

// eachCell decodes a page's live cells, each of which is valid during its call.
func (s *space) eachCell(p *page, visit func(*store.Cell)) {
	var (
		value []byte
		c     store.Cell
	)
	for i, name := range p.names {
		value = append(value[:0], p.values[i]...)
		key, ok := parseCellName(s.prefix, name)
		if c = (store.Cell{Key: key}); ok && c.Load(value, p.now) == nil && c.Value != nil {
			visit(&c)
		}
	}
}

// read fills in a page's values and time.
func (s *space) read(ctx context.Context, conn *connection, p *page) error {
	batches := [][]string{p.names}
	if conn.cluster {
		batches = s.byTag(p.names)
	}
	fetch := repeatable(func(ctx context.Context) (err error) {
		p.values, p.now, err = conn.get(ctx, batches)
		return err
	})
	err := s.roundTrip(ctx, conn, fetch)
	if errors.Is(err, errMoving) {
		// A slot that is being moved refuses several keys at once, but never one.
		batches = slices.Collect(slices.Chunk(p.names, 1))
		err = s.roundTrip(ctx, conn, fetch)
	}
	if err == nil {
		p.now = s.observe(p.now)
	}
	return err
}

// byTag sorts names, and cuts them into batches that share a hash tag.
func (s *space) byTag(names []string) (batches [][]string) {
	slices.Sort(names)
	start, tagEnd := 0, len(s.prefix)+tagLength
	for i, name := range names {
		if name[:tagEnd] != names[start][:tagEnd] {
			batches, start = append(batches, names[start:i]), i
		}
	}
	return append(batches, names[start:])
}
