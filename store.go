package slowdoor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// A Store keeps the state of any number of guards and limiters. Those with
// different names share nothing in it, and two guards or two limiters with the
// same name share everything, unless the guards differ in [Config.Users].
//
// [NewMemoryStore] and the packages diskstore, valkeystore and pgstore make them.
type Store struct{ handle } //nolint:unused // store.Of reaches it through its method

// The alias keeps the embedded field unexported.
type handle = store.Handle //nolint:unused // Store embeds it

// MemoryConfig configures [NewMemoryStore]. The zero value is the default.
type MemoryConfig struct {
	// Now is the clock by which guards and limiters here count. The default is
	// the system's, read more cheaply than time.Now does. A time before 1970, such
	// as the zero time, causes a panic. [Config.MaxWait] is in real time regardless.
	// A test can set this, or leave it and run under testing/synctest.
	Now func() time.Time

	// PruneInterval is how often expired entries are removed. The default is
	// one minute.
	PruneInterval time.Duration
}

// NewMemoryStore returns a store in this process's memory. Close it to stop
// its pruning.
func NewMemoryStore(cfg MemoryConfig) *Store {
	if cfg.PruneInterval <= 0 {
		cfg.PruneInterval = time.Minute
	}
	return store.Attach(new(Store), memory.New(cfg.Now, cfg.PruneInterval))
}

// Len returns the number of stored keys, including any that have expired since
// the last pruning. On Valkey and Postgres it has to walk them all.
func (s *Store) Len(ctx context.Context) (int, error) { return store.Of(s).Len(ctx) }

// Prune removes expired keys now, and returns how many there were. Valkey
// removes its own.
func (s *Store) Prune(ctx context.Context) (int, error) { return store.Of(s).Prune(ctx) }

// Health is the condition of the disk or the server behind a store.
type Health struct {
	Down bool

	// Failures counts the writes that the disk has refused, or the calls that
	// the server has not served, since the store was opened.
	Failures uint64
}

// Health reports the store's condition. It does not wait for anything.
func (s *Store) Health() Health { return Health(store.Of(s).Health()) }

// Close stops the store's background work, and saves what is still unsaved.
func (s *Store) Close() error { return store.Of(s).Close() }

// An Outage says how to decide while a shared store, Valkey or Postgres, is down or full. Whatever it
// says, Trust, Forget, releases and resets then return [ErrUnavailable], and a full
// store's locks, known addresses and revocations still hold.
type Outage string

// The choices.
const (
	// OutageLocal decides in this process's memory, starting from what the
	// process last saw in the store. Each replica has what was left of each
	// budget to itself meanwhile, and adds what it has counted to the store afterwards.
	OutageLocal Outage = "local"

	// OutageRefuse refuses with [ReasonUnavailable].
	OutageRefuse Outage = "refuse"

	// OutageAllow admits everything, and counts nothing.
	OutageAllow Outage = "allow"
)

// outageWait is what a client is told under OutageRefuse.
const outageWait = store.OutageWait

func (o Outage) validate() *ConfigError {
	if slices.Contains([]Outage{"", OutageLocal, OutageRefuse, OutageAllow}, o) {
		return nil
	}
	return &ConfigError{"on_outage", fmt.Sprintf("%q is not a choice", o), "use local, refuse or allow"}
}
