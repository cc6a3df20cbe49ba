package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// lockWait lets a process that has just been killed finish dying.
const lockWait = 500 * time.Millisecond

// Options are what a store needs. None is optional.
type Options struct {
	Path          string
	Now           func() time.Time
	PruneInterval time.Duration
	Report        store.Reporter
}

// LockPath names the file that a store locks. It cannot lock the state file itself,
// since each rewrite replaces that.
func LockPath(stateFile string) string { return stateFile + ".lock" }

// Open loads a file, or creates it.
func Open(opts Options) (*Store, error) {
	lock := flock.New(LockPath(opts.Path))
	hasLostItsFile := exists(lock.Path()) && !exists(opts.Path)
	if err := acquire(lock.TryLockContext); err != nil {
		return nil, err
	}
	s := &Store{
		Store: memory.New(opts.Now, opts.PruneInterval), lock: lock,
		file: &file{path: opts.Path}, rewrittenAt: time.Now(),
	}
	isCurrent, err := s.load(opts.Report)
	changed := s.TrackChanges()
	if err == nil && isCurrent {
		_ = os.Remove(opts.Path + ".new") // a crash may have cut a rewrite short
		err = s.file.open()
	} else if err == nil {
		err = s.rewrite(context.Background())
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	if hasLostItsFile {
		opts.Report(store.Warning, "the state file "+opts.Path+" was missing from a directory that has been used before, "+
			"so there are no locks, known addresses or revocations; unless you removed it, restore it from a backup")
	}
	s.startSaving(changed, opts.Report)
	return s, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func acquire(try func(context.Context, time.Duration) (bool, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	_, err := try(ctx, lockWait/10)
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrInUse
	}
	return err
}

// load reads the state file, and reports whether there is one in the current format.
func (s *Store) load(report store.Reporter) (isCurrent bool, err error) {
	handle, size, err := openToRead(s.file.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer handle.Close()
	loader := s.Loader()
	read := func(chunk []byte) error { return decode(chunk, loader) }

	if isVersion1(handle) {
		// A server that writes format 1 locks the state file itself.
		lock := flock.New(s.file.path)
		defer lock.Close()
		if err := acquire(lock.TryRLockContext); err != nil {
			return false, err
		}
		info, err := handle.Stat() // it may have written more before it let go
		if err != nil {
			return false, err
		}
		return false, readVersion1(handle, info.Size(), read)
	}

	h, end, err := readLog(handle, size, read)
	if err != nil {
		return false, err
	}
	if lost := h.written - end.offset; lost > 0 {
		report(store.Warning, fmt.Sprintf("the last %d bytes of the state file %s are damaged or missing, as after a power failure; "+
			"the changes of the last second or two before it are lost, but no revocation or block", lost, s.file.path))
	}
	s.file.end, s.file.synced, s.file.live = end, h.synced, h.live
	return true, nil
}

func openToRead(path string) (handle *os.File, size int64, err error) {
	if handle, err = os.Open(path); err != nil {
		return nil, 0, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, handle.Close())
	}
	return handle, info.Size(), nil
}
