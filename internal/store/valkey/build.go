package valkey

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strconv"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A build walks a space and adds its cells to the index. Updates keep the index themselves
// meanwhile, so at its end the index is complete. Two builds at once do no harm.
type build struct{ done chan struct{} }

// awaitIndex reports whether the index has every pair, and every lock of some rules. It
// waits for a build if one would help. Otherwise the caller has to walk.
func (s *space) awaitIndex(ctx context.Context, conn *connection, rules []store.Rule) (complete bool, err error) {
	if s.index.limits.Load() == nil {
		return false, nil
	}
	// A build that is under way may have begun before a limit was lowered.
	const mostBuilds = 2
	for builds := 0; ; builds++ {
		v, err := s.syncMarker(ctx, conn)
		switch {
		case err != nil:
			return false, ctx.Err() // a full server can still be walked, and one that is down fails the walk
		case v.covers(rules):
			return true, nil
		case v.isBypassed || builds == mostBuilds || s.Health().Down:
			return false, nil
		}
		select {
		case <-s.startBuild(conn).done:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// keepIndexes starts the builds that are needed and that no other replica is at. It
// returns a warning if there is no room for one.
func (s *Store) keepIndexes() (warnings []string) {
	conn := s.conn.Load()
	if s.keepWitness(conn.Writable, conn) != nil {
		return nil
	}
	for _, value := range s.spaces.Range {
		sp := value.(*space)
		if sp.index.limits.Load() == nil {
			continue
		}
		v, err := sp.syncMarker(conn.Writable, conn)
		if err != nil || v.Complete || v.isBypassed || v.builderLives && v.Builder != s.ReplicaID() {
			continue
		}
		sp.index.mu.Lock()
		if sp.index.lacksRoom {
			warnings = []string{"Valkey is too full to index its keys, so listing and releasing read all of them; raise its maxmemory"}
		}
		sp.index.mu.Unlock()
		sp.startBuild(conn)
	}
	return warnings
}

// startBuild returns this process's build of the space, which is a new one if it has none.
func (s *space) startBuild(conn *connection) *build {
	ix := s.index
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.building == nil {
		b := &build{done: make(chan struct{})}
		ix.building = b
		go func() {
			defer close(b.done)
			err := s.build(conn.Writable, conn) // if it fails, the marker stays incomplete
			ix.mu.Lock()
			defer ix.mu.Unlock()
			ix.building, ix.lacksRoom = nil, errors.Is(err, errNoRoom)
		}()
	}
	return ix.building
}

func (s *space) build(ctx context.Context, conn *connection) error {
	if err := s.checkRoom(ctx, conn); err != nil {
		return err
	}
	if err := s.keepWitness(ctx, conn); err != nil {
		return err
	}
	own := s.index.limits.Load()
	begun, err := s.editMarker(ctx, conn, func(v *indexView) bool {
		isNeeded := v.Build == ""
		for rule, limit := range own.lowest {
			isNeeded = isNeeded || v.Limits[rule] > limit
		}
		if !isNeeded || v.isBypassed || v.witness == "" {
			return false // it joins the build that the marker has, if that is not complete
		}
		v.Builder, v.Build, v.Witness, v.Complete = s.ReplicaID(), rand.Text(), v.witness, false
		maps.Copy(v.Limits, own.lowest)
		return true
	})
	if err != nil || begun.Build == "" || begun.Complete || begun.isBypassed {
		return err
	}
	if err := s.indexAll(ctx, conn, &limits{lowest: begun.Limits}); err != nil {
		return err
	}
	_, err = s.editMarker(ctx, conn, func(v *indexView) bool {
		if v.Build != begun.Build || v.Complete {
			return false
		}
		v.Complete = true
		return true
	})
	return err
}

// pagesPerCheck is how often a build looks at the server's memory. So many pages add a
// megabyte or so.
const pagesPerCheck = 16

func (s *space) indexAll(ctx context.Context, conn *connection, limits *limits) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	pages := 0
	return s.walk(ctx, s.prefix+tagPattern+"*", s.read, func(p *page) {
		var writes []indexWrite
		s.eachCell(p, func(c *store.Cell) {
			if isIndexed(&c.Key) && isPair(&c.Key) {
				writes = append(writes, s.appendPairWrites(nil, &c.Key, c.Expires, p.now)...)
			}
			if until := c.MayLockUntil(limits.of(c.Key.Rule)); isIndexed(&c.Key) && until > p.now {
				writes = append(writes, s.lockWrite(addLock, &c.Key, until, p.now))
			}
		})
		err := context.Cause(ctx)
		// One script at a time, so that a decision never waits for more.
		for ; err == nil && len(writes) > 0; writes = writes[min(writesPerScript, len(writes)):] {
			err = s.writeIndex(ctx, conn, writes[:min(writesPerScript, len(writes))])
		}
		if pages++; err == nil && pages%pagesPerCheck == 0 {
			err = s.checkRoom(ctx, conn)
		}
		if err != nil {
			stop(err)
		}
	})
}

var errNoRoom = errors.New("the server is nearly full")

// checkRoom keeps a build from filling a server, which would be an outage.
func (s *Store) checkRoom(ctx context.Context, conn *connection) error {
	primaries, err := s.info(ctx, conn, "memory")
	for _, info := range primaries {
		used, _ := strconv.ParseInt(info["used_memory"], 10, 64)
		if most, _ := strconv.ParseInt(info["maxmemory"], 10, 64); most > 0 && used > most/10*9 {
			return errNoRoom
		}
	}
	return err
}
