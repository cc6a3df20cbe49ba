package app

import (
	"errors"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// FuzzBlocks reads bytes as the stored blocks, and compares their index with a
// walk over their list.
func FuzzBlocks(f *testing.F) {
	f.Add("\x01" + `[{"user":"a","until":11400000000000}]`)
	f.Add("\x01" + `[{"until":1900000001000}]`)
	f.Add("\x01" + `[{"realm":"a","user":"MARA","until":1900000001000},{"range":"192.0.2.1-192.0.2.9","until":1900000002000}]`)
	clock := func() time.Time { return time.Unix(1_900_000_000, 0) }
	s := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: clock})
	defer s.Close()

	f.Fuzz(func(t *testing.T, record string) {
		set := openBlocks(s, clock)
		defer set.close()
		plant(t, set, record)
		list, err := set.list(t.Context())
		if err != nil && !errors.Is(err, wire.ErrDamaged) {
			t.Error(err)
		}
		for _, b := range list {
			login, want := subject{Login: slowdoor.Login{Realm: b.Realm, User: b.User, IP: b.Range.To()}, users: b.Users}, time.Duration(0)
			for _, other := range list {
				if other.covers(login) {
					want = max(want, other.Left)
				}
			}
			if got := set.wait(login); got != want || got <= 0 {
				t.Errorf("%+v waits %v, and by the list %v", login, got, want)
			}
		}
	})
}
