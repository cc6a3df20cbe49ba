// Package store is the interface between the rules and the places where their state
// is kept. A store adds locking, storage and a clock, and knows nothing of what a
// value means. Times are Unix milliseconds.
//
// A guard keeps its state in a [Space], as cells: a cell is one key's bytes, with an
// expiry and what eviction needs to know. A limit keeps its state in a [Meter].
//
// A new store implements [Backend], and [Shared] if other processes use it too.
// [Attach] then makes a public store of it, and adds the failover for outages.
package store

import (
	"context"
)

// A Backend is one store. A new one also needs a public package like valkeystore, whose
// tests run the scenarios on it, its URL in config/store.go, and a case in app's openStore.
type Backend interface {
	// Space returns the part of the store with the given name, and sets its
	// bounds. Spaces share no cells.
	Space(name string, bounds Bounds) Space
	// Meter returns the part of the store for the limit with the given name,
	// and sets its bounds. Two meters with one name compare as equal.
	Meter(name string, bounds Bounds) Meter
	// Take records all the charges, whose keys must differ, or none, and
	// returns an outcome for each.
	Take(ctx context.Context, charges []Charge) ([]Outcome, error)

	// Len counts the keys of all spaces and meters, including any that have
	// expired since the last Prune.
	Len(ctx context.Context) (int, error)
	// Prune removes expired cells and returns how many there were.
	Prune(ctx context.Context) (int, error)
	// Health reports on the disk or the server behind the store.
	Health() Health
	// Close stops background work.
	Close() error
}

// Health is the condition of what is behind a store.
type Health struct {
	Down     bool
	Failures uint64 // writes to the disk, or calls to the server, that have failed
}

// A Reporter is told what happens to a store outside any decision.
type Reporter func(kind, message string)

// The kinds of report, which have the names of the public events that they become.
const (
	Failed    = "store_failed" // once, when the store goes down
	Recovered = "store_recovered"
	Warning   = "warning"
)

// Bounds limit a space or a meter.
type Bounds struct {
	// MaxKeys is the most keys that it holds under each quota.
	MaxKeys int
	// KeepLive forbids evicting a key that has not expired.
	KeepLive bool
}

// A Space holds the cells of one guard.
type Space interface {
	// Update fills in the cells, whose keys must be set and differ, calls
	// decide with the store's time, and stores the cells that decide marked
	// as changed, unless another update has changed one of them meanwhile.
	// Decide then runs again, on cells filled in afresh, so it must be a pure
	// function of them and the time.
	//
	// A Cluster stores a user's cells and a subnet's in separate steps, so some
	// changes may be stored before another step meets a conflict. The next run is
	// then shown those cells as they were before, and what it does to them is
	// ignored, so nothing is counted twice. If a change was [Cell.Tentative], the
	// next run is shown the cells as they now are, and can take the change back.
	//
	// If there is no room, Update stores nothing and returns a *FullError.
	Update(ctx context.Context, cells []Cell, decide func(now int64)) error

	// Scan calls visit, with no lock held, for each live cell. A cell that
	// exists throughout is visited, in a [Shared] store perhaps twice. The
	// value is valid during the call.
	Scan(ctx context.Context, visit Visitor) error

	// Index says that the space is a guard's, so that Find and Locks will be called, and
	// gives the guard's rules. It comes before the first update under those rules. Several
	// guards can share a space, and each owner's rules replace only its own earlier ones.
	Index(owner string, rules []Rule)
	// Find is Scan for the cells that match any of the patterns.
	Find(ctx context.Context, patterns []Pattern, visit Visitor) error
	// Locks is Scan for the cells that may be locks.
	Locks(ctx context.Context, q LockQuery, visit Visitor) error
	// Sample is Scan for a fair sample of the cells, and returns how many cells each one
	// stands for. That is 1 if it has visited them all, as it does up to [ExactUpTo].
	Sample(ctx context.Context, visit Visitor) (scale float64, err error)
}

// A Key names a cell.
type Key struct {
	User [16]byte // a hash of the user, or zero
	Addr [16]byte // an address, a subnet or a device id, or zero
	Rule uint32

	Quota Quota

	// LeavesFloor asks the store to remember the cell's expiry if it evicts the
	// cell. See [Cell.Floor].
	LeavesFloor bool
}

// A Quota is a class of keys with room of its own, so that filling one class
// takes nothing from the others.
type Quota uint8

// The quotas.
const (
	Ordinary Quota = iota
	Trusted        // the entries of the trusted lanes
	Accounts       // known addresses and revocations; [Bounds.KeepLive] does not cover them
	Profiles       // accounts' names and lists of devices; nor does it cover these
	QuotaCount
)

// A Cell is a key's stored state during an Update.
type Cell struct {
	Key Key

	// Value is nil if the key is absent or has expired. Decide may point it
	// at other bytes, which the store copies, but must not write into it.
	Value []byte
	// Floor is, for a key with LeavesFloor, the latest expiry among the evicted cells
	// that may have had this key. It comes from a table of fixed size, in which
	// several keys can share a slot, so it may be later than the key's own.
	Floor int64

	// Decide sets the rest. A [Shared] store fills in Expires, PinnedUntil and Weight too.
	Changed     bool
	Optional    bool  // if there is no room for this cell, store the others without it
	Tentative   bool  // if decide runs again, it will recognise this change and can undo it
	Durable     bool  // Update returns only once this change would survive a crash
	Expires     int64 // a time that is not in the future deletes the cell
	PinnedUntil int64 // before this time the cell may not be evicted
	Weight      int   // cells of lower weight are evicted first

	// OnlyReserved says that the cell is no lock although it is pinned, and will not
	// become one without another update. It spares a store a write to its index of locks.
	OnlyReserved bool
}

// Reset clears all but the key. It does so in place, where assigning a new Cell
// would build one and copy it.
func (c *Cell) Reset() {
	c.Value, c.Floor, c.Expires, c.PinnedUntil, c.Weight = nil, 0, 0, 0, 0
	c.Changed, c.Optional, c.Tentative, c.Durable, c.OnlyReserved = false, false, false, false, false
}

// MaxWeight is the highest weight that is stored. Higher ones count as this.
const MaxWeight = 63

// A FullError reports that a space has no room and nothing that it may evict.
type FullError struct {
	// Wait is the milliseconds until a cell may be evicted.
	Wait int64
}

func (*FullError) Error() string { return "the store is full" }

// An OpenError says why a store cannot be used, and what to do about it.
type OpenError struct {
	Err  error
	Hint string
}

func (e *OpenError) Error() string { return e.Err.Error() + " (" + e.Hint + ")" }
func (e *OpenError) Unwrap() error { return e.Err }
