package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A record is a version byte, the marks of its latest writers, and then its content.
const formatVersion = 1

// content is what one kind of record holds. Its zero value is empty, and a change has the same
// type, so a change is made by adding it.
type content[T any] interface {
	*T
	// Add keeps the sum within the record's bounds. The sum shares no memory with other
	// that a later Add could change.
	Add(other *T)
	Append([]byte) []byte
	Decode(*wire.Reader)
}

// A mark says which of a process's batches it has last added to a record. If the store's reply
// is lost, the process tries that batch again, and the mark keeps it from counting twice.
type mark struct{ writer, batch uint64 }

// maxMarks is how many other processes can write a record before one has to have tried again.
const maxMarks = 32

// batchSize is how many records one call to the store reads or writes.
const batchSize = 64

// A ledger has the changes to one kind of record that the store does not have yet. Reading
// adds them to what is stored, so a replica's answers are never behind its own decisions.
type ledger[T any, P content[T]] struct {
	db    *database
	limit int      // on waiting changes
	tidy  func(*T) // if set, it is called on each sum that is about to be stored

	mu      sync.Mutex // held for one batch at a time
	pending map[key]*change[T]
	// sent is a batch that the store may or may not have taken. Nothing more is added to it.
	sent  []*change[T]
	batch uint64
}

type change[T any] struct {
	key     key
	expires int64
	value   T
}

func (l *ledger[T, P]) open(db *database, limit int) {
	l.db, l.limit, l.pending = db, limit, map[key]*change[T]{}
}

func (l *ledger[T, P]) waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending) + len(l.sent)
}

func (l *ledger[T, P]) discard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = nil
	clear(l.pending)
}

func (l *ledger[T, P]) add(k key, expires int64, value *T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.pending[k]
	if c == nil {
		if len(l.pending) >= l.limit {
			l.db.lost.Add(1)
			return
		}
		c = &change[T]{key: k}
		l.pending[k] = c
	}
	c.expires = expires
	P(&c.value).Add(value)
}

// write stores the changes that are waiting now, and stops at the first error.
func (l *ledger[T, P]) write(ctx context.Context) error {
	for _, keys := range l.plan() {
		if err := l.writeBatch(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

// plan drops the changes that have expired in an outage, and divides the others into batches.
func (l *ledger[T, P]) plan() [][]key {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []key
	now := l.db.now()
	for k, c := range l.pending {
		if c.expires <= now {
			delete(l.pending, k)
		} else {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 && l.sent != nil {
		return [][]key{nil}
	}
	return slices.Collect(slices.Chunk(keys, batchSize))
}

func (l *ledger[T, P]) writeBatch(ctx context.Context, keys []key) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.send(ctx); err != nil { // what an earlier write has left in doubt
		return err
	}
	l.batch = l.db.batches.Add(1)
	for _, k := range keys {
		if c := l.pending[k]; c != nil {
			l.sent = append(l.sent, c)
			delete(l.pending, k)
		}
	}
	return l.send(ctx)
}

func (l *ledger[T, P]) send(ctx context.Context) error {
	if l.sent == nil {
		return nil
	}
	keys := make([]key, len(l.sent))
	for i, c := range l.sent {
		keys[i] = c.key
	}
	unusable, err := l.db.update(ctx, keys, func(i int, old []byte) *store.Record { return l.apply(l.sent[i], old) })
	if err == nil {
		l.sent = nil
		l.db.lost.Add(int64(unusable))
	}
	return err
}

// apply returns a record with a change added, or nil if it is to stay as it is. It starts a
// damaged record afresh, but leaves one of a newer version to the replicas that can read it.
func (l *ledger[T, P]) apply(c *change[T], old []byte) *store.Record {
	value, marks, err := decode[T, P](old)
	if errors.Is(err, errNewer) || l.isSentIn(marks) {
		return nil
	}
	if P(&value).Add(&c.value); l.tidy != nil {
		l.tidy(&value)
	}
	if bytes.Equal(encode[T, P](&value, marks), old) {
		return nil
	}
	marks = slices.DeleteFunc(marks, func(m mark) bool { return m.writer == l.db.writer })
	marks = append(marks[max(0, len(marks)+1-maxMarks):], mark{l.db.writer, l.batch})
	return &store.Record{Value: encode[T, P](&value, marks), Expires: c.expires}
}

func (l *ledger[T, P]) isSentIn(marks []mark) bool {
	return slices.Contains(marks, mark{l.db.writer, l.batch})
}

// A reading is one question's way through the records.
type reading struct {
	ctx        context.Context
	err        error // the store's first; after it, only this process's own changes are seen
	unreadable int   // records that are damaged or of a newer version
}

// read calls visit with each record, or with an empty one if there is none.
func (l *ledger[T, P]) read(rd *reading, keys []key, visit func(key, *T)) {
	for batch := range slices.Chunk(keys, batchSize) {
		values := l.readBatch(rd, batch)
		for i, k := range batch {
			visit(k, &values[i])
		}
	}
}

func (l *ledger[T, P]) readBatch(rd *reading, keys []key) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	stored := make([][]byte, len(keys))
	if rd.err == nil {
		var unusable int
		unusable, rd.err = l.db.update(rd.ctx, keys, func(i int, old []byte) *store.Record {
			stored[i] = bytes.Clone(old)
			return nil
		})
		rd.unreadable += unusable
	}
	values := make([]T, len(keys))
	for i, k := range keys {
		value, marks, err := decode[T, P](stored[i])
		if err != nil {
			rd.unreadable++
		}
		if at := slices.IndexFunc(l.sent, func(c *change[T]) bool { return c.key == k }); at >= 0 && !l.isSentIn(marks) {
			P(&value).Add(&l.sent[at].value)
		}
		if c := l.pending[k]; c != nil {
			P(&value).Add(&c.value)
		}
		values[i] = value
	}
	return values
}

func encode[T any, P content[T]](value *T, marks []mark) []byte {
	b := appendNumbers([]byte{formatVersion}, len(marks))
	for _, m := range marks {
		b = binary.AppendUvarint(binary.AppendUvarint(b, m.writer), m.batch)
	}
	return P(value).Append(b)
}

var errNewer = errors.New("the record is of a newer version")

// decode returns an empty value for a missing record, and with any error.
func decode[T any, P content[T]](record []byte) (value T, marks []mark, err error) {
	if len(record) == 0 {
		return value, nil, nil
	}
	if record[0] > formatVersion {
		return value, nil, errNewer
	}
	r := wire.Open(record, formatVersion)
	for range r.Count() {
		marks = append(marks, mark{r.Uint(), r.Uint()})
	}
	P(&value).Decode(&r)
	if err := r.Close(); err != nil {
		return *new(T), nil, err
	}
	return value, marks, nil
}
