//go:build unix

package valkeystore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const replicasKey = "slowdoor:1:replicas"

func listed(r *replica, q slowdoor.Query) int {
	q.SkipTotals = true
	return len(must(r.Entries(r.T.Context(), q)).Entries)
}

// wantMara checks that the index, or a walk in its place, finds mara's lock by each route.
func wantMara(r *replica, when string) {
	r.T.Helper()
	for _, q := range []slowdoor.Query{{}, {User: mara.User}, {IP: mara.IP}} {
		if n := listed(r, q); n != 1 {
			r.T.Errorf("%s, %+v lists %d locks", when, q, n)
		}
	}
}

// walks reports whether a call has made the server list its keys.
func walks(server *valkeytest.Server, call func()) bool {
	server.Do("CONFIG", "RESETSTAT")
	call()
	return strings.Contains(server.Text("INFO", "commandstats"), "cmdstat_scan:")
}

func indexKeys(server *valkeytest.Server) []string {
	reply := server.Do("KEYS", "slowdoor:1:x1:*")
	return must(reply.AsStrSlice())
}

// dropIndex leaves the cells as a replica of the first release would have written them.
func dropIndex(server *valkeytest.Server) {
	server.Do(append([]string{"DEL"}, indexKeys(server)...)...)
}

// announceAsFirstRelease does to the hash what such a replica does every five seconds.
func announceAsFirstRelease(server *valkeytest.Server) {
	server.Do("EVAL", `
		local fields = redis.call('HGETALL', KEYS[1])
		redis.call('HSET', KEYS[1], 'old', string.format('%.0f {"replica":"old","terms":{}}', redis.call('TIME')[1] * 1000 + 600000))
		for i = 1, #fields, 2 do
		  if not string.match(fields[i + 1], '^(%d+) (.*)') then redis.call('HDEL', KEYS[1], fields[i]) end
		end`, "1", replicasKey)
}

func TestAdminCallsDoNotWalk(t *testing.T) {
	const firstACL = "+@connection +@scripting +@string +@hash +del +pexpire +scan +time +info +role +cluster|slots +cluster|shards"
	server := valkeytest.Start(t, valkeytest.Valkey, "user slowdoor on >PASSWORD ~slowdoor:* "+firstACL)
	url := "valkey://slowdoor:PASSWORD@" + server.Address
	first := startReplica(t, url, slowdoor.Config{})
	first.Guess(mara, 5)
	wantMara(first, "at first")
	first.Store.Close()

	r := startReplica(t, url, slowdoor.Config{})
	if walks(server, func() {
		wantMara(r, "after a restart")
		if n := must(r.Release(t.Context(), slowdoor.Login{User: mara.User})); n != 3 || listed(r, slowdoor.Query{}) != 0 {
			t.Errorf("%d entries were released", n)
		}
	}) {
		t.Error("they have walked")
	}
	r.WantNoOutage()
}

func TestAReservationIsNotIndexedAsALock(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	listed(r, slowdoor.Query{}) // a build cannot tell a reservation from a lock
	must(r.Begin(t.Context(), mara))
	if keys := indexKeys(server); len(keys) != 2 || !strings.HasSuffix(keys[0], "}") || !strings.HasSuffix(keys[1], "}") {
		t.Errorf("the index has %q, and not just two buckets", keys)
	}
}

func TestAReplicaThatKeepsNoIndex(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	listed(r, slowdoor.Query{})
	r.Guess(mara, 5)

	announceAsFirstRelease(server)
	dropIndex(server)
	wantMara(r, "beside it")
	if keys := indexKeys(server); len(keys) != 0 {
		t.Errorf("an index that cannot be complete has been built: %q", keys)
	}

	server.Do("HDEL", replicasKey, "old")
	wantMara(r, "once it has left")
	if walks(server, func() { wantMara(r, "after the build") }) {
		t.Error("the index is not used again")
	}

	r.Store.Close()
	server.Do("DEL", "slowdoor:1:p:{0}") // as its probe does, although it stops before it has announced itself
	dropIndex(server)
	next := startReplica(t, server.URL(), slowdoor.Config{})
	webtest.Eventually(t, "a build that nobody has asked for", func() bool { return len(indexKeys(server)) == 3 })
	wantMara(next, "after it has run alone")
}

func TestAFullServerIsListedWithOrWithoutAnIndex(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.Guess(mara, 5)
	wantMara(r, "at first")
	server.Do("CONFIG", "SET", "maxmemory", "1")
	r.Guess(replicatest.Stranger(1), 1)
	r.Await("takes no writes")
	wantMara(r, "with its index")

	dropIndex(server)
	server.Do("HDEL", replicasKey, "index1:login")
	wantMara(r, "without one")
}

func TestABuildDoesNotFillTheServer(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	server.Do("SETRANGE", "ballast", "100000000", "x")
	server.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(int(info(server, "used_memory")*1.07)))
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.Guess(mara, 5)
	dropIndex(server)
	wantMara(r, "with no room for an index")
	r.Await("too full to index")
	r.WantNoOutage()
}

func TestSitesThatShareARuleWithDifferentLimits(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	policy := func(limit int) *slowdoor.Policy {
		return &slowdoor.Policy{Rules: []slowdoor.Rule{{Name: "ip", By: slowdoor.ByIP, MaxFailures: limit, Window: time.Hour, Lock: time.Hour}}}
	}
	lax := startReplica(t, server.URL(), slowdoor.Config{Users: "lax", Policy: policy(10)})
	strict := &replica{T: t, Guard: must(slowdoor.New(slowdoor.Config{Users: "strict", Policy: policy(3), Store: lax.Store}))}
	listed(strict, slowdoor.Query{})
	lax.Guess(mara, 3)
	if walks(server, func() {
		if atLax, atStrict := listed(lax, slowdoor.Query{}), listed(strict, slowdoor.Query{}); atLax != 0 || atStrict != 1 {
			t.Errorf("the sites list %d and %d locks", atLax, atStrict)
		}
	}) {
		t.Error("they have walked")
	}
}

func TestTotalsAmongManyKeys(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "enable-debug-command yes")
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.Guess(mara, 5)
	for i := range int64(1000) {
		must(r.Record(t.Context(), replicatest.Stranger(i)))
	}
	if page := must(r.Entries(t.Context(), slowdoor.Query{})); page.Tracked != 6007 || page.Locked != 1 || page.Estimated {
		t.Errorf("among few keys: %+v", page)
	}
	server.Do("DEBUG", "POPULATE", "30000")
	if page := must(r.Entries(t.Context(), slowdoor.Query{})); page.Tracked < 4500 || page.Tracked > 7500 || page.Locked != 1 || !page.Estimated {
		t.Errorf("among many: %+v", page)
	}
}
