package disk

import (
	"context"
	"os"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	// chunksPerWrite bounds the memory that a rewrite or a backup takes.
	chunksPerWrite = 16

	// maxLogAge is how long a log goes without a rewrite, so that names and
	// addresses that have expired leave a quiet store's file too.
	maxLogAge = 24 * time.Hour
)

func (s *Store) keepRewriting(ctx context.Context) {
	var failing bool
	for pause := time.Second; await(ctx, time.After(pause)); {
		if pause = time.Second; !s.needsRewrite() {
			continue
		}
		began := time.Now()
		err := s.rewrite(ctx)
		if err != nil {
			// Each try may fill the disk for a moment, so tries are kept rare.
			pause += 10 * time.Since(began)
		}
		if err != nil && !failing && !s.down.Load() && ctx.Err() == nil {
			s.report(ctx, store.Warning, "the state file cannot be rewritten ("+err.Error()+"), so it will keep growing; free some space")
		}
		failing = err != nil
	}
}

func (s *Store) needsRewrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gaps > s.filled || s.file.broken != nil || s.file.hasDoubled() || time.Since(s.rewrittenAt) >= maxLogAge
}

// rewrite writes the whole state to a new file, which then replaces the old one.
// Changes go to both meanwhile, so a crash at any point leaves a whole log.
func (s *Store) rewrite(ctx context.Context) error {
	path := s.file.path // only a rewrite changes s.file
	next, err := createFile(path)
	if err != nil {
		return err
	}
	var pending encoder
	s.mu.Lock()
	s.rewriting = &pending
	gaps := s.gaps
	err = s.SaveAll(&pending, func() error {
		var chunks [][]byte
		if len(pending.chunks) >= chunksPerWrite {
			chunks = pending.take()
		}
		s.mu.Unlock()
		defer s.mu.Lock()
		if chunks == nil {
			return ctx.Err()
		}
		return next.append(chunks)
	})
	s.mu.Unlock()
	if err == nil {
		err = next.handle.Sync() // most of the waiting, with no lock held
	}

	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewriting = nil
	if err == nil {
		err = next.append(pending.take())
	}
	if err == nil {
		err = next.replace(s.file)
	}
	if next.path != path {
		_, _ = next.close(), os.Remove(next.path) // err says what went wrong
		return err
	}
	s.file, s.unwritten, s.filled, s.rewrittenAt = next, encoder{}, gaps, time.Now()
	_ = next.open() // now, in case descriptors run out; an append would try again
	return err
}
