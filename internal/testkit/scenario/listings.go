package scenario

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

// CheckListings fills a guard with some thousands of locks, and checks as they end and are
// released that every indexed listing has what a walk over all entries has.
func CheckListings(t *testing.T, store Store) {
	w := newWorld(t, store)
	w.define("guard", "login {preset: layered, rules: {user_ip: {max_failures: 1}, ip: {max_failures: 1}, subnet: {max_failures: 2}}}")
	random := rand.New(rand.NewPCG(1, 1))
	someone := func() slowdoor.Login {
		// Addresses that share many digits, of each kind that sorts apart.
		n := random.IntN(1000)
		ip := []string{fmt.Sprintf("10.0.%d.%d", n/8, n%8), fmt.Sprintf("2001:db8::%x", n), fmt.Sprintf("::1:%x", n)}[random.IntN(3)]
		return slowdoor.Login{User: fmt.Sprintf("user%03d", random.IntN(200)), IP: netip.MustParseAddr(ip)}
	}
	for round := range 4 {
		for range 600 {
			_, err := w.guard().Record(t.Context(), someone())
			w.must(err)
			w.clock.Add(int64(200 * time.Millisecond))
		}
		for range 20 {
			_, err := w.guard().Release(t.Context(), slowdoor.Login{User: someone().User})
			w.must(err)
		}

		all, who := w.allPages(slowdoor.Query{All: true, Limit: 100_000}), someone()
		want := func(q slowdoor.Query, keep func(slowdoor.Entry) bool) {
			t.Helper()
			kept := slices.DeleteFunc(slices.Clone(all), func(e slowdoor.Entry) bool { return !keep(e) || !q.All && !e.Locked })
			if got := w.allPages(q); !slices.Equal(got, kept) {
				t.Fatalf("round %d: %+v lists %d entries, and a walk has %d such", round, q, len(got), len(kept))
			}
		}
		want(slowdoor.Query{Limit: 97}, func(slowdoor.Entry) bool { return true })
		want(slowdoor.Query{Limit: 5000, Rule: "ip"}, func(e slowdoor.Entry) bool { return e.By == slowdoor.ByIP })
		want(slowdoor.Query{All: true, Limit: 2, User: who.User}, func(e slowdoor.Entry) bool { return e.Label == who.User })
		want(slowdoor.Query{All: true, IP: who.IP}, func(e slowdoor.Entry) bool { return e.Network.Contains(who.IP) })
		for _, within := range []int{0, 150} {
			want(slowdoor.Query{Limit: 7, Search: "user01", Within: within}, func(e slowdoor.Entry) bool { return strings.HasPrefix(e.Label, "user01") })
		}
	}
}

func (w *world) allPages(q slowdoor.Query) (entries []slowdoor.Entry) {
	for q.SkipTotals = true; ; {
		page, err := w.guard().Entries(w.t.Context(), q)
		w.must(err)
		if entries, q.Cursor = append(entries, page.Entries...), page.Next; q.Cursor == "" {
			return entries
		}
	}
}
