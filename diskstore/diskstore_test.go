package diskstore_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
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

func TestACrashLosesOnlyTheLastMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		p.fail(mara, 5)
		if !p.afterCrash().status(mara).Allowed {
			t.Error("a decision waited for the disk")
		}
		time.Sleep(time.Second)
		if got := p.afterCrash().status(mara); got.Rule != "user_ip" || got.RetryAfter != 299*time.Second {
			t.Errorf("a second later, a crash leaves %+v", got)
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

func TestOnlyLongLimitsAreSaved(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []map[string]bool{{"1/59m": true, "1/hour": true}, {"1/59m": true, "1/hour": false}} {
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

func TestOneProcessAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		if _, err := diskstore.Open(diskstore.Config{Dir: p.dir}); err == nil || !strings.Contains(err.Error(), "another process is using it") {
			t.Errorf("got %v", err)
		}
	})
}

// openUnharmed opens a state file, and checks that an error has left it as it was.
func openUnharmed(t *testing.T, state []byte) (*slowdoor.Store, error) {
	t.Helper()
	dir := dirWith(t, state)
	store, err := diskstore.Open(diskstore.Config{Dir: dir})
	if err != nil && (!bytes.Equal(must(os.ReadFile(stateFile(dir))), state) || !strings.Contains(err.Error(), dir)) {
		t.Errorf("the file has changed, or is not named in %q", err)
	}
	return store, err
}

func TestDamageIsAnErrorAndNeverALoss(t *testing.T) {
	p := startNew(t)
	for i := range 300 {
		p.fail(decoy(i), 1)
	}
	keys := must(p.store.Len(t.Context()))
	check(t, p.Forget(t.Context(), mara))
	// bbolt answers damage to its newest header by using the one before, as after
	// a crash. This last write is all that can be lost that way.
	check(t, p.Forget(t.Context(), mara))
	check(t, p.store.Close())
	whole := must(os.ReadFile(stateFile(p.dir)))
	used := len(bytes.TrimRight(whole, "\x00"))

	damaged := map[string][]byte{"text": []byte("not a database\n")}
	random := rand.New(rand.NewPCG(1, 1))
	for page := 0; page < used; page += 4096 {
		edit := func(how string, change func(page []byte)) {
			state := bytes.Clone(whole)
			change(state[page : page+4096])
			damaged[fmt.Sprint(how, " at ", page)] = state
		}
		edit("zeros", func(b []byte) { clear(b) })
		edit("a flipped bit", func(b []byte) { b[random.IntN(4096)] ^= 1 << random.IntN(8) })
		for i := range 4 {
			edit(fmt.Sprint("a bad head ", i), func(b []byte) { b[random.IntN(64)] ^= 1 << random.IntN(8) })
		}
		damaged[fmt.Sprint("cut at ", page+100)] = whole[:page+100]
	}
	refused := 0
	for how, state := range damaged {
		store, err := openUnharmed(t, state)
		if err != nil {
			if refused++; !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s: %v", how, err)
			}
			continue
		}
		if got := must(store.Len(t.Context())); got != keys+1 {
			t.Errorf("%s: it opens with %d of %d keys", how, got, keys+1)
		}
		check(t, store.Close())
	}
	if refused < len(damaged)/2 {
		t.Errorf("only %d of %d files were refused", refused, len(damaged))
	}
}

func TestAnotherFormatIsLeftAlone(t *testing.T) {
	for bucket, want := range map[string]string{"meta": "a newer slowdoor wrote it, in format 2", "other": "is not slowdoor's"} {
		path := stateFile(t.TempDir())
		db := must(bbolt.Open(path, 0o600, nil))
		check(t, db.Update(func(tx *bbolt.Tx) error {
			return must(tx.CreateBucket([]byte(bucket))).Put([]byte("version"), binary.BigEndian.AppendUint64(nil, 2))
		}))
		check(t, db.Close())
		if _, err := openUnharmed(t, must(os.ReadFile(path))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALimitThatBecomesShortLeavesTheFile(t *testing.T) {
	cfg := diskstore.Config{Dir: t.TempDir()}
	for i, rate := range []string{"1/day", "1/30m", "1/30m"} {
		store := must(diskstore.Open(cfg))
		l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "a", Rate: must(slowdoor.ParseRate(rate)), Store: store}))
		if got := must(l.Take(t.Context(), "k", 1)).Allowed; got != (i != 1) {
			t.Errorf("start %d: allowed is %t", i+1, got)
		}
		check(t, store.Close())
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
