package app

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// withReplicas runs a test on two sets that share a store. The second's clock is wrong.
func withReplicas(t *testing.T, test func(t *testing.T, here, there *blockSet)) {
	synctest.Test(t, func(t *testing.T) {
		s := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		defer s.Close()
		here, there := openBlocks(s, time.Now), openBlocks(s, func() time.Time { return time.Now().Add(5 * time.Hour) })
		defer here.close()
		defer there.close()
		test(t, here, there)
	})
}

func add(t *testing.T, s *blockSet, target Target, length time.Duration) {
	t.Helper()
	if err := s.add(t.Context(), length, target); err != nil {
		t.Fatal(err)
	}
}

func addresses(text string) Target {
	target, _ := new(State).ParseTarget("", "", "", text)
	return target
}

// A client is a login, and how its guard compares names.
type client struct {
	Users, Realm, User string
	IP                 netip.Addr
	Exact, IgnoreCase  bool
}

func waitOf(s *blockSet, c client) time.Duration {
	return s.wait(subject{slowdoor.Login{Realm: c.Realm, User: c.User, IP: c.IP}, c.Users, ident.Names{Exact: c.Exact, IgnoreCase: c.IgnoreCase}})
}

func from(ip string) client { return client{IP: netip.MustParseAddr(ip)} }

func TestTheLongestBlockThatCoversALoginCounts(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, there *blockSet) {
		add(t, here, addresses("203.0.113.0/24"), time.Hour)
		add(t, here, addresses("203.0.113.9"), 3*time.Hour)
		add(t, here, addresses("::ffff:203.0.113.9"), time.Minute) // in place of the last
		add(t, here, addresses("203.0.113.250-203.0.114.2"), 2*time.Hour)
		add(t, here, addresses("2001:db8::/64"), time.Hour)
		add(t, here, Target{User: "Mara"}, time.Hour)
		add(t, here, Target{Realm: "shop", User: " "}, time.Hour)
		advance(2 * time.Minute)

		for login, length := range map[client]time.Duration{
			from("203.0.113.9"): time.Hour, from("203.0.113.251"): 2 * time.Hour, from("203.0.114.3"): 0,
			from("2001:db8::7"): time.Hour, {}: 0, {Realm: "shop"}: 0, {Realm: "shop", User: "\t"}: time.Hour,
			{User: "má ra"}: time.Hour, {Realm: "shop", User: "Mara"}: 0,
			{User: "mara", Exact: true}: 0, {User: "Mara", Exact: true}: time.Hour,
			{User: "mara", Exact: true, IgnoreCase: true}: time.Hour, {User: "mára", Exact: true, IgnoreCase: true}: 0,
		} {
			if got, want := waitOf(there, login), max(0, length-2*time.Minute); got != want {
				t.Errorf("%+v waits %v, want %v", login, got, want)
			}
		}
		if lifted, err := there.lift(t.Context(), func(t Target) bool { return t.User == "Mara" }); len(lifted) != 1 || err != nil || waitOf(there, client{User: "mara"}) != 0 {
			t.Errorf("lifting gave %v, %v", lifted, err)
		}
		advance(time.Hour)
		if list, _ := here.list(t.Context()); len(list) != 1 || list[0].IP() != "203.0.113.250-203.0.114.2" || waitOf(here, from("203.0.113.9")) != 0 {
			t.Errorf("after an hour these are left: %v", list)
		}
	})
}

func TestBlocksAreBounded(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *blockSet) {
		records := make([]blockRecord, maxBlocks)
		for i := range records {
			records[i] = blockRecord{Target{User: fmt.Sprint(i)}, time.Now().Add(time.Minute).UnixMilli()}
		}
		plant(t, here, string(encodeBlocks(records).Value))
		add(t, here, Target{User: "7"}, time.Hour)
		if err := here.add(t.Context(), time.Hour, Target{User: "odo"}); !errors.Is(err, errTooManyBlocks) {
			t.Errorf("one too many gave %v", err)
		}
		advance(time.Minute)
		add(t, here, Target{User: "odo"}, time.Hour)
	})
}

func plant(t *testing.T, s *blockSet, value string) {
	if err := s.side.Update(t.Context(), [16]byte{}, func(now int64, _ []byte) *store.Record {
		return &store.Record{Value: []byte(value), Expires: now + time.Hour.Milliseconds()}
	}); err != nil {
		t.Fatal(err)
	}
}

func TestFormatTwoKeepsABlockToItsUsers(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *blockSet) {
		const stored = "\x02" + `[{"users":"blog","user":"odo","until":946684861000}]`
		plant(t, here, stored)
		advance(time.Second)
		if own, other := waitOf(here, client{Users: "blog", User: "odo"}), waitOf(here, client{User: "odo"}); own != time.Minute || other != 0 {
			t.Errorf("the blog's odo waits %v and the other %v", own, other)
		}
		if got := string(encodeBlocks(here.index.Load().records).Value); got != stored {
			t.Errorf("it is written as %q", got)
		}
	})
}

func TestFormatOneIsReadAndNoOtherIsOverwritten(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *blockSet) {
		// The fake clock starts at 946684800000.
		plant(t, here, "\x01"+`[{"realm":"shop","user":"odo","until":946684861000},{"range":"192.0.2.0-192.0.2.9","until":946684861000}]`)
		advance(time.Second)
		plant(t, here, "\x03[]")
		if err := here.add(t.Context(), time.Hour, Target{User: "mara"}); !errors.Is(err, wire.ErrDamaged) {
			t.Errorf("adding to a newer format gave %v", err)
		}
		if user, ip := waitOf(here, client{Realm: "shop", User: "odo"}), waitOf(here, from("192.0.2.9")); user != time.Minute || ip != time.Minute {
			t.Errorf("the waits are %v and %v, want a minute", user, ip)
		}
	})
}

func TestABlockOutlastsAClockThatJumpsAhead(t *testing.T) {
	var ahead atomic.Int64
	now := func() time.Time { return time.Unix(1_900_000_000, ahead.Load()) }
	s := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: now})
	defer s.Close()
	set := openBlocks(s, now)
	defer set.close()
	add(t, set, addresses("192.0.2.7"), time.Hour)
	for _, step := range []struct {
		ahead  time.Duration
		blocks int
	}{{365 * 24 * time.Hour, 0}, {0, 1}} {
		ahead.Store(int64(step.ahead))
		_, pruneErr := s.Prune(t.Context())
		if blocks, err := set.list(t.Context()); len(blocks) != step.blocks || errors.Join(pruneErr, err) != nil {
			t.Errorf("%v ahead: got %v, %v", step.ahead, blocks, errors.Join(pruneErr, err))
		}
	}
}

// advance moves the fake clock, and lets the sets read the store.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
