package diskstore_test

import (
	"bytes"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

var mara = slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A program is a guard on a store in a directory.
type program struct {
	*slowdoor.Guard
	t     *testing.T
	dir   string
	store *slowdoor.Store
	cfg   slowdoor.Config
}

func start(t *testing.T, disk diskstore.Config, cfg slowdoor.Config) *program {
	t.Helper()
	store, err := diskstore.Open(disk)
	check(t, err)
	t.Cleanup(func() { store.Close() })
	cfg.Store, cfg.Secrets = store, []string{strings.Repeat("s", 32)}
	return &program{Guard: must(slowdoor.New(cfg)), t: t, dir: disk.Dir, store: store, cfg: cfg}
}

func startNew(t *testing.T) *program {
	return start(t, diskstore.Config{Dir: t.TempDir()}, slowdoor.Config{})
}

func stateFile(dir string) string { return filepath.Join(dir, "state.db") }

func dirWith(t *testing.T, state []byte) string {
	dir := t.TempDir()
	check(t, os.WriteFile(stateFile(dir), state, 0o600))
	return dir
}

// afterCrash returns the program that would start if p were killed now.
func (p *program) afterCrash() *program {
	synctest.Wait()
	return start(p.t, diskstore.Config{Dir: dirWith(p.t, must(os.ReadFile(stateFile(p.dir))))}, p.cfg)
}

func (p *program) fail(login slowdoor.Login, times int) {
	for range times {
		must(p.Record(p.t.Context(), login))
	}
}

func (p *program) status(login slowdoor.Login) slowdoor.Status {
	return must(p.Check(p.t.Context(), login))
}

func decoy(n int) slowdoor.Login {
	return slowdoor.Login{User: "decoy" + strconv.Itoa(n), IP: netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})}
}

func TestAnIdleStoreWritesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		daily := slowdoor.LimitConfig{Name: "daily", Rate: must(slowdoor.ParseRate("5/day")), Store: p.store}
		for left := 4; left > 0; left-- {
			p.fail(mara, 1)
			if got := p.afterCrash().status(mara); got.Remaining != left {
				t.Errorf("with %d failures left, a crash leaves %+v", left, got)
			}
		}
		must(must(slowdoor.NewLimiter(daily)).Take(t.Context(), "k", 5))
		daily.Store = p.afterCrash().store
		if got := must(must(slowdoor.NewLimiter(daily)).Peek(t.Context(), "k", 1)); got.Allowed {
			t.Errorf("a crash leaves the limit with %+v", got)
		}
	})
}

func TestABusyStoreBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		for i := range 300 {
			p.fail(decoy(i), 1)
			synctest.Wait()
		}
		p.fail(mara, 5)
		if !p.afterCrash().status(mara).Allowed {
			t.Error("every change has had a write of its own")
		}
		time.Sleep(20 * time.Millisecond)
		if got := p.afterCrash().status(mara); got.Rule != "user_ip" {
			t.Errorf("20 ms later, a crash leaves %+v", got)
		}
	})
}

func TestExpiredNamesLeaveTheFileOfAQuietStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, diskstore.Config{Dir: t.TempDir(), PruneInterval: time.Hour}, slowdoor.Config{})
		p.fail(slowdoor.Login{User: "mara"}, 1)
		for _, want := range []bool{true, false} {
			synctest.Wait()
			if got := bytes.Contains(must(os.ReadFile(stateFile(p.dir))), []byte("mara")); got != want {
				t.Errorf("the name is in the file: %t", got)
			}
			if want {
				time.Sleep(24*time.Hour + time.Second)
			}
		}
	})
}

func TestForgetWaitsForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		thief := slowdoor.Login{User: "mara", Device: must(p.Trust(t.Context(), mara)).Device}
		check(t, p.Forget(t.Context(), mara))
		if lane := p.afterCrash().status(thief).Lane; lane != slowdoor.LaneStranger {
			t.Errorf("after a crash the revoked token is in the %s lane", lane)
		}
	})
}

func TestShortLimitsOutlastACleanStop(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []map[string]bool{{"1/minute": true, "1/30m": true}, {"1/minute": false, "1/30m": false}} {
		store := must(diskstore.Open(diskstore.Config{Dir: dir}))
		for rate, allowed := range want {
			l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: rate, Rate: must(slowdoor.ParseRate(rate)), Store: store}))
			if got := must(l.Take(t.Context(), "k", 1)); got.Allowed != allowed {
				t.Errorf("%s: got %+v", rate, got)
			}
		}
		check(t, store.Close())
	}
}

func TestAFloodKeepsTheFileSmallAndTheCeilingDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, diskstore.Config{Dir: t.TempDir()}, slowdoor.Config{MaxKeys: 2000})
		limit := slowdoor.LimitConfig{Name: "daily", Rate: must(slowdoor.ParseRate("100/day")), Store: p.store}
		daily := must(slowdoor.NewLimiter(limit))
		p.fail(mara, 5)
		odo := slowdoor.Login{User: "odo"}
		p.fail(odo, 1) // lighter than the decoys, so it is dropped and leaves its debt
		for second := range 50 {
			for i := range 300 {
				p.fail(decoy(second*300+i), 2)
			}
			must(daily.Take(t.Context(), "k", 1))
			time.Sleep(time.Second)
		}

		next := p.afterCrash()
		if size := must(os.Stat(stateFile(p.dir))).Size(); size > 4<<20 {
			t.Errorf("the file has %d bytes", size)
		}
		if got, want := must(next.store.Len(t.Context())), must(p.store.Len(t.Context())); got != want {
			t.Errorf("%d of %d keys are back", got, want)
		}
		if got := next.status(mara); got.Allowed {
			t.Errorf("the lock is gone: %+v", got)
		}
		if listed := must(next.Entries(t.Context(), slowdoor.Query{All: true, Search: "odo"})).Entries; len(listed) > 0 {
			t.Fatalf("the flood has not dropped %+v", listed)
		}
		for i := range 9 {
			next.fail(slowdoor.Login{User: "odo", IP: decoy(1_000_000 + i).IP}, 1)
		}
		if got := next.status(odo); got.Rule != "user" {
			t.Errorf("the dropped entry's debt is gone: %+v", got)
		}
		limit.Store = next.store
		if got := must(must(slowdoor.NewLimiter(limit)).Peek(t.Context(), "k", 1)); got.Remaining != 50 {
			t.Errorf("the limit has %d left", got.Remaining)
		}
	})
}

func TestDroppedDebtsStayClearedAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := []slowdoor.Rule{{Name: "user", By: slowdoor.ByUser, Lanes: []slowdoor.Lane{slowdoor.LaneStranger}, Free: 10, Wait: time.Minute, Drain: time.Hour}}
		p := start(t, diskstore.Config{Dir: t.TempDir()}, slowdoor.Config{MaxKeys: 1, Policy: &slowdoor.Policy{Rules: rules}})
		p.fail(mara, 9)
		p.fail(decoy(1), 1)
		before := p.afterCrash().status(mara).Remaining
		must(p.ReleaseAll(t.Context()))
		if after := p.afterCrash().status(mara).Remaining; before != 1 || after != 10 {
			t.Errorf("mara has %d failures left, and %d once the guard is cleared", before, after)
		}
	})
}

func TestOneProcessAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		if _, err := diskstore.Open(diskstore.Config{Dir: p.dir}); err == nil || !strings.Contains(err.Error(), "another process is using it") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAResetOfABriefLimitOutlastsTheNextStop(t *testing.T) {
	cfg := diskstore.Config{Dir: t.TempDir()}
	for i, allowed := range []bool{true, false, true} {
		store := must(diskstore.Open(cfg))
		l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "a", Rate: must(slowdoor.ParseRate("1/minute")), Store: store}))
		if got := must(l.Take(t.Context(), "k", 1)).Allowed; got != allowed {
			t.Errorf("start %d: allowed is %t", i+1, got)
		}
		if !allowed {
			check(t, l.Reset(t.Context(), "k"))
		}
		check(t, store.Close())
	}
}

func TestAStoreWithNoOnEventLogsItsWarnings(t *testing.T) {
	var logged webtest.Log
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // which is where slog's default logger writes

	cfg := diskstore.Config{Dir: t.TempDir()}
	check(t, must(diskstore.Open(cfg)).Close())
	check(t, os.Remove(stateFile(cfg.Dir)))
	check(t, must(diskstore.Open(cfg)).Close())
	if !strings.Contains(logged.String(), "WARN slowdoor: ") {
		t.Errorf("after the loss of its file, it has logged %q", &logged)
	}
}

func TestAGuardWithNoSecretWarns(t *testing.T) {
	store := must(diskstore.Open(diskstore.Config{Dir: t.TempDir()}))
	defer store.Close()
	var said string
	must(slowdoor.New(slowdoor.Config{Store: store, OnEvent: func(e slowdoor.Event) { said = e.Message }})).Close()
	if !strings.Contains(said, "set Secrets") {
		t.Errorf("it said %q", said)
	}
}
