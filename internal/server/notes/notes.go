// Package notes keeps side state under keyed hashes of its subjects.
package notes

import (
	"context"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Book is the notes of one kind.
type Book struct {
	ring *keyring.Ring
	side *store.Side
}

// Open returns the book with a name, which holds up to maxKeys notes.
func Open(s *slowdoor.Store, name string, secrets []string, maxKeys int) *Book {
	name = "notes." + name
	return &Book{keyring.New(secrets, name), store.OpenSide(s, store.SideOptions{Name: name, MaxKeys: maxKeys, LocalInOutage: true})}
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
func (b *Book) Update(ctx context.Context, subject string, change func(old []byte) *Note) error {
	return b.side.Update(ctx, b.Hash(subject), func(now int64, old []byte) *store.Record {
		note := change(old)
		if note == nil {
			return nil
		}
		return &store.Record{Value: note.Value, Expires: now + note.Life.Milliseconds(), EvictLast: note.Dear}
	})
}
