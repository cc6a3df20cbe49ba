// Package history remembers what guards have done, so that someone can ask later what
// happened last night, or why a user cannot log in. It is kept in the guards' own store,
// so it outlives a restart and is the same on every replica.
//
//	recorder, err := history.Open(history.Config{Store: store, Secrets: secrets})
//	defer recorder.Close()
//	guard, err := slowdoor.New(slowdoor.Config{Store: store, Secrets: secrets, OnEvent: recorder.Observe})
//
// [Recorder.Report] tells a span of time: the counts of attempts, the top sources and
// targets, who was refused or held, and a journal. [Recorder.Attempts] lists one name's
// recent attempts. Give [Recorder.Observe] to the store's OnEvent too, and the journal has
// its outages. [Recorder.Note] adds your own changes to the journal.
//
// [Recorder.Observe] only adds to tables of a fixed size in memory. Every two seconds a
// goroutine adds those to the store, so a crash loses no more than that. While the store
// is down, up to 30,000 records wait in memory. Each guard of each site also takes up to
// 0.5 MB of memory, or four times that if several cores are busy with logins at once.
//
// # Bounds
//
// The store has a bounded number of records, each of a bounded size, and replicas share
// them. For 30 days they take at most:
//
//   - 6.2 MB for the counts and lists of each guard of each site
//   - 62 MB for the journal, which has 200 entries an hour on each of five topics
//   - 40 MB for the attempts on names that have never logged in
//   - 10 kB for the attempts on each account, for up to 262,144 accounts
//
// Records are erased up to a day after they pass [Config.Keep]. The disk store's file has
// their bytes until its next rewrite, a day later at most, and backups keep them.
package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/cores"
	"github.com/slowdoor/slowdoor/internal/keyring"
)

// The values of [Config.Keep].
const (
	DefaultKeep  = 30 * 24 * time.Hour
	ShortestKeep = 24 * time.Hour
	LongestKeep  = 366 * 24 * time.Hour

	// Off records nothing, and erases what the store has.
	Off time.Duration = -1
)

// ErrOff is the answer to every question while history is [Off].
var ErrOff = errors.New("history is off")

const (
	flushInterval = 2 * time.Second
	// closingTime is how long Close waits for a store that is slow.
	closingTime = 750 * time.Millisecond
)

// Config configures a recorder.
type Config struct {
	// Store keeps the history. It is required, and must be closed after the recorder.
	Store *slowdoor.Store

	// Secrets are the guards' own. Names' attempts are filed under a hash that is keyed with
	// the first, so replacing that starts those lists afresh. So does a restart without any.
	Secrets []string

	// Keep is how long history is kept, or [Off]. The default is [DefaultKeep].
	Keep time.Duration

	// Name keeps this history apart from others in the same store. Replicas have the same.
	Name string

	// Replica names this process in the journal's entries about starts, stops and outages.
	Replica string

	// Now is the store's clock, if that has been given one. The default is the system's.
	Now func() time.Time
}

// A Recorder keeps the history of any number of guards. Its methods are safe for
// concurrent use.
type Recorder struct {
	replica string
	ring    *keyring.Ring
	keep    atomic.Int64 // a Duration
	db      *database

	// What has been observed since the last drain.
	stripes    cores.Stripes // guard the activities' sums and the names
	activities activities
	names      nameTable
	entries    entryQueue

	// draining is held while those are moved into the database's ledgers.
	draining  sync.Mutex
	drainedAt atomic.Int64

	// flushing is held while the ledgers are written, or the store is swept.
	flushing sync.Mutex
	beatAt   int64        // when the store was last told that this process is running
	sweepAt  atomic.Int64 // when the next sweep is due

	stop   context.CancelFunc
	worker sync.WaitGroup
	closed atomic.Bool
}

// Open starts a recorder. It works even if the store is down.
func Open(cfg Config) (*Recorder, error) {
	if cfg.Store == nil {
		return nil, &slowdoor.ConfigError{Setting: "history", Problem: "has no store", Hint: "set Store to the guards' own"}
	}
	if len(cfg.Secrets) == 0 {
		cfg.Secrets = []string{rand.Text()}
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	r := &Recorder{replica: cfg.Replica, ring: keyring.New(cfg.Secrets[:1], "history")}
	r.db = openDatabase(cfg, r.tidyShelf)
	if err := r.SetKeep(cfg.Keep); err != nil {
		return nil, err
	}
	if cfg.Store.Health().Down {
		r.Observe(slowdoor.Event{Kind: slowdoor.EventStoreFailed, Message: "the store was down at the start"})
	}

	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.worker.Go(func() { r.keepFlushing(ctx) })
	return r, nil
}

// Keep returns how long history is kept, or [Off].
func (r *Recorder) Keep() time.Duration { return time.Duration(r.keep.Load()) }

func (r *Recorder) isOff() bool { return r.Keep() == Off }

// SetKeep changes [Config.Keep]. What is now too old is hidden at once, and erased within an
// hour. [Off] erases everything at the next flush. A longer time holds for what is written from now on.
func (r *Recorder) SetKeep(keep time.Duration) error {
	keep = cmp.Or(keep, DefaultKeep)
	if keep != Off && (keep < ShortestKeep || keep > LongestKeep) {
		return &slowdoor.ConfigError{Setting: "history", Problem: fmt.Sprintf("cannot be kept for %v", keep), Hint: "choose from 1 to 366 days, or Off"}
	}
	r.draining.Lock()
	defer r.draining.Unlock()
	before, now := time.Duration(r.keep.Swap(int64(keep))), r.db.now()
	switch {
	case keep == before:
	case keep == Off:
		r.sweepAt.Store(now)
	case before <= 0:
		r.drainedAt.Store(now)
		r.Note(context.Background(), Entry{Kind: Started, Scope: Everything, Replica: r.replica})
		fallthrough
	default:
		r.sweepAt.Store(now + hour)
	}
	return nil
}

// Observe takes in an event of a guard or of the store. It is made to be their OnEvent,
// and never waits for the store.
func (r *Recorder) Observe(e slowdoor.Event) {
	if r.isOff() {
		return
	}
	if outcome := outcomeOf(e.Kind); outcome != "" {
		r.observeAttempt(&e, outcome)
	}
	if entry, ok := r.entryOf(&e); ok {
		r.note(e.Context(), &entry, r.timeOf(&e))
	}
}

func (r *Recorder) observeAttempt(e *slowdoor.Event, outcome Outcome) {
	a, at := r.activities.of(Scope{e.Users, e.Guard, e.Site}), r.timeOf(e)
	if a == nil {
		return
	}
	rules, name := a.rules.Load(), uint64(0)
	stripe := r.stripes.Lock()
	defer r.stripes.Unlock(stripe)
	if e.User != "" {
		name = rules.hash(e.Realm, e.TypedUser())
		r.names.add(stripe, name, rules, e, outcome, at)
	}
	a.in(stripe).addAttempt(name, rules, e, outcome, at)
}

// timeOf takes an event's own time if that is likely, which saves reading the clock. Events
// that needed no store have the system's time, which need not be the store's.
func (r *Recorder) timeOf(e *slowdoor.Event) int64 {
	if at, since := e.Time.UnixMilli(), r.drainedAt.Load(); at >= since && at <= since+2*flushInterval.Milliseconds() {
		return at
	}
	return r.db.now()
}

func (r *Recorder) keepFlushing(ctx context.Context) {
	for tick := time.Tick(flushInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = r.Flush(ctx) // the store reports its own outage, and the next flush tries again
		}
	}
}

// Flush writes what has been observed, as the recorder does by itself every two seconds.
// After an error, the rest is kept for the next flush.
func (r *Recorder) Flush(ctx context.Context) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.sweepIfDue(ctx)
}

func (r *Recorder) write(ctx context.Context) error {
	r.drain()
	// An idle server only says once a minute that it is still running.
	now := r.db.now()
	if !r.db.hasNews() && now >= r.beatAt && now < r.beatAt+minute {
		return nil
	}
	if err := r.db.write(ctx); err != nil {
		return err
	}
	r.beatAt = now
	if lost := r.db.lost.Swap(0); lost > 0 {
		r.Note(ctx, Entry{Kind: Lost, Scope: Everything, Replica: r.replica, Count: int(lost)})
	}
	return nil
}

// drain moves what has been observed into the ledgers, from where it is both read and written.
func (r *Recorder) drain() {
	r.draining.Lock()
	defer r.draining.Unlock()
	now, keep := r.db.now(), r.Keep().Milliseconds()
	r.db.addUptime(r.drainedAt.Swap(now), now, keep)
	for _, a := range r.activities.all() {
		var (
			ticks []tick
			lists []hourLists
		)
		r.stripes.Each(func(i int) {
			if a.sums[i] != nil {
				moreTicks, moreLists := a.sums[i].take(a.rules.Load())
				ticks, lists = append(ticks, moreTicks...), append(lists, moreLists...)
			}
		})
		r.db.addActivity(a.scope, ticks, lists, keep)
	}
	r.db.addEntries(r.entries.take(), keep)
	r.shelve(r.names.take(&r.stripes), now+keep)
	if r.isOff() {
		r.db.discard()
	}
}

// Close notes the stop, and writes what is left. If the store is down, that is lost.
func (r *Recorder) Close() error {
	if r.closed.Swap(true) {
		return nil
	}
	r.stop()
	r.worker.Wait()
	r.Note(context.Background(), Entry{Kind: Stopped, Scope: Everything, Replica: r.replica})

	ctx, cancel := context.WithTimeout(context.Background(), closingTime)
	defer cancel()
	if r.isOff() {
		return r.Flush(ctx) // which erases, if that is still to do
	}
	r.flushing.Lock()
	defer r.flushing.Unlock()
	return r.write(ctx)
}
