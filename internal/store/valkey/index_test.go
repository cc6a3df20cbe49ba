//go:build unix

package valkey

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
)

// An attacker moves on to new addresses each hour, and keeps the index's keys from expiring.
func TestTheIndexDropsWhatIsOver(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	target, err := ParseURL(server.URL() + "?timeout=20s")
	if err != nil {
		t.Fatal(err)
	}
	s, err := Open(Options{Target: target, Report: func(string, string) {}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	sp, user, hour := s.Space("login", store.Bounds{}).(*space), [16]byte{1}, time.Hour.Milliseconds()
	size := func(key string) int64 {
		reply := server.Do("HLEN", key)
		n, _ := reply.AsInt64() // Do has checked for an error
		return n
	}

	const perHour = 500
	var (
		firstTree int64
		unlocks   []indexWrite
	)
	for h := range int64(20) {
		var writes []indexWrite
		now := s.Now() + h*hour
		unlocks = nil
		for i := range uint32(perHour) {
			key := store.Key{Rule: 1, Addr: [16]byte{0x20, byte(h)}}
			binary.BigEndian.PutUint32(key.Addr[2:], i*2654435761)
			writes, unlocks = append(writes, sp.lockWrite(addLock, &key, now+hour/2, now)), append(unlocks, sp.lockWrite(removeLock, &key, now+hour/2, now))
			key.User = user
			writes = append(writes, sp.appendPairWrites(nil, &key, now+hour/2, now)...)
		}
		if err := s.writeIndex(t.Context(), s.conn.Load(), writes); err != nil {
			t.Fatal(err)
		}
		if h == 0 {
			firstTree = size(sp.treeName(1))
		}
	}
	if pairs, nodes := size(sp.bucketName(user)), size(sp.treeName(1)); pairs < perHour || pairs > 2*perHour || firstTree < 10 || nodes > 3*firstTree {
		t.Errorf("the user's bucket has %d pairs, and the tree has grown from %d nodes to %d", pairs, firstTree, nodes)
	}

	// With the last locks released, a reader has nothing to read.
	if err := s.writeIndex(t.Context(), s.conn.Load(), unlocks); err != nil {
		t.Fatal(err)
	}
	if root := server.Do("HGET", sp.treeName(1), "/"); !root.IsNil() {
		t.Errorf("the tree's root is still %s", root.String())
	}
}
