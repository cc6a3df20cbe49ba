package diskstore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/disk"
)

// A trial opens one state file after another in one directory.
type trial struct {
	t        *testing.T
	cfg      diskstore.Config
	warnings []string
}

func newTrial(t *testing.T) *trial {
	tr := &trial{t: t}
	tr.cfg = diskstore.Config{
		Dir:     t.TempDir(),
		Now:     func() time.Time { return time.Unix(1, 0) }, // so that nothing has expired
		OnEvent: func(e slowdoor.Event) { tr.warnings = append(tr.warnings, e.Message) },
	}
	return tr
}

// open returns the login guard's cells, and checks that an error has left the file as it was.
func (tr *trial) open(state []byte) (map[store.Key]string, error) {
	tr.t.Helper()
	path := stateFile(tr.cfg.Dir)
	check(tr.t, errors.Join(os.RemoveAll(path), os.WriteFile(path, state, 0o600))) // a truncation would wait for the disk
	s, err := diskstore.Open(tr.cfg)
	if err != nil {
		if !bytes.Equal(must(os.ReadFile(path)), state) || !strings.Contains(err.Error(), path) {
			tr.t.Errorf("the file has changed, or is not named in %q", err)
		}
		return nil, err
	}
	cells := map[store.Key]string{}
	check(tr.t, store.Of(s).Space("login", store.Bounds{}).Scan(tr.t.Context(), func(_ int64, key store.Key, value []byte) {
		cells[key] = string(value)
	}))
	check(tr.t, s.Close())
	return cells, nil
}

// busyDay returns the file of a store that has written many times, and last a revocation.
func busyDay(t *testing.T) (file, backup []byte) {
	p := startNew(t)
	for i := range 40 {
		p.fail(decoy(i), 1)
		if i%4 == 3 {
			check(t, p.Forget(t.Context(), decoy(i)))
		}
	}
	var b bytes.Buffer
	check(t, store.Of(p.store).Backend.(*disk.Store).Backup(t.Context(), &b))
	check(t, p.store.Close())
	return must(os.ReadFile(stateFile(p.dir))), b.Bytes()
}

// releasedFile is one that the first release wrote, with branch pages and free ones.
func releasedFile() []byte { return must(os.ReadFile(filepath.Join("testdata", "v1", "larger.db"))) }

func flipped(state []byte, bit int) []byte {
	state = bytes.Clone(state)
	state[bit/8] ^= 1 << (bit % 8)
	return state
}

func TestEveryFlippedBitAndEveryCutIsRefused(t *testing.T) {
	file, backup := busyDay(t)
	tr, random := newTrial(t), rand.New(rand.NewPCG(1, 1))
	for name, whole := range map[string][]byte{"the state file": file, "a backup": backup} {
		if cells := must(tr.open(whole)); len(cells) < 200 {
			t.Fatalf("%s has only %d cells", name, len(cells))
		}
		refuse := func(state []byte, how string, where int) {
			if _, err := tr.open(state); !errors.Is(err, disk.ErrDamaged) {
				t.Errorf("%s, %s %d: got %v", name, how, where, err)
			}
		}
		for bit := range 48 * 8 { // the header, and the first frame's length
			refuse(flipped(whole, bit), "flipped at bit", bit)
		}
		for range 1000 {
			bit := random.IntN(8 * len(whole))
			refuse(flipped(whole, bit), "flipped at bit", bit)
		}
		for n := range 100 {
			for _, size := range []int{n, len(whole) - 1 - n, random.IntN(len(whole))} {
				refuse(whole[:size], "cut to", size)
			}
			from := random.IntN(len(whole) - 8)
			refuse(append(bytes.Clone(whole[:from]), make([]byte, len(whole)-from)...), "zeros from", from)
		}
	}
}

func TestDamageToFormat1IsAnErrorAndNeverALoss(t *testing.T) {
	const page = 4096
	whole, tr, random := releasedFile(), newTrial(t), rand.New(rand.NewPCG(1, 1))
	want := must(tr.open(whole))
	if again := must(tr.open(must(os.ReadFile(stateFile(tr.cfg.Dir))))); len(want) != 420 || !maps.Equal(again, want) {
		t.Fatalf("it has %d cells, and %d in the new format", len(want), len(again))
	}

	// A sound file is rewritten, which takes two syncs. Leaving the unused end out, and
	// aiming at the heads of pages, spends the tries where they can do harm.
	used, refused := len(bytes.TrimRight(whole, "\x00")), 0
	try := func(state []byte, how string) {
		got, err := tr.open(state)
		if errors.Is(err, disk.ErrDamaged) {
			refused++
		} else if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: %d of %d cells, and %v", how, len(got), len(want), err)
		}
	}
	tries := 1000
	if testing.Short() {
		tries = 100
	}
	for i := range tries {
		bit := random.IntN(8 * used)
		if i%2 == 0 {
			bit = bit/(8*page)*8*page + random.IntN(8*128)
		}
		try(flipped(whole, bit), fmt.Sprint("flipped at bit ", bit))
	}
	for at := 0; at < used; at += page {
		try(flipped(whole, 8*(at+15)+6), fmt.Sprint("a huge count of further pages at ", at))
		try(whole[:at], fmt.Sprint("cut to ", at))
	}
	t.Logf("%d were refused", refused)
	for _, header := range []int{0, page} {
		if _, err := tr.open(flipped(whole, 8*(header+64))); !errors.Is(err, disk.ErrDamaged) {
			t.Errorf("with a bad header at %d: got %v", header, err)
		}
	}
}

func TestFormat1IsNotTakenFromARunningServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := dirWith(t, releasedFile())
		lock := flock.New(stateFile(dir)) // as that server holds it
		check(t, lock.Lock())
		defer lock.Close()
		if _, err := diskstore.Open(diskstore.Config{Dir: dir}); !errors.Is(err, disk.ErrInUse) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPowerFailureCostsOnlyWhatWasNotSyncedAndIsReported(t *testing.T) {
	var synced, written []byte
	synctest.Test(t, func(t *testing.T) {
		p := startNew(t)
		check(t, p.Forget(t.Context(), mara))
		synctest.Wait()
		synced = must(os.ReadFile(stateFile(p.dir)))
		p.fail(mara, 1) // the next sync is a second away
		synctest.Wait()
		written = must(os.ReadFile(stateFile(p.dir)))
	})
	tr := newTrial(t)
	want := must(tr.open(synced))
	for _, state := range [][]byte{
		written[:len(synced)], written[:len(synced)+20], append(bytes.Clone(written[:len(synced)]), make([]byte, 4096)...),
	} {
		tr.warnings = nil
		if got := must(tr.open(state)); !maps.Equal(got, want) || len(tr.warnings) != 1 || !strings.Contains(tr.warnings[0], "power failure") {
			t.Errorf("%d of %d cells, and the warnings %q", len(got), len(want), tr.warnings)
		}
	}
	if _, err := tr.open(written[:len(synced)-1]); !errors.Is(err, disk.ErrDamaged) {
		t.Errorf("with a part of the revocation gone: got %v", err)
	}

	// A crash between the records and the header leaves bytes that never counted.
	tr.warnings = nil
	if got := must(tr.open(append(bytes.Clone(synced), written[len(synced):len(synced)+20]...))); !maps.Equal(got, want) || tr.warnings != nil {
		t.Errorf("%d of %d cells, and the warnings %q", len(got), len(want), tr.warnings)
	}
}

func TestAMissingFileIsReportedUnlessTheDirectoryIsNew(t *testing.T) {
	tr := newTrial(t)
	for want := range 2 {
		check(t, must(diskstore.Open(tr.cfg)).Close())
		if len(tr.warnings) != want {
			t.Errorf("after start %d the warnings are %q", want+1, tr.warnings)
		}
		check(t, os.Remove(stateFile(tr.cfg.Dir)))
	}
}

func TestAnotherFormatIsLeftAlone(t *testing.T) {
	newer := append([]byte("slowdoor\x00\x00\x00\x03"), make([]byte, 24)...)
	for want, state := range map[string][]byte{
		"a newer slowdoor wrote it, in format 3": binary.BigEndian.AppendUint32(newer, crc32.ChecksumIEEE(newer)),
		"is not slowdoor's":                      bytes.Repeat([]byte("some notes\n"), 10),
	} {
		if _, err := newTrial(t).open(state); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
