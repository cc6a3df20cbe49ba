// Package postgres is the store that replicas share through PostgreSQL.
//
// Guards' cells and limits' keys are rows of one table, and all decisions are made in Go.
// The calls that are waiting at one time make a batch (queue.go), which reads its rows in one
// round trip and writes them in another (batch.go). Nothing is kept in a session, neither a
// prepared statement nor a lock, so a pooler may change the connection between transactions.
package postgres

import (
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// Options are what a store needs.
type Options struct {
	Target        *Target
	Report        store.Reporter
	PruneInterval time.Duration

	// Now, if set, replaces the server's clock. It is for tests.
	Now func() time.Time
}

// A Store implements [store.Shared].
type Store struct {
	*remote.Supervisor
	target    *Target
	tables    tables
	lockClass int32 // the first half of each advisory lock's number

	conn      atomic.Pointer[connection]
	spaces    sync.Map // a *space for each name
	charges   queue    // one for all limits, since a request can be charged to several
	slowCalls chan struct{}
}

// maxSlowCalls is how many connections listing and pruning may use at once. The rest
// of the pool is left to decisions.
const maxSlowCalls = 2

// Open connects, and makes or migrates the tables. A server that is down is no error: the
// store starts in an outage. One that rejects the settings is.
func Open(opts Options) (*Store, error) {
	s := &Store{
		target: opts.Target, tables: tablesIn(opts.Target.Schema), slowCalls: make(chan struct{}, maxSlowCalls),
		lockClass: int32(crc32.ChecksumIEEE([]byte("slowdoor " + opts.Target.Schema))),
	}
	s.Supervisor = remote.New(remote.Driver{
		Name: s.target.Name, Link: func() *remote.Link { return s.conn.Load().Link }, Connect: s.connect, SetupHint: s.setupHint,
		Announce: s.announce, Advise: s.advise, Upkeep: s.upkeep,
	}, opts.Report, opts.Now)
	if err := s.Start(); err != nil {
		return nil, err
	}
	go s.keepPruning(opts.PruneInterval)
	return s, nil
}
