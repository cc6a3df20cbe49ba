package memory

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// largeSpace is far more cells than one sample looks at.
const largeSpace = 20_000

// A fullSpace is a space on a fake clock, whose cells are numbered.
type fullSpace struct {
	*space
	t   *testing.T
	now int64
}

func newFullSpace(t *testing.T, keepLive bool, cell func(n int) store.Cell) *fullSpace {
	f := &fullSpace{t: t, now: 1}
	s := New(func() time.Time { return time.UnixMilli(f.now) }, time.Hour)
	t.Cleanup(func() { s.Close() })
	f.space = s.Space("test", store.Bounds{MaxKeys: largeSpace, KeepLive: keepLive}).(*space)
	for n := range largeSpace {
		f.wantWait(0, cell(n), n)
	}
	return f
}

// wantWait writes a cell under each number in one update, and checks how long
// the space refuses that for.
func (f *fullSpace) wantWait(want int64, cell store.Cell, numbers ...int) {
	f.t.Helper()
	cells := make([]store.Cell, len(numbers))
	for i, n := range numbers {
		binary.BigEndian.PutUint64(cells[i].Key.User[:], uint64(n))
	}
	err := f.Update(f.t.Context(), cells, func(int64) {
		for i := range cells {
			cell.Key, cell.Changed, cell.Value = cells[i].Key, true, []byte{byte(cell.Weight)}
			cells[i] = cell
		}
	})
	if full, ok := errors.AsType[*store.FullError](err); ok && full.Wait != want || !ok && (err != nil || want != 0) {
		f.t.Fatalf("cells %v at %d: got %#v, want a wait of %d", numbers, f.now, err, want)
	}
}

func (f *fullSpace) count(weight byte) (n int) {
	err := f.Scan(f.t.Context(), func(_ int64, _ store.Key, value []byte) {
		if value[0] == weight {
			n++
		}
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return n
}

func TestALargeSpaceRefusesOnlyWhenNothingMayGo(t *testing.T) {
	for name, until := range map[string]func(int64) store.Cell{
		"pinned": func(at int64) store.Cell { return store.Cell{PinnedUntil: at, Expires: 1e9} },
		"live":   func(at int64) store.Cell { return store.Cell{Expires: at} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFullSpace(t, name == "live", func(n int) store.Cell { return until(1000 + 10*int64(n)) })
			for n := range 200 {
				// The cell that was next is extended, so the wait is for the one after it.
				f.wantWait(1000+20*int64(n)-f.now, until(1e8), largeSpace+n)
				f.wantWait(0, until(1e8), 2*n)
				f.wantWait(1010+20*int64(n)-f.now, until(1e8), largeSpace+n)
				f.now = 1010 + 20*int64(n)
				f.wantWait(0, until(1e8), largeSpace+n)
			}
		})
	}
}

// Otherwise each refusal of a flood would read every cell.
func TestASearchThatFindsNothingIsRemembered(t *testing.T) {
	pinned := store.Cell{PinnedUntil: 1000, Expires: 2000}
	f := newFullSpace(t, false, func(int) store.Cell { return pinned })
	f.wantWait(999, pinned, largeSpace)
	f.wantWait(0, pinned, 7)
	shards, chunks := 0, 0
	for i := range f.shards {
		sh := &f.shards[i]
		if sh.soonest[store.Ordinary].pinnedUntil <= f.now {
			shards++
		}
		for _, ch := range sh.chunks {
			if ch.soonest.pinnedUntil <= f.now {
				chunks++
			}
		}
	}
	if shards != 1 || chunks != 1 {
		t.Errorf("after one write, the next search has to read %d shards and %d chunks", shards, chunks)
	}
}

func TestAFloodEvictsOnlyLightCells(t *testing.T) {
	const heavyOneIn = 5
	f := newFullSpace(t, false, func(n int) store.Cell {
		if n%heavyOneIn == 0 {
			return store.Cell{Weight: 4, Expires: 1e9}
		}
		return store.Cell{Weight: 1, Expires: 1e9}
	})
	for n := largeSpace; n < 4*largeSpace; n += 7 {
		f.wantWait(0, store.Cell{Weight: 1, Expires: 1e9}, n, n+1, n+2, n+3, n+4, n+5, n+6)
	}
	if heavy, light := f.count(4), f.count(1); heavy != largeSpace/heavyOneIn || heavy+light != largeSpace {
		t.Errorf("%d heavy and %d light cells are left", heavy, light)
	}
}

func TestShuffledReachesEveryNumberOnce(t *testing.T) {
	var want []int
	for n := range 70 {
		if got := slices.Sorted(shuffled(n)); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		want = append(want, n)
	}
}
