package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// A connection is a pool that has reached the server. After an outage the store makes a new
// pool of its own, since the old one's connections may be to a server that is gone for good.
type connection struct {
	*remote.Link
	pool *pgxpool.Pool
}

// connectTimeout covers TLS and the login, or the wait for a connection that the app is using.
func (s *Store) connectTimeout() time.Duration { return max(s.target.Timeout, 2*time.Second) }

// slowTimeout is for statements that may read the whole table, and that no decision waits for.
func (s *Store) slowTimeout() time.Duration { return max(s.target.Timeout, 30*time.Second) }

// connect is the [remote.Driver]'s Connect.
func (s *Store) connect(ctx context.Context) (err error) {
	conn, room := s.conn.Load(), s.target.MaxRows
	if conn != nil && conn.Alive.Err() == nil {
		if errors.Is(context.Cause(conn.Writable), errTooManyRows) {
			room -= room / 10 // or the outage would end and begin again with each row that is pruned
		}
		conn = &connection{conn.Renewed(), conn.pool}
	} else if conn, err = s.dial(ctx); err != nil {
		s.conn.Store(&connection{Link: remote.FailedLink(err)})
		return err
	}

	if err := s.use(conn, func(c session) error { return s.probe(c, room) }); err != nil {
		conn.fail(err)
	}
	if hasCode(context.Cause(conn.Writable), readOnly) && s.target.Pool == nil {
		conn.pool.Reset() // the host's name may lead to a new primary by the next try
	}
	s.conn.Store(conn)
	return context.Cause(conn.Alive)
}

// dial returns a connection to a server that has this version's tables.
func (s *Store) dial(ctx context.Context) (_ *connection, err error) {
	conn := &connection{remote.NewLink(ctx), s.target.Pool}
	if conn.pool == nil {
		if conn.pool, err = pgxpool.NewWithConfig(conn.Alive, s.target.Config.Copy()); err != nil {
			conn.End(err)
			return nil, err
		}
		context.AfterFunc(conn.Alive, conn.pool.Close)
	}
	if err := s.use(conn, s.migrate); err != nil {
		conn.End(err)
		return nil, context.Cause(conn.Alive)
	}
	return conn, nil
}

// probe checks that there is room, and that the server takes a write as quickly as it
// will have to afterwards.
func (s *Store) probe(c session, room int64) error {
	if err := s.checkTables(c, room); err != nil {
		return err
	}
	key := []byte{probeKind}
	return c.send(begin,
		sql("insert into "+s.tables.state+" values ($1, 0, false, false, '') on conflict (key) do update set expires = 0", key),
		sql("delete from "+s.tables.state+" where key = $1", key),
		commit)
}

// A session is one of a pool's connections, while it is in use.
type session struct {
	link    *remote.Link
	conn    *pgxpool.Conn
	timeout time.Duration
}

// send is one round trip, which ends the link if it takes too long. A caller cannot cancel
// it, so that a client who hangs up cannot leave a write in doubt.
func (c session) send(statements ...statement) error {
	return c.link.Timed(c.timeout, func(ctx context.Context) error { return send(ctx, c.conn.Conn(), statements...) })
}

// errInDoubt marks the error of a write that may have been made, and must not be sent again.
var errInDoubt = errors.New("a write got no answer")

// use runs some work in a session. If its connection breaks, as each idle one does after a
// restart of the server, the work runs again on another, unless it returns [errInDoubt].
func (s *Store) use(conn *connection, work func(session) error) error {
	for tries := int32(0); ; tries++ {
		c := session{link: conn.Link, timeout: s.target.Timeout}
		err := conn.Timed(s.connectTimeout(), func(ctx context.Context) (err error) {
			c.conn, err = conn.pool.Acquire(ctx)
			return err
		})
		if err != nil {
			return err
		}
		broke, err := c.run(work)
		if err == nil || !broke || errors.Is(err, errInDoubt) || conn.Alive.Err() != nil || tries == conn.pool.Stat().MaxConns() {
			return err
		}
	}
}

func (c session) run(work func(session) error) (broke bool, err error) {
	defer c.conn.Release() // the pool closes a connection that is still in a transaction
	err = work(c)
	if isContention(err) && !c.conn.Conn().IsClosed() && c.conn.Conn().PgConn().TxStatus() != 'I' {
		_ = c.send(sql("rollback")) // it only saves the connection
	}
	return c.conn.Conn().IsClosed(), err
}

// call is use, with the errors of a store. If the server cannot do the work, an outage
// begins, in which every call fails at once. If it only takes no writes, reading goes on.
func (s *Store) call(conn *connection, work func(session) error) error {
	if conn.Alive.Err() != nil {
		return s.Unavailable(conn.Link)
	}
	switch err := s.use(conn, work); {
	case err == nil, errors.Is(err, store.ErrUnavailable):
		return err
	case isContention(err):
		return store.ErrContended
	default:
		conn.fail(err)
		return s.Unavailable(conn.Link)
	}
}

func (conn *connection) fail(err error) {
	if refusesWrites(err) {
		conn.StopWriting(err)
	} else {
		conn.End(err)
	}
}

// slowCall is one round trip that no decision waits for. ctx only ends the wait for its turn.
func (s *Store) slowCall(ctx context.Context, statements ...statement) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.slowCalls <- struct{}{}:
		defer func() { <-s.slowCalls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.call(s.conn.Load(), func(c session) error {
		c.timeout = s.slowTimeout()
		return c.send(statements...)
	})
}
