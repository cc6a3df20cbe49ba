// Package notes keeps what one request has to tell a later one, in the guards'
// own store, so that it reaches any replica and outlives a restart.
package notes

import (
	"context"
	"errors"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/engine/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Book is the notes of one kind. Their subjects may be secrets, so only keyed
// hashes of those are stored. When it is full, the oldest note goes.
type Book struct {
	ring           *keyring.Ring
	space, standby store.Space
}

// Open returns the book with a name, which holds up to maxKeys notes.
func Open(s *slowdoor.Store, name string, secrets []string, maxKeys int) *Book {
	name = "notes." + name // no guard's name has a dot
	backend, bounds := (*store.Handle)(s).Backend(), store.Bounds{MaxKeys: maxKeys}
	b := &Book{ring: keyring.New(secrets, name), space: backend.Space(name, bounds)}
	if shared, ok := backend.(store.Shared); ok {
		b.standby = shared.Standby().Space(name, bounds)
		b.space = store.Mirror(b.space, b.standby)
	}
	return b
}

// Hash returns the keyed hash of a subject.
func (b *Book) Hash(subject string) keyring.MAC { return b.ring.Sign(keyring.Note, nil, subject) }

// A Note is what [Book.Update] stores. One with no life removes the old one.
type Note struct {
	Value []byte
	Life  time.Duration
	Dear  bool // a full book drops all others first
}

// Update replaces a subject's note with what change returns, unless that is nil.
// Change gets nil if there is none. It may run more than once, and must not keep
// its argument. During an outage, notes are this process's own.
func (b *Book) Update(ctx context.Context, subject string, change func(old []byte) *Note) error {
	cells := []store.Cell{{Key: store.Key{User: b.Hash(subject)}}}
	decide := func(now int64) {
		note := change(cells[0].Value)
		if note == nil {
			return
		}
		cells[0] = store.Cell{Key: cells[0].Key, Value: note.Value, Changed: true, Expires: now + note.Life.Milliseconds()}
		if note.Dear {
			cells[0].Weight = 1
		}
	}
	err := b.space.Update(ctx, cells, decide)
	if b.standby != nil && errors.Is(err, store.ErrUnavailable) {
		return b.standby.Update(ctx, cells, decide)
	}
	return err
}
