// Package scenario runs the specification of guards and limits against a store.
//
// A scenario is a text file. "== title" starts a case, on a new store, with the
// default guard. A command's output is compared with the "->" lines after it.
// Without any, it must only not be refused and not fail. "#" starts a comment.
//
//	guard NAME {YAML}       make or replace a guard, and use it from now on
//	use NAME
//	advance 5m              move the clock; the span may be negative
//	begin USER IP           leave the attempt in flight; as=NAME keeps it
//	settle NAME OUTCOME     success, failure, cancel or inconclusive
//	fail, login, cancel, inconclusive          begin and settle at once
//	check, record, trust, forget, release      also take USER IP
//	account USER            its names, addresses and devices
//	revoke USER IP          or, with device=JAR, that device
//	clear                   release everything
//	entries [all] [rule=R]  the admin list; user=U and ip=A narrow it to those
//	search TEXT             the locks that a search finds
//	events [KIND...]        those since the last time
//	len, prune
//	settings YAML           one top-level setting, for the guards made afterwards
//	solve NAME              solve the last refusal's challenge; pass=NAME presents it
//	link USER as=NAME       make an unlock link
//	unlock NAME device=JAR  use it
//	limit NAME {YAML}       make a limit, or change it; a.b is a second limiter named a
//	take NAME:KEY...        charge one request to all of them; cost=N, rate=R, and
//	                        reset=yes to be told when the budget is whole again
//	peek, refund, reset     also take NAME:KEY
//
// For USER or IP, "-" is none and "*" is a new one, in a new subnet. An
// argument may be a quoted Go string. Options are realm=R, secret=S (by default
// a new one), device=JAR (where the client keeps its token), odd=yes (the name is
// odd) and xN (N times). A login or trust also takes account=, id=, email=, unique=yes and
// script=yes (it keeps no token).
package scenario

import (
	"embed"
	"io/fs"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

//go:embed rules full formats
var files embed.FS

// A Store is one kind of store under test.
type Store struct {
	// Open returns a store on the given clock. It is empty unless the same
	// place, which is a plain word, has been opened before.
	Open func(place string, now func() time.Time) (*slowdoor.Store, error)

	// Restarts closes and opens the store after every command.
	Restarts bool
}

// Memory is the store that the others have to agree with.
var Memory = Store{Open: func(_ string, now func() time.Time) (*slowdoor.Store, error) {
	return slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: now}), nil
}}

// Run runs the scenarios that hold for every store.
func Run(t *testing.T, store Store) { runDir(t, "rules", store) }

// RunFull runs the scenarios for stores that max_keys bounds.
func RunFull(t *testing.T, store Store) { runDir(t, "full", store) }

func runDir(t *testing.T, dir string, store Store) {
	entries, err := fs.ReadDir(files, dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		for _, c := range readCases(t, file) {
			t.Run(strings.TrimSuffix(entry.Name(), ".txt")+"/"+c.title, func(t *testing.T) { c.run(t, file, newWorld(t, store)) })
		}
	}
}

func (c *testCase) run(t *testing.T, file string, w *world) {
	for _, s := range c.steps {
		s.check(t, file, w.do(s.command))
	}
}

type testCase struct {
	title string
	steps []*step
}

type step struct {
	line    int
	command string
	want    []string
}

func readCases(t *testing.T, file string) []*testCase {
	text, err := files.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var (
		cases []*testCase
		last  *step
	)
	for i, line := range strings.Split(string(text), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, "== "):
			cases, last = append(cases, &testCase{title: line[3:]}), nil
		case strings.HasPrefix(line, "-> ") && last != nil:
			last.want = append(last.want, line[3:])
		case len(cases) == 0:
			t.Fatalf("line %d: a case must start with == and a title", i+1)
		default:
			last = &step{line: i + 1, command: line}
			c := cases[len(cases)-1]
			c.steps = append(c.steps, last)
		}
	}
	return cases
}

func (s *step) check(t *testing.T, file string, lines []string) {
	got, want := strings.Join(lines, "\n-> "), strings.Join(s.want, "\n-> ")
	if s.want == nil {
		if !strings.Contains(got, "refused") && !strings.Contains(got, "error") {
			return
		}
		want = "no refusal and no error"
	}
	if got != want {
		t.Fatalf("%s:%d: %s\ngot:\n-> %s\nwant:\n-> %s", file, s.line, s.command, got, want)
	}
}
