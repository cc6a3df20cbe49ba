package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// A statement is SQL with its arguments, and what to do with its rows.
type statement struct {
	sql     string
	args    []any
	dest    []any  // each row is scanned into these
	eachRow func() // and then this is called, if it is set
}

func sql(text string, args ...any) statement { return statement{sql: text, args: args} }

func (st statement) into(dest ...any) statement {
	st.dest = dest
	return st
}

func (st statement) then(eachRow func()) statement {
	st.eachRow = eachRow
	return st
}

// Under a stricter level, which may be a database's default, a statement would not see
// what was committed while its transaction waited for a lock.
var (
	begin  = sql("begin isolation level read committed")
	commit = sql("commit")
)

// setLocal changes a setting until the transaction ends.
func setLocal(name, value string) statement {
	return sql("select set_config($1, $2, true)", name, value)
}

// serverTime is in Unix milliseconds. Unlike now(), it moves during a transaction.
const serverTime = "floor(extract(epoch from clock_timestamp()) * 1000)::int8"

func readClock(now *int64) statement { return sql("select " + serverTime).into(now) }

var binaryFormat = []int16{pgtype.BinaryFormatCode}

// send runs statements in one round trip. Unless they begin a transaction, they are one.
//
// [pgx.Conn.SendBatch] would prepare them if the app's pool is set to, as it is by default,
// and PgBouncer before 1.21 cannot carry prepared statements.
func send(ctx context.Context, conn *pgx.Conn, statements ...statement) error {
	var (
		batch pgconn.Batch
		types = conn.TypeMap()
	)
	for _, st := range statements {
		values, oids := make([][]byte, len(st.args)), make([]uint32, len(st.args))
		for i, arg := range st.args {
			t, ok := types.TypeForValue(arg)
			if !ok {
				return fmt.Errorf("pgx has no type for %T", arg)
			}
			var err error
			if values[i], err = types.Encode(t.OID, pgtype.BinaryFormatCode, arg, []byte{}); err != nil {
				return err
			}
			oids[i] = t.OID
		}
		batch.ExecParams(st.sql, values, oids, binaryFormat, binaryFormat)
	}

	results := conn.PgConn().ExecBatch(ctx, &batch)
	for i := 0; results.NextResult(); i++ {
		if err := statements[i].read(pgx.RowsFromResultReader(types, results.ResultReader())); err != nil {
			_ = results.Close() // it would repeat the error
			return err
		}
	}
	return results.Close()
}

func (st *statement) read(rows pgx.Rows) error {
	defer rows.Close()
	for st.dest != nil && rows.Next() {
		if err := rows.Scan(st.dest...); err != nil {
			return err
		}
		if st.eachRow != nil {
			st.eachRow()
		}
	}
	rows.Close()
	return rows.Err()
}
