//go:build unix

package valkeystore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const replicasKey = "slowdoor:1:replicas"

func (r *replica) listed(q slowdoor.Query) int {
	q.SkipTotals = true
	return len(must(r.Entries(r.t.Context(), q)).Entries)
}

// wantMara checks that the index, or a walk in its place, finds mara's lock by each route.
func (r *replica) wantMara(when string) {
	r.t.Helper()
	for _, q := range []slowdoor.Query{{}, {User: mara.User}, {IP: mara.IP}} {
		if n := r.listed(q); n != 1 {
			r.t.Errorf("%s, %+v lists %d locks", when, q, n)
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
	first.guess(mara, 5)
	first.wantMara("at first")
	first.store.Close()

	r := startReplica(t, url, slowdoor.Config{})
	if walks(server, func() {
		r.wantMara("after a restart")
		if n := must(r.Release(t.Context(), slowdoor.Login{User: mara.User})); n != 3 || r.listed(slowdoor.Query{}) != 0 {
			t.Errorf("%d entries were released", n)
		}
	}) {
		t.Error("they have walked")
	}
	r.wantNoOutage()
}

func TestAReservationIsNotIndexedAsALock(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.listed(slowdoor.Query{}) // a build cannot tell a reservation from a lock
	must(r.Begin(t.Context(), mara))
	if keys := indexKeys(server); len(keys) != 2 || !strings.HasSuffix(keys[0], "}") || !strings.HasSuffix(keys[1], "}") {
		t.Errorf("the index has %q, and not just two buckets", keys)
	}
}

func TestAReplicaThatKeepsNoIndex(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.listed(slowdoor.Query{})
	r.guess(mara, 5)

	announceAsFirstRelease(server)
	dropIndex(server)
	r.wantMara("beside it")
	if keys := indexKeys(server); len(keys) != 0 {
		t.Errorf("an index that cannot be complete has been built: %q", keys)
	}

	server.Do("HDEL", replicasKey, "old")
	r.wantMara("once it has left")
	if walks(server, func() { r.wantMara("after the build") }) {
		t.Error("the index is not used again")
	}

	r.store.Close()
	server.Do("DEL", "slowdoor:1:p:{0}") // as its probe does, although it stops before it has announced itself
	dropIndex(server)
	next := startReplica(t, server.URL(), slowdoor.Config{})
	webtest.Eventually(t, "a build that nobody has asked for", func() bool { return len(indexKeys(server)) == 3 })
	next.wantMara("after it has run alone")
}

func TestAFullServerIsListedWithOrWithoutAnIndex(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.guess(mara, 5)
	r.wantMara("at first")
	server.Do("CONFIG", "SET", "maxmemory", "1")
	r.guess(stranger(1), 1)
	r.await("takes no writes")
	r.wantMara("with its index")

	dropIndex(server)
	server.Do("HDEL", replicasKey, "index1:login")
	r.wantMara("without one")
}

func TestABuildDoesNotFillTheServer(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	server.Do("SETRANGE", "ballast", "100000000", "x")
	server.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(int(info(server, "used_memory")*1.07)))
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.guess(mara, 5)
	dropIndex(server)
	r.wantMara("with no room for an index")
	r.await("too full to index")
	r.wantNoOutage()
}

func TestSitesThatShareARuleWithDifferentLimits(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	policy := func(limit int) *slowdoor.Policy {
		return &slowdoor.Policy{Rules: []slowdoor.Rule{{Name: "ip", By: slowdoor.ByIP, MaxFailures: limit, Window: time.Hour, Lock: time.Hour}}}
	}
	lax := startReplica(t, server.URL(), slowdoor.Config{Users: "lax", Policy: policy(10)})
	strict := &replica{t: t, Guard: must(slowdoor.New(slowdoor.Config{Users: "strict", Policy: policy(3), Store: lax.store}))}
	strict.listed(slowdoor.Query{})
	lax.guess(mara, 3)
	if walks(server, func() {
		if atLax, atStrict := lax.listed(slowdoor.Query{}), strict.listed(slowdoor.Query{}); atLax != 0 || atStrict != 1 {
			t.Errorf("the sites list %d and %d locks", atLax, atStrict)
		}
	}) {
		t.Error("they have walked")
	}
}

func TestTotalsAmongManyKeys(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey, "enable-debug-command yes")
	r := startReplica(t, server.URL(), slowdoor.Config{})
	r.guess(mara, 5)
	for i := range int64(1000) {
		must(r.Record(t.Context(), stranger(i)))
	}
	if page := must(r.Entries(t.Context(), slowdoor.Query{})); page.Tracked != 6007 || page.Locked != 1 || page.Estimated {
		t.Errorf("among few keys: %+v", page)
	}
	server.Do("DEBUG", "POPULATE", "30000")
	if page := must(r.Entries(t.Context(), slowdoor.Query{})); page.Tracked < 4500 || page.Tracked > 7500 || page.Locked != 1 || !page.Estimated {
		t.Errorf("among many: %+v", page)
	}
}
