//go:build unix

package diskstore_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/disk"
)

// fillDisk makes the kernel refuse to write this process's files past a size, until
// free is called.
func fillDisk(t *testing.T, size uint64) (free func()) {
	var before syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	return func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
}

// alone runs a test in a process of its own, on a fake clock. The limit of fillDisk
// would also hit the log that go test keeps for its cache.
func alone(t *testing.T, test func(*testing.T)) {
	if os.Getenv("SLOWDOOR_TEST_ALONE") != "" {
		synctest.Test(t, test)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), "SLOWDOOR_TEST_ALONE=1")
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestAFullDisk(t *testing.T) {
	alone(t, func(t *testing.T) {
		var events []slowdoor.EventKind
		p := start(t, diskstore.Config{Dir: t.TempDir(), OnEvent: func(e slowdoor.Event) { events = append(events, e.Kind) }}, slowdoor.Config{})

		free := fillDisk(t, 100) // so that a write is cut short
		for range 5 {
			p.fail(mara, 1)
			time.Sleep(time.Second)
		}
		synctest.Wait()
		locked, health, forgetErr := p.status(mara), p.store.Health(), p.Forget(t.Context(), mara)
		var backup bytes.Buffer
		check(t, store.Of(p.store).Backend.(*disk.Store).Backup(t.Context(), &backup))
		free()
		if locked.Allowed || !health.Down || health.Failures != 6 || !errors.Is(forgetErr, slowdoor.ErrUnavailable) {
			t.Errorf("on a full disk: %+v, %+v, and Forget says %v", locked, health, forgetErr)
		}
		if start(t, diskstore.Config{Dir: dirWith(t, backup.Bytes())}, p.cfg).status(mara).Allowed {
			t.Error("a backup lacks what the disk had no room for")
		}
		p.afterCrash() // half a write is no damage

		time.Sleep(time.Second)
		if p.afterCrash().status(mara).Allowed || p.store.Health().Down {
			t.Error("the file has not caught up")
		}
		if !slices.Equal(events, []slowdoor.EventKind{slowdoor.EventStoreFailed, slowdoor.EventStoreRecovered}) {
			t.Errorf("the events are %v", events)
		}
	})
}

func TestAFirstStartOnAFullDisk(t *testing.T) {
	alone(t, func(t *testing.T) {
		for _, room := range []uint64{0, 1, 39} {
			cfg := diskstore.Config{Dir: t.TempDir()}
			free := fillDisk(t, room)
			_, err := diskstore.Open(cfg)
			free()
			if err == nil || errors.Is(err, disk.ErrDamaged) || !strings.Contains(err.Error(), "free space") {
				t.Errorf("with room for %d bytes: got %v", room, err)
			}
			start(t, cfg, slowdoor.Config{})
		}
	})
}

func TestAnUpgradeOnAFullDiskLosesNothing(t *testing.T) {
	alone(t, func(t *testing.T) {
		tr := newTrial(t)
		tr.cfg.Dir = dirWith(t, releasedFile())
		free := fillDisk(t, 1000)
		_, err := diskstore.Open(tr.cfg)
		free()
		if err == nil || !bytes.Equal(must(os.ReadFile(stateFile(tr.cfg.Dir))), releasedFile()) {
			t.Errorf("got %v, or the file has changed", err)
		}
	})
}

func TestARestartOnAFullDisk(t *testing.T) {
	alone(t, func(t *testing.T) {
		p := startNew(t)
		p.fail(mara, 5)
		check(t, p.store.Close())
		defer fillDisk(t, 0)()
		if start(t, diskstore.Config{Dir: p.dir}, p.cfg).status(mara).Allowed {
			t.Error("the lock is gone")
		}
	})
}

func TestAnUnlockLinkWorksOnAFullDisk(t *testing.T) {
	alone(t, func(t *testing.T) {
		var used int
		p := start(t, diskstore.Config{Dir: t.TempDir()}, slowdoor.Config{OnEvent: func(e slowdoor.Event) {
			if e.Kind == slowdoor.EventUnlockLinkUsed {
				used++
			}
		}})
		link := must(p.UnlockToken(t.Context(), mara))
		free := fillDisk(t, 1)
		result, err := p.Unlock(t.Context(), link, slowdoor.Login{})
		free()
		if lane := p.status(slowdoor.Login{User: "mara", Device: result.Device}).Lane; err != nil || lane != slowdoor.LaneDevice || used != 1 {
			t.Errorf("got %v, the %s lane and %d events", err, lane, used)
		}
		time.Sleep(time.Second)
		for _, p := range []*program{p, p.afterCrash()} {
			if _, err := p.Unlock(t.Context(), link, slowdoor.Login{}); !errors.Is(err, slowdoor.ErrNotFound) {
				t.Errorf("a second use gives %v", err)
			}
		}
	})
}

func TestTheStoreCanBeClosedFromItsOwnEvent(t *testing.T) {
	alone(t, func(t *testing.T) {
		var p *program
		closed := make(chan error)
		p = start(t, diskstore.Config{Dir: t.TempDir(), OnEvent: func(slowdoor.Event) { closed <- p.store.Close() }}, slowdoor.Config{})
		defer fillDisk(t, 1)()
		p.fail(mara, 1)
		if err := <-closed; err == nil {
			t.Error("Close does not say that a change is unsaved")
		}
	})
}
