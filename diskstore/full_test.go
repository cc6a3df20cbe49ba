//go:build unix

package diskstore_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
)

// fillDisk makes the kernel refuse to grow this process's files, until free is called.
func fillDisk(t *testing.T) (free func()) {
	var before syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: before.Max}))
	return func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
}

func TestAFullDisk(t *testing.T) {
	// The limit would also hit the log that go test keeps for its cache.
	if os.Getenv("SLOWDOOR_TEST_ALONE") == "" {
		alone := exec.Command(os.Args[0], "-test.run=^TestAFullDisk$", "-test.v")
		alone.Env = append(os.Environ(), "SLOWDOOR_TEST_ALONE=1")
		if out, err := alone.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
			t.Errorf("%v:\n%s", err, out)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		var events []slowdoor.EventKind
		p := start(t, diskstore.Config{Dir: t.TempDir(), OnEvent: func(e slowdoor.Event) { events = append(events, e.Kind) }}, slowdoor.Config{})

		free := fillDisk(t)
		for range 5 {
			p.fail(mara, 1)
			time.Sleep(time.Second)
		}
		synctest.Wait()
		locked, health, forgetErr := p.status(mara), p.store.Health(), p.Forget(t.Context(), mara)
		free()
		if locked.Allowed || !health.Down || health.Failures != 5 || !errors.Is(forgetErr, slowdoor.ErrUnavailable) {
			t.Errorf("on a full disk: %+v, %+v, and Forget says %v", locked, health, forgetErr)
		}

		time.Sleep(time.Second)
		if p.afterCrash().status(mara).Allowed || p.store.Health().Down {
			t.Error("the file has not caught up")
		}
		if !slices.Equal(events, []slowdoor.EventKind{slowdoor.EventStoreFailed, slowdoor.EventStoreRecovered}) {
			t.Errorf("the events are %v", events)
		}
	})
}
