package slowdoor_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestListingsAgreeWithAWalk(t *testing.T) { scenario.CheckListings(t, scenario.Memory) }

// lockingGuard locks a key for an hour at its second failure.
func lockingGuard(t *testing.T, by slowdoor.By) *slowdoor.Guard {
	guard := must(slowdoor.New(slowdoor.Config{Policy: &slowdoor.Policy{
		Rules: []slowdoor.Rule{{Name: "twice", By: by, MaxFailures: 2, Window: time.Hour, Lock: time.Hour}},
	}}))
	t.Cleanup(func() { guard.Close() })
	return guard
}

func recordTwice(t *testing.T, guard *slowdoor.Guard, login slowdoor.Login) {
	must(guard.Record(t.Context(), login))
	must(guard.Record(t.Context(), login))
}

func TestAnEntryHasThePartsOfItsIdentifier(t *testing.T) {
	guard := lockingGuard(t, slowdoor.ByUserIP)
	recordTwice(t, guard, slowdoor.Login{Realm: "acme", User: "A|B", IP: netip.MustParseAddr("2001:db8:0:7::1")})
	first := func() slowdoor.Entry { return must(guard.Entries(t.Context(), slowdoor.Query{})).Entries[0] }
	if e := first(); e.By != slowdoor.ByUserIP || e.Label != "acme/a|b" || e.Network.String() != "2001:db8:0:7::/64" || e.Device != "" {
		t.Errorf("got %+v", e)
	}

	wider := guard.Policy()
	wider.IPPrefixV6 = 48
	must(0, guard.SetPolicy(wider))
	if e := first(); e.Network.IsValid() {
		t.Errorf("an entry that refuses nobody has the network %v", e.Network)
	}
}

func TestAHiddenNameIsFoundOnlyWhole(t *testing.T) {
	guard := lockingGuard(t, slowdoor.ByUser)
	recordTwice(t, guard, slowdoor.Login{Realm: "acme", User: "Tr0ub4dor&3"})
	for text, want := range map[string]int{"Tr0ub4dor&3": 1, "\tTr0ub4dor&3\n": 1, "acme/Tr0ub4dor&3": 1, "other/Tr0ub4dor&3": 0, "Tr0ub4dor": 0} {
		page := must(guard.Entries(t.Context(), slowdoor.Query{Search: text}))
		if len(page.Entries) != want || strings.Contains(fmt.Sprint(page), "ub4d") {
			t.Errorf("%q finds %+v", text, page.Entries)
		}
	}
}

func TestABoundedSearchSaysWhereItStopped(t *testing.T) {
	guard := lockingGuard(t, slowdoor.ByIP)
	for i := range byte(25) {
		recordTwice(t, guard, slowdoor.Login{IP: netip.AddrFrom4([4]byte{192, 0, 2, i})})
	}
	var found []int
	for q := (slowdoor.Query{Search: "192.0.2.15", Within: 10}); len(found) == 0 || q.Cursor != ""; {
		page := must(guard.Entries(t.Context(), q))
		found, q.Cursor = append(found, len(page.Entries)), page.Next
	}
	if fmt.Sprint(found) != "[0 1 0]" {
		t.Errorf("the pages have %v entries", found)
	}
}

func TestTotalsOfALargeGuard(t *testing.T) {
	guard, users := lockingGuard(t, slowdoor.ByUser), 0
	add := func(n int, locked bool) slowdoor.Page {
		for range n {
			users++
			login := slowdoor.Login{User: fmt.Sprint("user", users)}
			if must(guard.Record(t.Context(), login)); locked {
				must(guard.Record(t.Context(), login))
			}
		}
		return must(guard.Entries(t.Context(), slowdoor.Query{User: "nobody"}))
	}
	isNear := func(got, want int) bool { return got > want*9/10 && got < want*11/10 }

	add(3, true)
	if page := add(29_997, false); page.Tracked != 30_000 || page.Locked != 3 || page.Estimated {
		t.Errorf("at the bound: %+v", page)
	}
	if page := add(10_000, false); !isNear(page.Tracked, 40_000) || page.Locked != 3 || !page.Estimated {
		t.Errorf("with a few locks: %+v", page)
	}
	if page := add(15_000, true); page.Locked != 15_003 {
		t.Errorf("with locks that are still counted: %+v", page)
	}
	if page := add(35_000, true); !isNear(page.Tracked, 90_000) || !isNear(page.Locked, 50_000) || !page.Estimated {
		t.Errorf("with many locks: %+v", page)
	}
	if page := must(guard.Entries(t.Context(), slowdoor.Query{All: true})); page.Tracked != 90_000 || page.Locked != 50_003 || page.Estimated {
		t.Errorf("a listing of all has %d, %d, %t", page.Tracked, page.Locked, page.Estimated)
	}
	if page := must(guard.Entries(t.Context(), slowdoor.Query{All: true, SkipTotals: true})); page.Tracked != 0 || page.Locked != 0 {
		t.Errorf("skipped totals are %d and %d", page.Tracked, page.Locked)
	}
}
