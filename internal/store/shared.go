package store

import (
	"context"
	"errors"
	"fmt"
)

// ErrUnavailable is wrapped by the error of a store that is down.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrUnsaved is wrapped, with [ErrUnavailable], by the error of a [Cell.Durable] update
// that has taken effect, but that a crash would still undo.
var ErrUnsaved = errors.New("the change is not on the disk yet")

// ErrContended reports an update that kept losing to others on the same keys. The
// store itself is fine.
var ErrContended = errors.New("the keys are busy")

// ErrMixed reports charges that no one store can take together.
var ErrMixed = errors.New("limits that are taken together must be on one store")

// Unavailable marks the cause of an outage.
func Unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// A Shared backend is a server that other processes use too, and that can be down.
//
// One that is full reports itself as down, and fails every call that would change
// something, but goes on serving those that only read.
type Shared interface {
	Backend
	// Standby returns the store in this process that decides during an outage. Its
	// clock follows the server's.
	Standby() Backend
	// Now is that clock.
	Now() int64
	// Reached reports whether this process has ever been able to read the store.
	Reached() bool
	// WhileUp sets the function that hands over what was counted alone. The store calls
	// it when an outage ends, every few seconds after that, and before it closes.
	WhileUp(handOver func(context.Context))
	// Announce tells the other processes this one's settings for a guard or a limit,
	// under a name such as "guard login". Those whose settings differ log a warning.
	Announce(name string, terms Terms)
}

// Terms are what all replicas of a guard or a limit have to agree on.
type Terms struct {
	Settings uint32   `json:"settings"`          // a digest
	Secrets  []uint32 `json:"secrets,omitempty"` // a fingerprint of each; the first is the one that signs
}
