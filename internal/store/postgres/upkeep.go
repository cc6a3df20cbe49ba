package postgres

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// announce is the [remote.Driver]'s Announce.
func (s *Store) announce(replica, announcement string) (others []string, err error) {
	table := s.tables.replicas
	own := sql("delete from "+table+" where id = $1", replica)
	if announcement != "" {
		own = sql("insert into "+table+" values ($1, "+serverTime+" + $2, $3) on conflict (id) do update set expires = excluded.expires, announcement = $3",
			replica, remote.AnnouncementLife.Milliseconds(), announcement)
	}
	err = s.call(s.conn.Load(), func(c session) error {
		var other string
		others = nil
		return c.send(begin, own,
			sql("delete from "+table+" where id in (select id from "+table+" where expires <= "+serverTime+" for update skip locked)"),
			sql("select announcement from "+table+" where id <> $1 and expires > "+serverTime, replica).into(&other).then(func() { others = append(others, other) }),
			commit)
	})
	return others, err
}

// upkeep is the [remote.Driver]'s Upkeep. What it finds is an outage, and not a warning.
func (s *Store) upkeep() []string {
	_ = s.call(s.conn.Load(), func(c session) error { return s.checkTables(c, s.target.MaxRows) })
	return nil
}

// errTooManyRows stands in for Valkey's maxmemory. Without it a flood of new names could fill
// the disk of a database that the app needs too.
var errTooManyRows = errors.New("its table is full")

// checkTables returns an error if a newer replica has migrated the tables, or if they have more
// rows than there is room for. That goes by the server's running count, which is a few seconds old.
func (s *Store) checkTables(c session, room int64) error {
	var (
		version int
		rows    int64
		now     int64
	)
	err := c.send(s.selectVersion(&version), sql("select pg_stat_get_live_tuples($1::regclass)", s.tables.state).into(&rows), readClock(&now))
	if err = cmp.Or(err, s.checkVersion(version)); err != nil {
		return err
	}
	if s.Observe(now); rows > room {
		return fmt.Errorf("%w, with about %d rows where max_rows is %d", errTooManyRows, rows, s.target.MaxRows)
	}
	return nil
}

// advise is the [remote.Driver]'s Advise. It says which of the server's settings let the table
// grow without bound.
func (s *Store) advise() (warnings []string) {
	var vacuums, counts bool
	err := s.call(s.conn.Load(), func(c session) error {
		return c.send(sql("select current_setting('autovacuum')::bool, current_setting('track_counts')::bool").into(&vacuums, &counts))
	})
	if err == nil && !vacuums {
		warnings = append(warnings, "Postgres's autovacuum is off, so the room of pruned rows is not used again; turn it on")
	}
	if err == nil && !counts {
		warnings = append(warnings, "Postgres's track_counts is off, so neither max_rows nor autovacuum bounds the table; turn it on")
	}
	return warnings
}
