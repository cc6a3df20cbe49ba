// Package remote is what the stores on a server have in common: noticing an outage and
// ending it, following the server's clock, and comparing settings with the other replicas.
//
// Such a store embeds a [Supervisor], which is all of [store.Shared] but the spaces and
// meters, and gives it a [Driver].
package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

// A Driver is what a supervisor needs of one kind of server. Only Link and Announce
// are called from several goroutines.
type Driver struct {
	Name string // the server's, with no password in it

	// Link returns the link of the store's current connection.
	Link func() *Link
	// Connect gives the store a current connection, and finds out whether that takes writes.
	// It keeps one that is alive, and a new one ends with ctx. If the server cannot even be
	// read, it returns why, and the current connection is one that has ended.
	Connect func(ctx context.Context) error
	// SetupHint says what to do about an error of Connect's that will last until someone
	// changes a setting. It is empty for any other.
	SetupHint func(error) string

	// Announce stores a replica's announcement for [AnnouncementLife], or removes it if it
	// is empty, and returns those of the other replicas.
	Announce func(replica, announcement string) (others []string, err error)
	// Index is the [Announcement.Index] of this replica.
	Index int
	// Advise returns warnings about the server's settings. It is called once after each outage.
	Advise func() []string
	// Upkeep does the store's own periodic work after each announcement, and returns warnings.
	Upkeep func() []string
}

// A Supervisor watches over a store's connection.
type Supervisor struct {
	driver  Driver
	report  store.Reporter
	testNow func() time.Time

	reached    atomic.Bool
	failures   atomic.Uint64
	replicaSet replicaSet

	standby  *memory.Store
	handOver atomic.Pointer[func(context.Context)]
	ahead    atomic.Int64 // how many milliseconds the server's clock is ahead of this process's

	open  context.Context
	close context.CancelCauseFunc
}

// New returns a supervisor that has yet to be started. If testNow is set, it replaces
// the server's clock.
func New(driver Driver, report store.Reporter, testNow func() time.Time) *Supervisor {
	s := &Supervisor{driver: driver, report: report, testNow: testNow}
	s.replicaSet.init(driver.Index)
	s.WhileUp(func(context.Context) {})
	s.open, s.close = context.WithCancelCause(context.Background())
	return s
}

// Start connects. A server that is down is no error: the store starts in an
// outage. One that rejects the settings is.
func (s *Supervisor) Start() error {
	if err := s.connect(); err != nil {
		if hint := s.driver.SetupHint(err); hint != "" {
			s.close(err)
			return &store.OpenError{Err: fmt.Errorf("cannot use %s: %w", s.driver.Name, err), Hint: hint}
		}
		s.failures.Add(1)
	}
	s.standby = memory.New(func() time.Time { return time.UnixMilli(s.Now()) }, time.Minute)
	go s.supervise()
	return nil
}

func (s *Supervisor) connect() error {
	err := s.driver.Connect(s.open)
	if err == nil {
		s.reached.Store(true)
	}
	return err
}

// Standby implements [store.Shared].
func (s *Supervisor) Standby() store.Backend { return s.standby }

// Now implements [store.Shared].
func (s *Supervisor) Now() int64 { return time.Now().UnixMilli() + s.ahead.Load() }

// Observe returns the store's time, given the server's, and sets the standby's clock by it.
func (s *Supervisor) Observe(serverTime int64) int64 {
	if s.testNow != nil {
		serverTime = s.testNow().UnixMilli()
	}
	s.ahead.Store(serverTime - time.Now().UnixMilli())
	return serverTime
}

// Closed returns a channel that is closed when the store is.
func (s *Supervisor) Closed() <-chan struct{} { return s.open.Done() }

// Close implements [store.Backend]. It does not wait for a report that is being made,
// since that may be what has called it.
func (s *Supervisor) Close() error {
	s.handOverBriefly()
	s.leave()
	s.close(errors.New("it has been closed"))
	return s.standby.Close()
}
