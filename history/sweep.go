package history

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

// Records expire by themselves. A sweep is for those that were written under a longer setting,
// and for old attempts on a shelf that newer ones keep alive.

// never is a time that does not come.
const never = 1 << 62

// sweepIfDue sweeps once a day, or just once if history is off.
func (r *Recorder) sweepIfDue(ctx context.Context) error {
	due, now := r.sweepAt.Load(), r.db.now()
	if now < due {
		return nil
	}
	oldest, next := r.oldest(), now+day
	if r.isOff() {
		oldest, next = never, never
	}
	if err := r.db.sweep(ctx, oldest); err != nil {
		return err
	}
	r.sweepAt.CompareAndSwap(due, next) // unless the setting has changed meanwhile
	return nil
}

// sweep erases the days that ended before a time, and the attempts from before it. What leads
// to other records goes last, so that a sweep which is cut short can be done again.
func (db *database) sweep(ctx context.Context, oldest int64) error {
	var days, uptimes []key
	now := db.now()
	for start := floor(now-LongestKeep.Milliseconds(), day) - day; start <= now+day; start += day {
		days, uptimes = append(days, key{kind: dayIndex, number: start}), append(uptimes, key{kind: dayUptime, number: start})
	}
	rd, hasAny := &reading{ctx: ctx}, false
	var old []key
	db.indexes.read(rd, days, func(k key, x *index) {
		if hasAny = hasAny || len(x.hours) > 0; k.number+day <= oldest && len(x.hours) > 0 {
			old = append(old, k)
		}
	})
	if rd.err != nil {
		return rd.err
	}
	if hasAny || rd.unreadable > 0 {
		if err := db.sweepShelves(ctx, oldest); err != nil {
			return err
		}
	}
	for _, k := range old {
		var records []key
		db.indexes.read(rd, []key{k}, func(_ key, x *index) { records = recordsOf(x, k.number, now) })
		if err := errors.Join(rd.err, db.erase(ctx, records)); err != nil {
			return err
		}
	}
	return db.erase(ctx, slices.DeleteFunc(append(uptimes, days...), func(k key) bool { return k.number+day > oldest }))
}

// recordsOf returns the keys that a day's index stands for.
func recordsOf(x *index, start, now int64) (keys []key) {
	for at := start; at < start+day; at += hour {
		for t := range topicCount {
			keys = append(keys, key{kind: t.kind(), number: at})
		}
	}
	for scope, hours := range x.hours {
		keys = append(keys, key{hourCounts, start, scope}, key{listsOfDay, start, scope})
		for at := start; at < start+day; at += byTick.period {
			if hours&hourBit(at) == 0 {
				continue
			}
			if at%hour == 0 {
				keys = append(keys, key{minuteCounts, at, scope}, key{listsOfHour, at, scope})
			}
			if at+byTick.period+tickLife >= now {
				keys = append(keys, key{tickCounts, at, scope})
			}
		}
	}
	return keys
}

func (db *database) erase(ctx context.Context, keys []key) error {
	return db.rewrite(ctx, keys, func([]byte) *store.Record { return &store.Record{} })
}

func (db *database) sweepShelves(ctx context.Context, oldest int64) error {
	keys := make([]key, 0, accountShelves+nameShelves)
	for n := range int64(accountShelves) {
		if keys = append(keys, key{kind: accountShelf, number: n}); n < nameShelves {
			keys = append(keys, key{kind: nameShelf, number: n})
		}
	}
	keep := db.now() - oldest
	return db.rewrite(ctx, keys, func(old []byte) *store.Record {
		s, marks, err := decode[shelf](old)
		if errors.Is(err, errNewer) && oldest != never {
			return nil
		}
		if s.dropBefore(oldest); len(s.folders) == 0 {
			return &store.Record{}
		}
		if value := encode(&s, marks); !bytes.Equal(value, old) {
			return &store.Record{Value: value, Expires: db.now() + keep}
		}
		return nil
	})
}

// rewrite calls change for those of the records that exist.
func (db *database) rewrite(ctx context.Context, keys []key, change func(old []byte) *store.Record) error {
	for batch := range slices.Chunk(keys, batchSize) {
		_, err := db.update(ctx, batch, func(_ int, old []byte) *store.Record {
			if old == nil {
				return nil
			}
			return change(old)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
