package history

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A recordKind is the first part of a key. The values are part of the stored format.
type recordKind byte

const (
	dayIndex     recordKind = 1
	dayUptime    recordKind = 2
	tickCounts   recordKind = 3
	minuteCounts recordKind = 4
	hourCounts   recordKind = 5
	listsOfHour  recordKind = 6
	listsOfDay   recordKind = 7
	accountShelf recordKind = 8
	nameShelf    recordKind = 9
	firstJournal recordKind = 16 // and one more for each further topic
)

func (t topic) kind() recordKind { return firstJournal + recordKind(t) }

// A key names a record.
type key struct {
	kind   recordKind
	number int64 // the start of its period, or a shelf's number
	scope  Scope // zero for a record that is about them all
}

// A database is the records in the store, and the changes that are still to be made to them.
type database struct {
	side *store.Side
	name string

	clock func() time.Time
	ahead atomic.Int64 // how far the store's clock is ahead of that

	// Each batch of changes has this process's id and a number. See [mark].
	writer  uint64
	batches atomic.Uint64
	lost    atomic.Int64 // changes that have been given up

	indexes  ledger[index, *index]
	uptimes  ledger[uptime, *uptime]
	counts   ledger[series, *series]
	journals ledger[journal, *journal]
	lists    ledger[lists, *lists]
	shelves  ledger[shelf, *shelf]
}

// The keys are bounded by how they are made, since a shared store does not bound them. This is
// more than a month of the most scopes has.
const maxRecords = 2_000_000

func openDatabase(cfg Config, tidyShelf func(*shelf)) *database {
	db := &database{
		side: store.OpenSide(cfg.Store, store.SideOptions{Name: "history.", MaxKeys: maxRecords}),
		name: cfg.Name, clock: cfg.Now, writer: rand.Uint64() >> 16,
	}
	// The bounds on waiting changes matter only in an outage.
	db.indexes.open(db, 400)
	db.uptimes.open(db, 400)
	db.counts.open(db, 8192)
	db.journals.open(db, 512)
	db.lists.open(db, 4096)
	db.shelves.open(db, 16384)
	db.shelves.tidy = tidyShelf
	return db
}

func (db *database) now() int64 { return db.clock().UnixMilli() + db.ahead.Load() }

// anyLedger is a ledger of any kind of record.
type anyLedger interface {
	write(context.Context) error
	waiting() int
	discard()
}

// ledgers has the index first, so that no record is stored that a sweep could not find.
func (db *database) ledgers() []anyLedger {
	return []anyLedger{&db.indexes, &db.uptimes, &db.counts, &db.journals, &db.lists, &db.shelves}
}

// hasNews reports whether there is more to write than the passing of time.
func (db *database) hasNews() bool {
	return slices.ContainsFunc(db.ledgers(), func(l anyLedger) bool { return l != &db.uptimes && l.waiting() > 0 })
}

func (db *database) write(ctx context.Context) error {
	for _, l := range db.ledgers() {
		if err := l.write(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) discard() {
	for _, l := range db.ledgers() {
		l.discard()
	}
}

// expiry is the same for all records of a day, so that a day is either whole or gone.
func expiry(at, keep int64) int64 { return floor(at, day) + day + keep }

func (db *database) addUptime(from, to, keep int64) {
	from = max(min(from, to), to-max(keep, 0))
	for start := floor(from, day); start <= to; start += day {
		part := interval{max(from, start), min(to, start+day)}
		db.uptimes.add(key{kind: dayUptime, number: start}, expiry(start, keep), &uptime{[]interval{part}})
	}
}

func (db *database) addActivity(scope Scope, ticks []tick, finished []hourLists, keep int64) {
	for _, t := range ticks {
		db.addToIndex(scope, t.start, keep)
		for _, res := range []resolution{byTick, byMinute, byHour} {
			start, expires := floor(t.start, res.period), expiry(t.start, keep)
			if res == byTick {
				expires = start + res.period + tickLife
			}
			db.counts.add(key{res.kind, start, scope}, expires, &series{map[int]*tally{int((t.start - start) / res.slot): &t.counts}})
		}
	}
	for _, h := range finished {
		db.addToIndex(scope, h.start, keep)
		db.lists.add(key{listsOfHour, h.start, scope}, expiry(h.start, keep), &h.lists)
		db.lists.add(key{listsOfDay, floor(h.start, day), scope}, expiry(h.start, keep), &h.lists)
	}
}

func (db *database) addToIndex(scope Scope, at, keep int64) {
	db.indexes.add(key{kind: dayIndex, number: floor(at, day)}, expiry(at, keep), &index{map[Scope]uint64{scope: hourBit(at)}})
}

func (db *database) addEntries(entries []Entry, keep int64) {
	journals := map[key][]Entry{}
	for _, e := range entries {
		t, _ := topicOf(e.Kind)
		k := key{kind: t.kind(), number: floor(e.Time.UnixMilli(), hour)}
		journals[k] = append(journals[k], e)
	}
	for k, entries := range journals {
		db.journals.add(k, expiry(k.number, keep), &journal{entries})
	}
}

// update is [store.Side.UpdateEach]. Valkey fails a whole call if one of its cells is not a
// cell at all. Then this takes the keys one by one, and returns how many it had to leave out.
func (db *database) update(ctx context.Context, keys []key, change func(i int, old []byte) *store.Record) (unusable int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	hashes := make([][16]byte, len(keys))
	for i, k := range keys {
		sum := sha256.Sum256(k.scope.appendTo(binary.AppendVarint(appendTexts([]byte{byte(k.kind)}, db.name), k.number)))
		hashes[i] = [16]byte(sum[:])
	}
	err = db.side.UpdateEach(ctx, hashes, func(i int, now int64, old []byte) *store.Record {
		if i == 0 {
			db.followClock(now)
		}
		return change(i, old)
	})
	switch {
	case !errors.Is(err, wire.ErrDamaged):
		return 0, err
	case len(keys) == 1:
		return 1, nil
	}
	for i := range keys {
		n, err := db.update(ctx, keys[i:i+1], func(_ int, old []byte) *store.Record { return change(i, old) })
		if unusable += n; err != nil {
			return unusable, err
		}
	}
	return unusable, nil
}

// followClock makes replicas agree on the time. It ignores what could be the time of a round trip.
func (db *database) followClock(storeNow int64) {
	if off := storeNow - db.now(); max(off, -off) > second {
		db.ahead.Add(off)
	}
}
