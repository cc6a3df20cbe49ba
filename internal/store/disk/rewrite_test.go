package disk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// openAt returns a store that leaves the writing to the test.
func openAt(t *testing.T, path string) (*Store, store.Space) {
	s, err := Open(Options{Path: path, Now: fuzzClock, PruneInterval: time.Hour, Report: func(string, string) {}})
	noError(t, err)
	t.Cleanup(func() { s.Close() })
	s.stop()
	s.savers.Wait()
	return s, s.Space("login", store.Bounds{MaxKeys: 1 << 20})
}

func contents(t *testing.T, space store.Space) map[store.Key]string {
	cells := map[store.Key]string{}
	noError(t, space.Scan(t.Context(), func(_ int64, key store.Key, value []byte) { cells[key] = string(value) }))
	return cells
}

// afterCrash returns what a store would load if this one were killed now.
func afterCrash(t *testing.T, path string) map[store.Key]string {
	state, err := os.ReadFile(path)
	path = filepath.Join(t.TempDir(), "state.db")
	noError(t, errors.Join(err, os.WriteFile(path, state, 0o600)))
	_, space := openAt(t, path)
	return contents(t, space)
}

func TestChangesDuringARewriteAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s, space := openAt(t, path)
	random := rand.New(rand.NewPCG(1, 1))
	change := func(n int) {
		key := store.Key{Rule: 1, User: [16]byte{byte(random.Uint32()), byte(random.IntN(100))}}
		cells := []store.Cell{{Key: key}}
		noError(t, space.Update(t.Context(), cells, func(now int64) {
			// A quarter of the changes remove their key.
			cells[0] = store.Cell{Key: key, Value: strconv.AppendInt(make([]byte, 40), int64(n), 10), Changed: true, Expires: now + int64(n%4)}
		}))
	}
	for n := range 50_000 {
		change(n)
	}
	for range 3 {
		done := make(chan error, 1)
		go func() { done <- s.rewrite(t.Context()) }()
		for n := 0; len(done) == 0 && n < 100_000; n++ {
			if change(n); n%100 == 0 {
				s.mu.Lock()
				err := s.writeChanges()
				s.mu.Unlock()
				noError(t, err)
			}
		}
		noError(t, errors.Join(<-done, s.sync()))
		if got, want := afterCrash(t, path), contents(t, space); !maps.Equal(got, want) {
			t.Fatalf("the file's %d cells differ from the memory's %d", len(got), len(want))
		}
	}
}

func TestALargeBackupIsWhole(t *testing.T) {
	s, space := openAt(t, filepath.Join(t.TempDir(), "state.db"))
	for n := range uint32(3 * chunksPerWrite * chunkSize / 1000) {
		put(t, space, store.Key{Rule: n}, make([]byte, 1000))
	}
	var backup bytes.Buffer
	path := filepath.Join(t.TempDir(), "backup.db")
	noError(t, s.Backup(t.Context(), &backup))
	noError(t, os.WriteFile(path, backup.Bytes(), 0o600))
	if got, want := afterCrash(t, path), contents(t, space); !maps.Equal(got, want) {
		t.Errorf("the backup's %d cells differ from the memory's %d", len(got), len(want))
	}
}

func TestAFileWhoseSyncHasFailedIsRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s, space := openAt(t, path)
	put(t, space, store.Key{Rule: 1}, []byte("kept"))
	noError(t, s.writeChanges())
	// The sync fails, and the system drops what was written.
	noError(t, errors.Join(s.file.handle.Truncate(headerSize), s.file.handle.Close()))
	if s.sync() == nil || !s.needsRewrite() {
		t.Fatal("the failure has gone unnoticed")
	}
	noError(t, s.Close())
	if got := afterCrash(t, path); len(got) != 1 {
		t.Errorf("the file has %v", got)
	}
}
