// Package store is the seam between the rules and the places where their state
// is kept. A store adds locking, storage and a clock, and knows nothing of
// what a value means. Times are Unix milliseconds.
package store

import (
	"context"
)

// A Backend is one store.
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
	// KeepLive forbids dropping a cell that has not expired.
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
	// A store on several servers may have stored a part of the changes by
	// then. It shows the next run those cells as they were, and ignores what
	// that run does to them, unless the changes were [Cell.Tentative].
	//
	// If there is no room, Update stores nothing and returns a *FullError.
	Update(ctx context.Context, cells []Cell, decide func(now int64)) error

	// Scan calls visit, with no lock held, for each live cell. A cell that
	// exists throughout is visited, in a [Shared] store perhaps twice. The
	// value is valid during the call.
	Scan(ctx context.Context, visit func(now int64, key Key, value []byte)) error
}

// A Key names a cell.
type Key struct {
	User [16]byte // a hash of the user, or zero
	Addr [16]byte // an address, a subnet or a device id, or zero
	Rule uint32

	Quota Quota

	// LeavesFloor asks that the cell, if dropped to make room, leave its expiry
	// behind as a floor. See [Cell.Floor].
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
	QuotaCount
)

// A Cell is a key's stored state during an Update.
type Cell struct {
	Key Key

	// Value is nil if the key is absent or has expired. Decide may point it
	// at other bytes, which the store copies, but must not write into it.
	Value []byte
	// Floor is, for a key that lingers, the latest expiry of a dropped cell
	// that may have been this one. Several keys can share a floor.
	Floor int64

	// Decide sets the rest. A [Shared] store fills in Expires, PinnedUntil and Weight too.
	Changed     bool
	Optional    bool  // if there is no room for this cell, store the others without it
	Tentative   bool  // a later run will recognise this change, and can take it back
	Durable     bool  // Update returns only once this change would outlive the process
	Expires     int64 // a time that is not in the future deletes the cell
	PinnedUntil int64 // before this time the cell may not be dropped to make room
	Weight      int   // lighter cells are dropped first
}

// Reset clears all but the key. It does so in place, where assigning a new Cell
// would build one and copy it.
func (c *Cell) Reset() {
	c.Value, c.Floor, c.Expires, c.PinnedUntil, c.Weight = nil, 0, 0, 0, 0
	c.Changed, c.Optional, c.Tentative, c.Durable = false, false, false, false
}

// MaxWeight is the weight from which on all cells are alike.
const MaxWeight = 63

// A FullError reports that a space has no room and nothing it may drop.
type FullError struct {
	// Wait is the milliseconds until a cell expires or its hold ends.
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
