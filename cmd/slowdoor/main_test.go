package main

import (
	"flag"
	"net"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"slowdoor": main}) }

func TestScripts(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { taken.Close() })

	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("SLOWDOOR_STATE_DIR", env.WorkDir)
			env.Setenv("TAKEN", taken.Addr().String())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command and checks its exit status, as in "exits 2 slowdoor serve".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want := "exit status " + args[0]
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != want {
		ts.Fatalf("got %v, want %s", err, strconv.Quote(want))
	}
}
