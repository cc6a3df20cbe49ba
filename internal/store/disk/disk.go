// Package disk is the memory store with a log of its changes in a file.
//
// Decisions do not wait for the disk. Behind them one goroutine appends what has
// changed, a second has the system put that on the disk, and a third rewrites the
// log when it has doubled. They are apart so that a slow sync or a long rewrite does
// not hold up the appending, which is all that it takes to survive a crash.
package disk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/time/rate"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

const (
	// A change is appended at once. Only after a run of writeBurst writes do changes
	// wait for one another, for up to writeInterval.
	writeBurst    = 200
	writeInterval = 20 * time.Millisecond

	// syncInterval is the pause after a sync, and after a write that has failed.
	syncInterval = time.Second
)

// A Store implements [store.Backend].
type Store struct {
	*memory.Store
	reports  chan report
	lock     *flock.Flock
	stop     context.CancelFunc
	savers   sync.WaitGroup
	close    func() error
	down     atomic.Bool
	failures atomic.Uint64

	// syncing keeps the file from being replaced during a sync. It is taken before mu.
	syncing sync.Mutex

	mu          sync.Mutex // guards the rest
	file        *file
	unwritten   encoder
	rewriting   *encoder // during a rewrite, what the new file has yet to get
	rewrittenAt time.Time

	// When too many changes pile up, the memory store stops listing them, and the log
	// has a gap until the next rewrite. These count the gaps, and those rewritten since.
	gaps, filled int
}

type report struct{ kind, message string }

func (s *Store) startSaving(changed <-chan struct{}, send store.Reporter) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.close = stop, sync.OnceValue(s.saveAndClose)
	s.reports = make(chan report)
	written := make(chan struct{}, 1)
	if s.file.synced < s.file.end.offset {
		written <- struct{}{} // by a process that then crashed
	}
	s.savers.Go(func() { s.keepWriting(ctx, changed, written) })
	s.savers.Go(func() { s.keepSyncing(ctx, written) })
	s.savers.Go(func() { s.keepRewriting(ctx) })
	// Close does not wait for this one, so that whoever gets a report may call it.
	go func() {
		for r := range s.reports {
			send(r.kind, r.message)
		}
	}()
}

func (s *Store) report(ctx context.Context, kind, message string) {
	select {
	case s.reports <- report{kind, message}:
	case <-ctx.Done():
	}
}

// await returns true once a channel has a value, and false once ctx has ended.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-ctx.Done():
		return false
	case <-c:
		return true
	}
}

func (s *Store) keepWriting(ctx context.Context, changed <-chan struct{}, written chan<- struct{}) {
	pace := rate.NewLimiter(rate.Every(writeInterval), writeBurst)
	for await(ctx, changed) && pace.Wait(ctx) == nil {
		if !s.down.Load() {
			s.mu.Lock()
			_ = s.writeChanges() // the sync tries again, and reports a failure
			s.mu.Unlock()
		}
		select {
		case written <- struct{}{}:
		default:
		}
	}
}

func (s *Store) keepSyncing(ctx context.Context, written <-chan struct{}) {
	for s.down.Load() || await(ctx, written) {
		s.note(ctx, s.sync())
		if !await(ctx, time.After(syncInterval)) {
			return
		}
	}
}

func (s *Store) note(ctx context.Context, err error) {
	if err != nil {
		s.failures.Add(1)
	}
	switch wasDown := s.down.Swap(err != nil); {
	case err != nil && !wasDown:
		s.report(ctx, store.Failed, "the state file cannot be written ("+err.Error()+"); decisions go on from memory, "+
			"but a restart would forget them; free some space")
	case err == nil && wasDown:
		s.report(ctx, store.Recovered, "")
	}
}

// writeChanges writes what an earlier failure left over, and then the changes.
// While writing fails, new changes stay listed in the memory store, where a key is
// listed once however often it changes.
func (s *Store) writeChanges() error {
	if err := s.write(); err != nil {
		return err
	}
	if complete := s.SaveChanges(&s.unwritten); !complete {
		s.gaps++
	}
	if s.rewriting != nil {
		s.rewriting.add(&s.unwritten)
	}
	return s.write()
}

func (s *Store) write() error {
	if len(s.unwritten.chunks) == 0 {
		return nil
	}
	if err := s.file.append(s.unwritten.chunks); err != nil {
		return err
	}
	s.unwritten.chunks = nil
	return nil
}

var errBehind = errors.New("the state file is still catching up")

// sync returns once everything decided so far is on the disk.
func (s *Store) sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.file
	if f.broken != nil {
		return f.broken
	}
	if err := s.writeChanges(); err != nil {
		return err
	}
	if s.gaps > s.filled {
		return errBehind
	}
	upTo := f.end.offset
	if f.synced == upTo {
		return nil
	}
	if err := f.open(); err != nil {
		return err
	}

	s.mu.Unlock() // appending goes on meanwhile
	err := f.handle.Sync()
	s.mu.Lock()
	if f.broken = err; err != nil {
		return err
	}
	return f.writeHeader(upTo, f.end)
}

// Space implements [store.Backend].
func (s *Store) Space(name string, bounds store.Bounds) store.Space {
	return space{s.Store.Space(name, bounds), s}
}

type space struct {
	store.Space
	disk *Store
}

func (s space) Update(ctx context.Context, cells []store.Cell, decide func(now int64)) error {
	if err := s.Space.Update(ctx, cells, decide); err != nil {
		return err
	}
	for i := range cells {
		if !cells[i].Durable {
			continue
		}
		if err := s.disk.sync(); err != nil {
			return store.Unavailable(fmt.Errorf("%w: %w", store.ErrUnsaved, err))
		}
		break
	}
	return nil
}

// Health implements [store.Backend].
func (s *Store) Health() store.Health {
	return store.Health{Down: s.down.Load(), Failures: s.failures.Load()}
}

// Close saves the last changes, and closes the file.
func (s *Store) Close() error { return s.close() }

func (s *Store) saveAndClose() error {
	s.stop()
	s.savers.Wait()
	close(s.reports)
	s.mu.Lock()
	_ = s.writeChanges() // the sync tries again
	s.SaveBrief(&s.unwritten)
	s.mu.Unlock()
	err := s.sync()
	if err != nil && s.rewrite(context.Background()) == nil {
		err = s.sync()
	}
	return errors.Join(err, s.release())
}

// release lets go of all that Open has taken.
func (s *Store) release() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file.broken = os.ErrClosed // a late Forget must not open the file again
	return errors.Join(s.file.close(), s.lock.Close(), s.Store.Close())
}
