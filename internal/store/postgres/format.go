package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// tables are the quoted names of the schema and of its tables. Those have a prefix, since
// the schema may be one of the app's.
type tables struct{ schema, format, state, replicas string }

const formatTable = "slowdoor_format"

func tablesIn(schema string) tables {
	in := func(name string) string { return pgx.Identifier{schema, name}.Sanitize() }
	return tables{pgx.Identifier{schema}.Sanitize(), in(formatTable), in("slowdoor_state"), in("slowdoor_replicas")}
}

// migrations returns the statements that make each version of the format from the one
// before. A version that has been released never changes.
func (t tables) migrations() [][]statement {
	return [][]statement{{
		// It has one row. Pruned is when a replica last began to prune.
		sql("create table " + t.format + " (version int4 not null, pruned int8 not null)"),
		sql("insert into " + t.format + " values (0, 0)"),

		// An update that changes no indexed column, and finds room in its page, touches no index
		// and needs no vacuum. So the pages are left a third empty, and expires has no index.
		// keys.go describes key, heavy and pair.
		sql("create table " + t.state + ` (key bytea primary key, expires int8 not null,
			heavy bool not null, pair bool not null, value bytea not null) with (fillfactor = 70)`),
		sql("create index slowdoor_state_heavy on " + t.state + " (key) where heavy"),
		sql("create index slowdoor_state_pairs on " + t.state + " (" + addressInKey + ", key) where pair"),

		sql("create table " + t.replicas + " (id text primary key, expires int8 not null, announcement text not null)"),
	}}
}

var errNewerFormat = errors.New("a newer version of slowdoor has written its tables")

func (s *Store) checkVersion(version int) error {
	if own := len(s.tables.migrations()); version > own {
		return fmt.Errorf("%w: the schema %s is in format %d, and this version knows up to %d", errNewerFormat, s.target.Schema, version, own)
	}
	return nil
}

// migrationLock is the second half of an advisory lock's number. Those of rows are not negative.
const migrationLock = -1

// migrate brings the tables up to this version, in one transaction. If they are there
// already it only reads, which needs no right to create anything.
func (s *Store) migrate(c session) error {
	c.timeout = s.connectTimeout()
	migrations := s.tables.migrations()
	if _, version, err := s.readVersion(c); err != nil || version == len(migrations) {
		return err
	}

	// Replicas that start together take turns, and the later ones find the work done.
	c.timeout = s.slowTimeout()
	if err := c.send(begin, endIfIdle(c.timeout/2), sql("select pg_advisory_xact_lock($1, $2)", s.lockClass, int32(migrationLock))); err != nil {
		return err
	}
	hasSchema, version, err := s.readVersion(c)
	if err != nil {
		return err
	}
	var steps []statement
	if !hasSchema { // even with IF NOT EXISTS, this needs a right that the schema's owner may lack
		steps = append(steps, sql("create schema "+s.tables.schema))
	}
	for _, migration := range migrations[version:] {
		steps = append(steps, migration...)
	}
	return c.send(append(steps, sql("update "+s.tables.format+" set version = $1", int32(len(migrations))), commit)...)
}

// readVersion returns zero if there are no tables yet.
func (s *Store) readVersion(c session) (hasSchema bool, version int, err error) {
	var hasTables bool
	err = c.send(sql(`select exists (select from pg_catalog.pg_namespace where nspname = $1),
		exists (select from pg_catalog.pg_tables where schemaname = $1 and tablename = $2)`, s.target.Schema, formatTable).into(&hasSchema, &hasTables))
	if err == nil && hasTables {
		err = c.send(s.selectVersion(&version))
	}
	if err != nil {
		return false, 0, err
	}
	return hasSchema, max(0, version), s.checkVersion(version)
}

func (s *Store) selectVersion(version *int) statement {
	return sql("select version from " + s.tables.format).into(version)
}
