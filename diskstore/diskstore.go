// Package diskstore keeps the state of guards and limiters across restarts.
//
// Decisions are made in memory, as fast as with [slowdoor.NewMemoryStore], and
// written to a file right behind them: at once, or every 20 ms in a busy store. A
// power failure can lose the last second or two, so [slowdoor.Guard.Forget] waits for
// the disk. Limits with a window of a minute or less are saved only when the store is
// closed. If the disk fills up, decisions go on from memory.
//
// Device tokens survive a restart only if [slowdoor.Config.Secrets] is set.
package diskstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/disk"
)

// Config configures [Open]. Only Dir is required.
type Config struct {
	// Dir holds the file state.db, and is made if it is missing. One process
	// can use it at a time.
	Dir string

	// Now and PruneInterval are as in [slowdoor.MemoryConfig].
	Now           func() time.Time
	PruneInterval time.Duration

	// OnEvent receives [slowdoor.EventStoreFailed] when the file cannot be
	// written, and [slowdoor.EventStoreRecovered] when it has caught up. Open sends
	// it a [slowdoor.EventWarning] if a power failure has cut the last writes short, or
	// if the file has gone from a directory that had one.
	// The default is [slowdoor.LogWarnings].
	OnEvent func(slowdoor.Event)
}

// Open loads the state. Close the store to save the last of it.
//
// A file that is in use, damaged or of a newer format is an error, and is left
// as it was. One of an older format is rewritten in the current one.
func Open(cfg Config) (*slowdoor.Store, error) {
	if cfg.Dir == "" {
		return nil, &slowdoor.ConfigError{Setting: "state_dir", Problem: "is missing", Hint: "name a directory for the state file"}
	}
	if cfg.PruneInterval <= 0 {
		cfg.PruneInterval = time.Minute
	}
	path := filepath.Join(cfg.Dir, "state.db")
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, explain(path, err)
	}
	if cfg.OnEvent == nil {
		cfg.OnEvent = slowdoor.LogWarnings
	}
	report := func(kind, message string) {
		cfg.OnEvent(slowdoor.Event{Kind: slowdoor.EventKind(kind), Time: time.Now(), Message: message})
	}
	s, err := disk.Open(disk.Options{Path: path, Now: cfg.Now, PruneInterval: cfg.PruneInterval, Report: report})
	if err != nil {
		return nil, explain(path, err)
	}
	return store.Attach(new(slowdoor.Store), s), nil
}

func explain(path string, err error) error {
	hint := "set state_dir to a directory that this user can write, on a disk with free space"
	switch {
	case errors.Is(err, disk.ErrInUse):
		hint = "stop the other one, or give each a state_dir of its own; replicas that share their budgets need Valkey or Postgres"
	case errors.Is(err, disk.ErrDamaged):
		hint = "restore it from a backup, or move it away to start with no locks, known addresses or revocations"
	case errors.Is(err, disk.ErrNewer):
		hint = "run the newer version, or move the file away to start afresh"
	}
	return &store.OpenError{Err: fmt.Errorf("cannot open the state file %s: %w", path, err), Hint: hint}
}
