package store

import (
	"errors"
	"fmt"
)

// ErrUnavailable is wrapped by the error of a store that is down.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrContended reports an update that could not get its turn. The store is fine.
var ErrContended = errors.New("the keys are busy")

// ErrMixed reports charges that no one store can take together.
var ErrMixed = errors.New("limits that are taken together must be on one store")

// Unavailable marks the cause of an outage.
func Unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// A Shared backend is a server that other processes use too, and that can be down.
type Shared interface {
	Backend
	// Standby returns a store in this process that keeps the server's time.
	Standby() Backend
	// Announce tells the other processes what this one means by a name, such as
	// "guard login". Those that mean something else warn.
	Announce(name string, terms Terms)
}

// Terms are what all users of a guard or a limit have to agree on.
type Terms struct {
	Settings uint32   `json:"settings"`          // a digest
	Secrets  []uint32 `json:"secrets,omitempty"` // a mark of each; the first signs
}
