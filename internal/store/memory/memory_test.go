package memory_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
)

type modelCell struct {
	value         []byte
	expires, hold int64
	weight        int
}

// The store is compared with a plain map, from which the test works out by
// brute force what may be dropped.
func TestAgainstAModel(t *testing.T) {
	const maxKeys = 50
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		now := int64(1)
		s := memory.New(func() time.Time { return time.UnixMilli(now) }, time.Hour)
		space := s.Space("test", store.Bounds{MaxKeys: maxKeys})
		model := map[store.Key]modelCell{}
		dropped, refused := 0, 0

		for step := range 3000 {
			now += random.Int64N(3)
			maps.DeleteFunc(model, func(_ store.Key, c modelCell) bool { return c.expires <= now })
			if step%100 == 0 {
				if _, err := s.Prune(t.Context()); err != nil {
					t.Fatal(err)
				}
				if n, _ := s.Len(t.Context()); n != len(model) {
					t.Fatalf("seed %d: %d cells after pruning, want %d", seed, n, len(model))
				}
			}

			key := store.Key{Rule: random.Uint32N(3), User: [16]byte{byte(random.IntN(8))}, Addr: [16]byte{byte(random.IntN(8))}}
			value := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(120)) // some fit in their item, and some spill
			next := modelCell{value, now + random.Int64N(400), now + random.Int64N(400) - int64(seed%2)*300, random.IntN(4)}
			cells := []store.Cell{{Key: key}}
			err := space.Update(t.Context(), cells, func(int64) {
				if c, ok := model[key]; ok != (cells[0].Value != nil) || !bytes.Equal(cells[0].Value, c.value) {
					t.Fatalf("seed %d: read %v, want %+v", seed, cells[0].Value, c)
				}
				cells[0] = store.Cell{Key: key, Changed: true, Value: next.value, Expires: next.expires, PinnedUntil: next.hold, Weight: next.weight}
			})

			lightest := -1
			for _, c := range model {
				if c.hold <= now && (lightest < 0 || c.weight < lightest) {
					lightest = c.weight
				}
			}
			_, exists := model[key]
			needsRoom := !exists && next.expires > now && len(model) == maxKeys
			if _, full := errors.AsType[*store.FullError](err); full != (needsRoom && lightest < 0) {
				t.Fatalf("seed %d: got %v with %d cells, the lightest weighing %d", seed, err, len(model), lightest)
			} else if full {
				refused++
				continue
			}
			if model[key] = next; next.expires <= now {
				delete(model, key)
			}

			missing := maps.Clone(model)
			if err := space.Scan(t.Context(), func(_ int64, key store.Key, _ []byte) { delete(missing, key) }); err != nil {
				t.Fatal(err)
			}
			if needsRoom != (len(missing) == 1) || len(missing) > 1 {
				t.Fatalf("seed %d: dropped %v; room was needed: %t", seed, missing, needsRoom)
			}
			for key, c := range missing {
				if c.hold > now || c.weight != lightest {
					t.Fatalf("seed %d: dropped %+v at %d, when the lightest weighed %d", seed, c, now, lightest)
				}
				delete(model, key)
				dropped++
			}
		}
		if s.Close(); dropped == 0 || seed%2 == 0 && refused == 0 {
			t.Errorf("seed %d: %d drops and %d refusals, so the history shows too little", seed, dropped, refused)
		}
	}
}
