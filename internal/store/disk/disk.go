// Package disk is the memory store with a log of its changes in a bbolt file.
// Decisions never wait for the disk: a goroutine appends what has changed, and
// rewrites the log when it has doubled. One bbolt key for each cell would be
// simpler, but writes a page for every change.
package disk

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// saveInterval leaves a second for the write itself, since a crash may lose only two.
const saveInterval = time.Second

// chunksPerWrite bounds the memory and the time of one step of a rewrite.
const chunksPerWrite = 64

// Options are what a store needs. None is optional.
type Options struct {
	Path          string
	Now           func() time.Time
	PruneInterval time.Duration
	Report        store.Reporter
}

// A Store implements [store.Backend].
type Store struct {
	*memory.Store
	report   store.Reporter
	stop     context.CancelFunc
	saver    sync.WaitGroup
	close    func() error
	down     atomic.Bool
	failures atomic.Uint64

	mu        sync.Mutex // guards the rest
	file      *file
	unwritten encoder
	savedAt   time.Time

	// When too many changes pile up, the memory store stops listing them, and the log
	// has a gap until the next rewrite. These count the gaps, and those rewritten since.
	gaps, filled int
}

// Open loads a file, or creates it.
func Open(opts Options) (*Store, error) {
	mem := memory.New(opts.Now, opts.PruneInterval)
	loader := mem.Loader()
	file, err := openFile(opts.Path, func(chunk []byte) error { return decode(chunk, loader) })
	if err != nil {
		return nil, errors.Join(err, mem.Close())
	}
	mem.TrackChanges()

	ctx, stop := context.WithCancel(context.Background())
	s := &Store{Store: mem, report: opts.Report, stop: stop, file: file}
	s.close = sync.OnceValue(s.saveAndClose)
	s.saver.Go(func() { s.keepSaving(ctx) })
	return s, nil
}

func (s *Store) keepSaving(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		err := s.saveChanges()
		if err == nil && (s.gaps > s.filled || s.file.isStale()) {
			err = s.rewrite(ctx)
		}
		s.mu.Unlock()
		if ctx.Err() == nil {
			s.note(err)
		}
	}
}

func (s *Store) note(err error) {
	if err != nil {
		s.failures.Add(1)
	}
	switch wasDown := s.down.Swap(err != nil); {
	case err != nil && !wasDown:
		s.report(store.Failed, "the state file cannot be written ("+err.Error()+"); decisions go on from memory, "+
			"but a restart would forget them; free some space")
	case err == nil && wasDown:
		s.report(store.Recovered, "")
	}
}

// saveChanges writes what an earlier failure left over, and then the changes.
// While writing fails, new changes stay listed in the memory store, where a key is
// listed once however often it changes.
func (s *Store) saveChanges() error {
	if err := s.write(); err != nil {
		return err
	}
	s.savedAt = time.Now()
	if complete := s.SaveChanges(&s.unwritten); !complete {
		s.gaps++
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

// rewrite appends the whole state, and then drops all that came before. Changes
// are saved in between as ever, and a crash at any point leaves a good log.
func (s *Store) rewrite(ctx context.Context) error {
	first, gaps := s.file.next, s.gaps
	err := s.SaveAll(&s.unwritten, func() error {
		s.mu.Unlock() // for a sync that is waiting
		err := ctx.Err()
		s.mu.Lock()
		if err == nil && (len(s.unwritten.chunks) >= chunksPerWrite || time.Since(s.savedAt) >= saveInterval) {
			err = s.saveChanges()
		}
		return err
	})
	if err == nil {
		err = s.write()
	}
	if err == nil {
		err = s.file.dropBefore(first)
	}
	if err == nil {
		s.filled = gaps
	}
	return err
}

var errBehind = errors.New("the state file is still catching up")

// sync returns once everything decided so far is on the disk.
func (s *Store) sync() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.saveChanges(); err != nil {
		return err
	}
	if s.gaps > s.filled {
		return errBehind
	}
	return nil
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
			return store.Unavailable(err)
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
	s.saver.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.saveChanges()
	if err == nil && s.gaps > s.filled {
		err = s.rewrite(context.Background())
	}
	return errors.Join(err, s.file.db.Close(), s.Store.Close())
}
