//go:build unix

package postgres_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

var newFormat = flag.String("write-format", "", "write the fixture of a new format, such as v2")

// A dump is the SQL that makes a store's schema again, and the device tokens that go with it.
type dump struct {
	SQL    []string          `json:"sql"`
	Tokens map[string]string `json:"tokens"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dumpQuery takes the tables and indexes from the catalog, so that a fixture does not
// depend on the migrations that it tests.
const dumpQuery = `select array['create schema fixture']
	|| array(select format('create table %s (%s)%s', c.oid::regclass,
			(select string_agg(format('%I %s not null', attname, format_type(atttypid, atttypmod)), ', ' order by attnum)
				from pg_attribute where attrelid = c.oid and attnum > 0),
			' with (' || array_to_string(reloptions, ', ') || ')')
		from pg_class c where relnamespace = 'fixture'::regnamespace and relkind = 'r' order by relname)
	|| array(select indexdef from pg_indexes where schemaname = 'fixture' order by indexname)
	|| array(select format('insert into fixture.slowdoor_format select (%L::fixture.slowdoor_format).*', f) from fixture.slowdoor_format f)
	|| array(select format('insert into fixture.slowdoor_state select (%L::fixture.slowdoor_state).*', s) from fixture.slowdoor_state s order by key)`

func TestEveryReleasedFormatOpens(t *testing.T) {
	server := pgtest.Start(t)
	store := onFakeClock(server.URL() + "&schema=fixture")
	if *newFormat != "" {
		d := dump{Tokens: scenario.WriteFormat(t, *newFormat, store), SQL: pgtest.Value[[]string](server, dumpQuery)}
		text, err := json.MarshalIndent(d, "", " ")
		check(t, err)
		check(t, os.WriteFile(filepath.Join("testdata", *newFormat+".json"), append(text, '\n'), 0o644))
	}
	for _, file := range scenario.Fixtures(t, "*.json") {
		format := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(format, func(t *testing.T) {
			text, err := os.ReadFile(file)
			check(t, err)
			var d dump
			check(t, json.Unmarshal(text, &d))
			server.Do(append([]string{"drop schema if exists fixture cascade"}, d.SQL...)...)
			scenario.ReadFormat(t, format, store, d.Tokens)
		})
	}
}
