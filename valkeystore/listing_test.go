//go:build unix

package valkeystore_test

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"strconv"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/internal/testkit/wiretest"
)

func TestListingPagesThroughACluster(t *testing.T) {
	r := startReplica(t, valkeytest.StartCluster(t).URL(), slowdoor.Config{})
	for i := range 600 {
		must(r.Record(t.Context(), slowdoor.Login{User: "user" + strconv.Itoa(i), IP: netip.AddrFrom4([4]byte{20, byte(i >> 8), byte(i), 1})}))
	}
	seen := map[string]bool{}
	for q := (slowdoor.Query{All: true, Rule: "user", Limit: 250}); ; {
		page := must(r.Entries(t.Context(), q))
		for _, e := range page.Entries {
			seen[e.Identifier] = true
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			break
		}
	}
	if cleared := must(r.ReleaseAll(t.Context())); len(seen) != 600 || cleared != 3600 || must(r.Store.Len(t.Context())) != 0 {
		t.Errorf("%d users were listed, and %d entries cleared", len(seen), cleared)
	}
}

func tracked(r *replica) int { return must(r.Entries(r.T.Context(), slowdoor.Query{})).Tracked }

func TestListingAmongOtherKeys(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "enable-debug-command yes")
	r := startReplica(t, server.URL(), slowdoor.Config{})
	server.Do("DEBUG", "POPULATE", "20000") // so most of SCAN's replies are empty
	server.Do("MSET", "slowdoor:1:g:login:", "", "slowdoor:1:g:login:{0000}", "", "slowdoor:1:g:login:{0000}!", "")
	must(r.Record(t.Context(), replicatest.Stranger(1)))
	if n := tracked(r); n != 6 {
		t.Errorf("%d entries were listed", n)
	}

	gone, leave := context.WithCancel(t.Context())
	leave()
	if _, err := r.Entries(gone, slowdoor.Query{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a caller who has left gets %v", err)
	}
	r.WantNoOutage()
}

func slotOf(server *valkeytest.Server, key string) (slot string, primary int) {
	reply := server.Do("CLUSTER", "KEYSLOT", key)
	n := must(reply.AsInt64())
	return strconv.FormatInt(n, 10), int(n * 3 / 16384)
}

// A primary is listed by way of one of its slots.
func TestListingAfterThatSlotHasMoved(t *testing.T) {
	cluster := valkeytest.StartCluster(t)
	r := startReplica(t, cluster.URL(), slowdoor.Config{})
	for i := range int64(50) {
		must(r.Record(t.Context(), replicatest.Stranger(i)))
	}
	const anchor = "slowdoor:1:p2:{0}"
	slot, from := slotOf(cluster[0], anchor)
	to := cluster[(from+1)%3]
	id := to.Text("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", cluster[from].Text("CLUSTER", "MYID"))
	for _, node := range append(valkeytest.Cluster{to}, cluster...) {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", id)
	}
	webtest.Eventually(t, "every user in the listing", func() bool {
		return len(must(r.Entries(t.Context(), slowdoor.Query{All: true, Rule: "user"})).Entries) == 50 && tracked(r) == 300
	})
	r.WantNoOutage()
}

// One key leaves after it has been listed, and before it is read.
func TestListingWhileASlotIsBeingMoved(t *testing.T) {
	cluster := valkeytest.StartCluster(t)
	var wires []*wiretest.Wire
	for _, node := range cluster {
		wires = append(wires, wiretest.Start(t, node.Address))
	}
	cluster.Announce(wires)
	r := startReplica(t, "valkey://"+wires[0].Address, slowdoor.Config{})
	must(r.Record(t.Context(), replicatest.Stranger(1)))
	var key string // it shares its slot, since a user has two keys and a subnet four
	for _, node := range cluster {
		reply := node.Do("KEYS", "*:g:login:*")
		if keys := must(reply.AsStrSlice()); len(keys) > 0 {
			key = keys[0]
		}
	}
	slot, from := slotOf(cluster[0], key)
	to := cluster[(from+1)%3]
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", cluster[from].Text("CLUSTER", "MYID"))
	cluster[from].Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.Text("CLUSTER", "MYID"))
	port := strconv.Itoa(int(netip.MustParseAddrPort(to.Address).Port()))
	wires[from].Lose.Store(new(func(request []byte) bool {
		if bytes.Contains(request, []byte(key)) {
			cluster[from].Do("MIGRATE", "127.0.0.1", port, key, "0", "20000")
		}
		return false
	}))
	if n := tracked(r); n != 6 && n != 7 { // both primaries may list it
		t.Errorf("%d entries were listed", n)
	}
	r.WantNoOutage()
}
