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

	// handoverWait is how long the report of a recovery, and closing the store, wait for
	// the handover of what was counted alone. After a recovery the rest follows.
	handoverWait = 2 * time.Second
)

// An exchange is one request to the server and its reply.
type exchange func(context.Context) error

// roundTrip runs one exchange within the timeout. If the server cannot serve
// it, an outage begins, in which every call fails at once. If the server is
// only full, that goes for the calls that write.
//
// ctx only ends the wait for a place among the calls in flight. An exchange that has
// begun is finished, so that a client who hangs up cannot leave a write in doubt.
func (s *Store) roundTrip(ctx context.Context, conn *connection, exchange exchange) error {
	select {
	case conn.inFlight <- struct{}{}:
		defer func() { <-conn.inFlight }()
	case <-ctx.Done():
		return ctx.Err()
	case <-conn.alive.Done():
		return s.unavailable(conn)
	}
	switch err := conn.timed(s.target.Timeout, exchange); {
	case err == nil:
		return nil
	case hasCode(err, "TRYAGAIN"):
		return errMoving
	case hasCode(err, "WRONGTYPE", damagedReply):
		// One bad key must not start an outage for all the others.
		return fmt.Errorf("a key under the prefix %s is not slowdoor's: %w", s.target.Prefix, err)
	case refusesWrites(err):
		conn.stopWriting(err)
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
func repeatable(exchange exchange) exchange {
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

// up returns the connection, or an error if the server cannot even be read.
func (s *Store) up() (*connection, error) {
	conn := s.conn.Load()
	if conn.alive.Err() != nil {
		return nil, s.unavailable(conn)
	}
	if conn.writable.Err() != nil {
		s.failures.Add(1) // whatever this call decides, the server will not store it
	}
	return conn, nil
}

// mayWrite returns the error of any outage.
func (s *Store) mayWrite(conn *connection) error {
	if conn.writable.Err() != nil {
		return s.unavailable(conn)
	}
	return nil
}

func (s *Store) unavailable(conn *connection) error {
	s.failures.Add(1)
	return store.Unavailable(context.Cause(conn.writable))
}

// failedConnection stands for a connection that could not be made.
func failedConnection(cause error) *connection {
	conn := &connection{}
	conn.alive, conn.end = context.WithCancelCause(context.Background())
	conn.writable, conn.stopWriting = conn.alive, conn.end
	conn.end(cause)
	return conn
}

// supervise reports each outage and ends it, until the store is closed. It is
// the only goroutine that reports, so the reports are in order.
func (s *Store) supervise() {
	var pause time.Duration
	for {
		conn, since := s.conn.Load(), time.Now()
		if conn.writable.Err() == nil {
			go s.keepHandingOver(conn)
			s.watchReplicas(conn)
		}
		message := "%s is unavailable (%v); each guard and limit decides by its on_outage until it is back"
		if conn.alive.Err() == nil {
			message = "%s takes no writes (%v); what it holds is still obeyed, and beyond that each guard and limit decides by its on_outage"
		}
		s.tell(store.Failed, fmt.Sprintf(message, s.target.Name, context.Cause(conn.writable)))
		if time.Since(since) >= lastingRecovery {
			pause = 0
		}
		pause = min(max(2*pause, redialInterval), longestPause)
		if !s.awaitRecovery(pause) {
			return
		}
		s.handOverBriefly()
		s.tell(store.Recovered, "")
	}
}

// tell reports, unless the store has been closed.
func (s *Store) tell(kind, message string) {
	if s.open.Err() == nil {
		s.report(kind, message)
	}
}

// awaitRecovery returns true once the server takes writes again, and false if the store
// is closed first. Meanwhile it keeps a connection to a server that can be read.
func (s *Store) awaitRecovery(pause time.Duration) bool {
	for warned := false; ; pause = redialInterval {
		select {
		case <-s.open.Done():
			return false
		case <-time.After(pause):
		}
		conn, err := s.reconnect()
		if err == nil {
			if s.conn.Store(conn); conn.writable.Err() == nil {
				return true
			}
		}
		s.failures.Add(1)
		if isSetupError(err) && !warned {
			warned = true
			s.tell(store.Warning, fmt.Sprintf("%s answers, but the outage goes on (%v); %s", s.target.Name, err, s.setupHint(err)))
		}
	}
}

func (s *Store) reconnect() (*connection, error) {
	if conn := s.conn.Load(); conn.alive.Err() == nil {
		return s.examine(*conn)
	}
	return s.dial()
}

// WhileUp implements [store.Shared].
func (s *Store) WhileUp(handOver func(context.Context)) { s.handOver.Store(&handOver) }

func (s *Store) handOverBriefly() {
	ctx, cancel := context.WithTimeout(s.conn.Load().writable, handoverWait)
	defer cancel()
	(*s.handOver.Load())(ctx)
}

// keepHandingOver runs until the next outage. It has work only after one.
func (s *Store) keepHandingOver(conn *connection) {
	for {
		(*s.handOver.Load())(conn.writable)
		select {
		case <-conn.writable.Done():
			return
		case <-time.After(announceInterval):
		}
	}
}

// Reached implements [store.Shared].
func (s *Store) Reached() bool { return s.reached.Load() }

// Health implements [store.Backend].
func (s *Store) Health() store.Health {
	return store.Health{Down: s.conn.Load().writable.Err() != nil, Failures: s.failures.Load()}
}
