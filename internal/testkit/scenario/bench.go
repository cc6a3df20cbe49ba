package scenario

import (
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
)

// BenchmarkAdmin times the admin calls on a million keys, in a new store on the real clock.
// With "few_locks" the keys are strangers' single failures under the default policy, and
// 200 locks. With "all_locks" each of them is a lock.
func BenchmarkAdmin(b *testing.B, open func(*testing.B) *slowdoor.Store) {
	const keys = 1_000_000
	b.Run("few_locks", func(b *testing.B) {
		guard := benchGuard(b, open(b), slowdoor.DefaultPolicy())
		fill(b, guard, keys/7, 1) // a failure makes seven keys
		fill(b, guard, 200, 4)
		benchCalls(b, guard)
	})
	b.Run("all_locks", func(b *testing.B) {
		policy := slowdoor.LayeredPolicy()
		for i := range policy.Rules {
			policy.Rules[i].MaxFailures = 1
		}
		guard := benchGuard(b, open(b), policy)
		fill(b, guard, keys/3, 1)
		benchCalls(b, guard)
	})
}

// benchGuard lengthens a policy's windows and locks, so that its keys outlast the benchmark.
func benchGuard(b *testing.B, store *slowdoor.Store, policy *slowdoor.Policy) *slowdoor.Guard {
	for i := range policy.Rules {
		if r := &policy.Rules[i]; r.MaxFailures > 0 {
			r.Window, r.Lock, r.MaxLock = max(r.Window, time.Hour), max(r.Lock, time.Hour), max(r.MaxLock, time.Hour)
		}
	}
	guard, err := slowdoor.New(slowdoor.Config{Store: store, Policy: policy, MaxKeys: 2_000_000})
	if err != nil {
		b.Fatal(err)
	}
	return guard
}

func stranger(n int, secret string) slowdoor.Login {
	return slowdoor.Login{
		User: "user" + strconv.Itoa(n) + "@example.org", Secret: secret,
		IP: netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1}),
	}
}

// fill records some failures for each of the first strangers.
func fill(b *testing.B, guard *slowdoor.Guard, strangers, failures int) {
	var (
		next    atomic.Int64
		callers sync.WaitGroup
	)
	for range 64 {
		callers.Go(func() {
			for n := int(next.Add(1)); n <= strangers*failures; n = int(next.Add(1)) {
				if _, err := guard.Record(b.Context(), stranger(n%strangers, strconv.Itoa(n*failures))); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func benchCalls(b *testing.B, guard *slowdoor.Guard) {
	n := 1000
	someone := func() slowdoor.Login {
		n++
		return stranger(n, "")
	}
	list := func(name string, query func() slowdoor.Query) {
		b.Run(name, func(b *testing.B) {
			var page slowdoor.Page
			for b.Loop() {
				var err error
				if page, err = guard.Entries(b.Context(), query()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(page.Entries)), "entries")
			b.ReportMetric(float64(page.Tracked), "tracked")
			b.ReportMetric(float64(page.Locked), "locked")
		})
	}
	list("user", func() slowdoor.Query { return slowdoor.Query{All: true, User: someone().User, SkipTotals: true} })
	list("address", func() slowdoor.Query { return slowdoor.Query{All: true, IP: someone().IP, SkipTotals: true} })
	list("user_with_totals", func() slowdoor.Query { return slowdoor.Query{All: true, User: someone().User} })
	list("page", func() slowdoor.Query { return slowdoor.Query{} })
	list("search", func() slowdoor.Query { return slowdoor.Query{Search: "nobody", Within: 10_000, SkipTotals: true} })
	b.Run("release", func(b *testing.B) {
		for b.Loop() {
			if released, err := guard.Release(b.Context(), slowdoor.Login{User: someone().User}); released == 0 {
				b.Fatal("nothing was released: ", err)
			}
		}
	})
}
