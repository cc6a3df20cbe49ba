package valkey

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	// redialInterval is the pause before each try to end an outage.
	redialInterval = 500 * time.Millisecond

	// If an outage begins within lastingRecovery of the last one's end, the first
	// pause is twice what it was then, up to longestPause.
	lastingRecovery = 5 * time.Second
	longestPause    = 30 * time.Second
)

// roundTrip runs one exchange within the timeout. If the server cannot serve
// it, an outage begins, in which every call fails at once.
//
// ctx only ends the wait for a place among the calls in flight. An exchange that has
// begun is finished, so that a client who hangs up cannot leave a write in doubt.
func (s *Store) roundTrip(ctx context.Context, conn *connection, exchange func(context.Context) error) error {
	select {
	case conn.inFlight <- struct{}{}:
		defer func() { <-conn.inFlight }()
	case <-ctx.Done():
		return ctx.Err()
	case <-conn.alive.Done():
		return s.unavailable(conn)
	}
	timed, cancel := context.WithTimeout(conn.alive, s.target.Timeout)
	defer cancel()
	switch err := exchange(timed); {
	case err == nil:
		return nil
	case hasCode(err, "TRYAGAIN"):
		return errMoving
	case hasCode(err, "WRONGTYPE", damagedReply):
		// One bad key must not start an outage for all the others.
		return fmt.Errorf("a key under the prefix %s is not slowdoor's: %w", s.target.Prefix, err)
	case errors.Is(timed.Err(), context.DeadlineExceeded):
		conn.end(fmt.Errorf("no answer within %v", s.target.Timeout))
	default:
		conn.end(err)
	}
	return s.unavailable(conn)
}

// errMoving reports keys whose slot is moving between a Cluster's primaries.
var errMoving = fmt.Errorf("their slot is being moved: %w", store.ErrContended)

// maxSends bounds how often a command that is safe to repeat is sent.
const maxSends = 3

// repeatable returns an exchange that is sent again if its connection breaks.
func repeatable(exchange func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for range maxSends {
			err = exchange(ctx)
			if _, answered := errors.AsType[*valkey.ValkeyError](err); err == nil || answered || ctx.Err() != nil {
				break
			}
		}
		return err
	}
}

// up returns the connection, or the error of an outage.
func (s *Store) up() (*connection, error) {
	conn := s.conn.Load()
	if conn.alive.Err() != nil {
		return nil, s.unavailable(conn)
	}
	return conn, nil
}

func (s *Store) unavailable(conn *connection) error {
	s.failures.Add(1)
	return store.Unavailable(context.Cause(conn.alive))
}

// failedConnection stands for a connection that could not be made.
func failedConnection(cause error) *connection {
	conn := &connection{}
	conn.alive, conn.end = context.WithCancelCause(context.Background())
	conn.end(cause)
	return conn
}

// supervise reports each outage and ends it, until the store is closed. It is
// the only goroutine that reports, so the reports are in order.
func (s *Store) supervise() {
	var pause time.Duration
	for {
		conn, since := s.conn.Load(), time.Now()
		s.watchReplicas(conn)
		if s.open.Err() != nil {
			return
		}
		s.report(store.Failed, fmt.Sprintf("%s is unavailable (%v); each guard and limit decides by its on_outage until it is back",
			s.target.Name, context.Cause(conn.alive)))
		if time.Since(since) >= lastingRecovery {
			pause = 0
		}
		pause = min(max(2*pause, redialInterval), longestPause)
		if !s.redial(pause) {
			return
		}
		s.report(store.Recovered, "")
	}
}

func (s *Store) redial(pause time.Duration) (ok bool) {
	for warned := false; ; pause = redialInterval {
		select {
		case <-s.open.Done():
			return false
		case <-time.After(pause):
		}
		conn, err := s.dial()
		if err == nil {
			s.conn.Store(conn)
			return true
		}
		s.failures.Add(1)
		if isSetupError(err) && !warned {
			warned = true
			s.report(store.Warning, fmt.Sprintf("%s answers, but the outage goes on (%v); %s", s.target.Name, err, s.setupHint()))
		}
	}
}

// Health implements [store.Backend].
func (s *Store) Health() store.Health {
	return store.Health{Down: s.conn.Load().alive.Err() != nil, Failures: s.failures.Load()}
}
