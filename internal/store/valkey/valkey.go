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
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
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
	*remote.Supervisor
	target  *Target
	prefix  string // of every key
	testNow func() time.Time

	conn       atomic.Pointer[connection]
	writeLocks writeLocks
	spaces     sync.Map // a *space for each name
}

// Open connects. A server that is down is no error: the store starts in an
// outage. One that rejects the settings is.
func Open(opts Options) (*Store, error) {
	s := &Store{target: opts.Target, prefix: opts.Target.Prefix + ":" + formatVersion + ":", testNow: opts.Now}
	s.writeLocks.init()
	s.Supervisor = remote.New(remote.Driver{
		Name: s.target.Name, Link: func() *remote.Link { return s.conn.Load().Link }, Connect: s.connect, SetupHint: s.setupHint,
		Announce: s.announce, Index: indexVersion, Advise: s.advise, Upkeep: s.keepIndexes,
	}, opts.Report, opts.Now)
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) setupHint(err error) string {
	switch {
	case !isSetupError(err):
		return ""
	case errors.Is(err, errHiddenShards):
		return "allow the store's user CLUSTER SLOTS and CLUSTER SHARDS; in an ACL that is +cluster|slots +cluster|shards"
	}
	return "check the store's user, password, database and options, and that its ACL allows the documented commands on keys that start with " + s.prefix
}

func (s *Store) observe(serverTime int64) int64 { return s.Observe(serverTime) }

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
