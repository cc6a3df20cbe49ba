// Package valkey is the store that replicas share: Valkey or Redis, as one
// node, behind Sentinel or as a Cluster.
//
// A guard's update reads its cells and the server's time, decides in Go, and has
// a script swap the changed cells if they are still as they were read. A limit
// is decided by a script alone, since one key can be too hot for that.
package valkey

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// Options are what a store needs.
type Options struct {
	Target *Target
	Report store.Reporter

	// Now, if set, replaces the server's clock. It is for tests.
	Now func() time.Time
}

// A Store implements [store.Shared].
type Store struct {
	target  *Target
	prefix  string // of every key
	report  store.Reporter
	testNow func() time.Time

	conn       atomic.Pointer[connection]
	reached    atomic.Bool
	failures   atomic.Uint64
	writeLocks writeLocks
	replicaSet replicaSet
	spaces     sync.Map // a *space for each name

	standby  *memory.Store
	handOver atomic.Pointer[func(context.Context)]
	ahead    atomic.Int64 // how many milliseconds the server's clock is ahead of this process's

	open  context.Context
	close context.CancelCauseFunc
}

// Open connects. A server that is down is no error: the store starts in an
// outage. One that rejects the settings is.
func Open(opts Options) (*Store, error) {
	s := &Store{target: opts.Target, prefix: opts.Target.Prefix + ":" + formatVersion + ":", report: opts.Report, testNow: opts.Now}
	s.writeLocks.init()
	s.replicaSet.init()
	s.WhileUp(func(context.Context) {})
	s.open, s.close = context.WithCancelCause(context.Background())

	conn, err := s.dial()
	if isSetupError(err) {
		s.close(err)
		return nil, &store.OpenError{Err: fmt.Errorf("cannot use %s: %w", s.target.Name, err), Hint: s.setupHint(err)}
	}
	if err != nil {
		conn = failedConnection(err)
		s.failures.Add(1)
	}
	s.conn.Store(conn)
	s.standby = memory.New(func() time.Time { return time.UnixMilli(s.Now()) }, time.Minute)
	go s.supervise()
	return s, nil
}

func (s *Store) setupHint(err error) string {
	if errors.Is(err, errHiddenShards) {
		return "allow the store's user CLUSTER SLOTS and CLUSTER SHARDS; in an ACL that is +cluster|slots +cluster|shards"
	}
	return "check the store's user, password, database and options, and that its ACL allows the documented commands on keys that start with " + s.prefix
}

// Standby implements [store.Shared].
func (s *Store) Standby() store.Backend { return s.standby }

// Now implements [store.Shared].
func (s *Store) Now() int64 { return time.Now().UnixMilli() + s.ahead.Load() }

// observe returns the store's time, given the server's, and sets the standby's clock by it.
func (s *Store) observe(serverTime int64) int64 {
	if s.testNow != nil {
		serverTime = s.testNow().UnixMilli()
	}
	s.ahead.Store(serverTime - time.Now().UnixMilli())
	return serverTime
}

// testSlack keeps the server's real clock from ending a key that a test's
// clock has not.
const testSlack = 3_600_000

// timeToLive returns the argument for a key that matters for so many milliseconds.
func (s *Store) timeToLive(ms int64) string {
	if ms > 0 && s.testNow != nil {
		ms += testSlack
	}
	return strconv.FormatInt(max(0, ms), 10)
}

// Prune implements [store.Backend]. Every key has a TTL, so it has nothing to do.
func (*Store) Prune(context.Context) (int, error) { return 0, nil }

// Close implements [store.Backend]. It does not wait for a report that is being made,
// since that may be what has called it.
func (s *Store) Close() error {
	s.handOverBriefly()
	s.leave()
	s.close(errors.New("it has been closed"))
	return s.standby.Close()
}
