package postgres

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A row is one key's state during a batch.
type row struct {
	key     []byte
	version int64  // the transaction that wrote it, or zero if it was absent
	value   []byte // nil if it is absent, or is to be removed
	changed bool
	durable bool // the change is [store.Cell.Durable]

	// usage is a limit's value, once it has been decoded. It then stands in for the value, so
	// that a busy key's log is decoded and encoded once for the whole batch. It is nil for a
	// row that is absent, or is to be removed.
	usage *store.Usage

	// These are only written.
	expires     int64
	heavy, pair bool
}

func (s *Store) damaged(r *row, err error) error {
	return fmt.Errorf("the row with the key %x in %s: %w", r.key, s.tables.state, err)
}

// A batch is one try at some calls: it reads their rows, runs them in turn, and writes what
// they have changed, unless another replica has changed one of those rows meanwhile.
//
// The first try reads without locks. So a refusal takes one round trip and works on a server
// that is read-only, and a replica that stalls keeps no other waiting. Later tries lock before
// they read, or a replica could lose the race for a busy key every time.
type batch struct {
	*Store
	calls     []*call
	lockFirst bool

	rows    []*row
	byKey   map[string]*row
	writers []*call // the calls that have changed a row
}

// runBatch answers all of the calls.
func (s *Store) runBatch(calls []*call) {
	for lockFirst := false; len(calls) > 0; {
		b, conn := &batch{Store: s, calls: calls, lockFirst: lockFirst}, s.conn.Load()
		err := s.call(conn, b.try)
		lockFirst = errors.Is(err, store.ErrContended)
		for _, c := range calls {
			// A server that has refused the writes can still serve the calls that made none.
			onlyRead := err != nil && !lockFirst && conn.Alive.Err() == nil && len(b.writers) > 0 && !slices.Contains(b.writers, c)
			if !onlyRead && (!lockFirst || time.Now().After(c.giveUp)) {
				c.answer(err)
			}
		}
		calls = slices.DeleteFunc(calls, isAnswered)
	}
}

func isAnswered(c *call) bool { return c.answered }

func (b *batch) try(c session) error {
	b.rows, b.byKey, b.writers = nil, map[string]*row{}, nil
	calls := slices.DeleteFunc(slices.Clone(b.calls), isAnswered)
	rowsOf := make([][]*row, len(calls))
	for i, call := range calls {
		rowsOf[i] = b.rowsFor(call.keys)
	}
	now, err := b.read(c)
	if err != nil {
		return err
	}
	for i, call := range calls {
		switch changed, err := call.decide(now, rowsOf[i]); {
		case changed:
			b.writers = append(b.writers, call)
		case err != nil || !slices.ContainsFunc(rowsOf[i], func(r *row) bool { return r.changed }):
			call.answer(err) // it depends on nothing that has yet to be stored
		}
	}
	return b.write(c)
}

func (b *batch) rowsFor(keys [][]byte) []*row {
	rows := make([]*row, len(keys))
	for i, key := range keys {
		if rows[i] = b.byKey[string(key)]; rows[i] == nil {
			rows[i] = &row{key: key}
			b.rows, b.byKey[string(key)] = append(b.rows, rows[i]), rows[i]
		}
	}
	return rows
}

// rowVersion changes with each write to a row, and is never zero.
const rowVersion = "xmin::text::int8"

// read fills in the rows, and returns the store's time.
func (b *batch) read(c session) (now int64, err error) {
	keys := make([][]byte, len(b.rows))
	for i, r := range b.rows {
		keys[i] = r.key
	}
	var (
		statements []statement
		found      row
	)
	if b.lockFirst {
		statements = append(b.lock(b.rows), endIfIdle(longestStall))
	}
	err = c.send(append(statements,
		sql("select key, "+rowVersion+", value from "+b.tables.state+" where key = any($1)", keys).into(&found.key, &found.version, &found.value).then(func() {
			r := b.byKey[string(found.key)]
			r.version, r.value = found.version, found.value
		}),
		readClock(&now))...)
	if err != nil {
		return 0, err
	}
	return b.Observe(now), nil
}

// write stores the changed rows, or returns [store.ErrContended].
func (b *batch) write(c session) error {
	changed := slices.DeleteFunc(slices.Clone(b.rows), func(r *row) bool { return !r.changed })
	var statements []statement
	switch {
	case len(changed) == 0 && b.lockFirst:
		return c.send(commit)
	case len(changed) == 0:
		return nil
	case !b.lockFirst:
		statements = b.lock(changed)
	}
	if err := b.MayWrite(c.link); err != nil {
		return err
	}
	if slices.ContainsFunc(changed, func(r *row) bool { return r.durable }) {
		statements = append(statements, waitForDisk)
	}
	var stored bool
	switch err := c.send(append(statements, b.swap(changed).into(&stored), commit)...); {
	case err != nil && !isContention(err) && !refusesWrites(err):
		return fmt.Errorf("%w: %w", errInDoubt, err)
	case err == nil && !stored:
		return store.ErrContended
	default:
		return err
	}
}

// waitForDisk overrides synchronous_commit=off for one transaction, and leaves any stricter value.
var waitForDisk = sql("select set_config('synchronous_commit', 'local', true) where current_setting('synchronous_commit') = 'off'")

// swap returns the statement that writes all the rows if each is still as it was read, and
// says whether it has. Their locks have to be held.
func (b *batch) swap(rows []*row) statement {
	n := len(rows)
	keys, values, versions, expires, heavy, pair := make([][]byte, n), make([][]byte, n), make([]int64, n), make([]int64, n), make([]bool, n), make([]bool, n)
	for i, r := range rows {
		keys[i], versions[i], expires[i], heavy[i], pair[i], values[i] = r.key, r.version, r.expires, r.heavy, r.pair, r.value
		if r.usage != nil {
			values[i] = encodeUsage(r.usage)
		}
	}
	return sql(`with
		changes as (select * from unnest($1, $2, $3, $4, $5, $6) as c (key, version, expires, heavy, pair, value)),
		fresh as (select bool_and(version = coalesce((select `+rowVersion+` from `+b.tables.state+` s where s.key = c.key), 0)) as ok from changes c),
		removed as (delete from `+b.tables.state+` where key = any(array(select key from changes, fresh where ok and value is null))),
		written as (insert into `+b.tables.state+` select key, expires, heavy, pair, value from changes, fresh where ok and value is not null
			on conflict (key) do update set expires = excluded.expires, heavy = excluded.heavy, value = excluded.value)
		select ok from fresh`, keys, versions, expires, heavy, pair, values)
}

// lockCount is how many advisory locks the keys are spread over. Postgres has room for 6,400
// locks by default, and this leaves most of that to the app, however many replicas there are.
const lockCount = 1024

// lock returns the statements that begin a transaction and lock some rows. A row's own lock
// would not do, since one that is absent has none. The locks are taken in order, so that
// no two transactions wait for each other, and in a statement of their own, so that the next
// one sees what the last holder wrote.
//
// The server gives up the wait well within the timeout, so that a busy key is no outage.
func (b *batch) lock(rows []*row) []statement {
	numbers := make([]int32, len(rows))
	for i, r := range rows {
		numbers[i] = int32(crc32.ChecksumIEEE(r.key) % lockCount)
	}
	slices.Sort(numbers)
	return []statement{
		begin,
		setLocal("statement_timeout", milliseconds(min(b.target.Timeout/2, longestStall))),
		endIfGone,
		sql("select count(pg_advisory_xact_lock($1, n)) from unnest($2) as n", b.lockClass, slices.Compact(numbers)),
		sql("set local statement_timeout to default"),
	}
}

// longestStall is how long a replica that has stalled with locks held keeps the others waiting.
const longestStall = 2 * time.Second

// endIfIdle has the server end the transaction, and free its locks, if this process goes silent.
func endIfIdle(limit time.Duration) statement {
	return setLocal("idle_in_transaction_session_timeout", milliseconds(limit))
}

// endIfGone frees the locks within ten seconds if this machine is cut off in the middle of a
// request. The server does not count that as idle, and by default would wait for two hours.
var endIfGone = sql("select set_config('tcp_keepalives_idle', '5', true), set_config('tcp_keepalives_interval', '1', true), set_config('tcp_keepalives_count', '5', true)")

// milliseconds never returns zero, which to Postgres means no limit.
func milliseconds(d time.Duration) string { return strconv.FormatInt(max(1, d.Milliseconds()), 10) }
