package valkey

import (
	"context"
	"errors"
	"fmt"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// roundTrip runs one exchange within the timeout. If the server cannot serve
// it, an outage begins, in which every call fails at once. If the server is
// only full, that goes for the calls that write.
//
// ctx only ends the wait for a place among the calls in flight. An exchange that has
// begun is finished, so that a client who hangs up cannot leave a write in doubt.
func (s *Store) roundTrip(ctx context.Context, conn *connection, exchange remote.Exchange) error {
	select {
	case conn.inFlight <- struct{}{}:
		defer func() { <-conn.inFlight }()
	case <-ctx.Done():
		return ctx.Err()
	case <-conn.Alive.Done():
		return s.Unavailable(conn.Link)
	}
	switch err := conn.Timed(s.target.Timeout, exchange); {
	case err == nil:
		return nil
	case hasCode(err, "TRYAGAIN"):
		return errMoving
	case hasCode(err, "WRONGTYPE", damagedReply):
		// One bad key must not start an outage for all the others.
		return fmt.Errorf("a key under the prefix %s is not slowdoor's: %w", s.target.Prefix, err)
	case refusesWrites(err):
		conn.StopWriting(err)
	default:
		conn.End(err)
	}
	return s.Unavailable(conn.Link)
}

// errMoving reports keys whose slot is moving between a Cluster's primaries.
var errMoving = fmt.Errorf("their slot is being moved: %w", store.ErrContended)

// maxSends bounds how often a command that is safe to repeat is sent.
const maxSends = 3

// repeatable returns an exchange that is sent again if its connection breaks.
func repeatable(exchange remote.Exchange) remote.Exchange {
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
	return conn, s.MayRead(conn.Link)
}

// mayWrite returns the error of any outage.
func (s *Store) mayWrite(conn *connection) error { return s.MayWrite(conn.Link) }
