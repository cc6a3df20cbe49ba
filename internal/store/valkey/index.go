package valkey

import (
	"context"
	"crypto/sha1" //nolint:gosec // it is how Valkey names a script
	_ "embed"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store"
)

// A guard's space has an index in two parts, so that the admin calls need not walk every
// key: its pairs by user and by address (pairs.go), and each rule's locks in order
// (locktree.go). Both are hashes, since an ACL from the first release allows no other
// collection. This file writes them, find.go reads them, and marker.go knows whether they
// are complete.
//
// The index names every cell that it should, and some that it need not. So it is written
// no later than the cell, and a reader goes by the cell.
const indexVersion = 1

var (
	//go:embed index.lua
	indexFunctions string
	indexSource    = indexFunctions + "writeIndex(1, 1) return 1"
	indexScript    = valkey.NewLuaScript(indexSource)
	indexDigest    = sha1.Sum([]byte(indexSource)) //nolint:gosec // as above
)

// An indexWrite is one change to the index. Its fields are the arguments of writeIndex in index.lua.
type indexWrite struct {
	key                           string
	kind, member, ends, over, ttl string
}

// The kinds of indexWrite.
const (
	addPair    = "pair"
	addLock    = "lock"
	removeLock = "unlock"
)

func appendWrites(keys, args []string, writes []indexWrite) (_, _ []string) {
	for _, w := range writes {
		keys, args = append(keys, w.key), append(args, w.kind, w.member, w.ends, w.over, w.ttl)
	}
	return keys, args
}

// isIndexed reports whether a key is a rule's, and not an account's.
func isIndexed(k *store.Key) bool {
	return k.Rule != 0 && (k.Quota == store.Ordinary || k.Quota == store.Trusted)
}

// briefPin is as long as a reservation lasts. A pin that ends sooner is rarely in the index,
// so it is left to end there, which saves every settlement from looking for it.
const briefPin = 60_000

// indexChange appends what the index needs when a cell replaces an old one.
func (s *space) indexChange(writes []indexWrite, limits *limits, old, c *store.Cell, now int64) []indexWrite {
	if isPair(&c.Key) && c.Expires > now && periodAfter(c.Expires) > periodAfter(old.Expires) {
		writes = s.appendPairWrites(writes, &c.Key, c.Expires, now)
	}
	until := limits.listedUntil(c)
	if until > now {
		writes = append(writes, s.lockWrite(addLock, &c.Key, until, now))
	}
	if was := old.MayLockUntil(limits.of(c.Key.Rule)); was > now+briefPin && was != until {
		writes = append(writes, s.lockWrite(removeLock, &c.Key, was, now))
	}
	return writes
}

// overBy returns the time by which a member must have ended for it to be dropped. A test's
// clock can step back by a month and find its cells still there, so nothing is dropped then.
func (s *Store) overBy(t int64) int64 {
	if s.testNow != nil {
		return 0
	}
	return t
}

// writesPerScript keeps a script that only writes the index to about a millisecond.
const writesPerScript = 64

// writeIndex makes changes to the index alone, in one round trip.
func (s *Store) writeIndex(ctx context.Context, conn *connection, writes []indexWrite) error {
	if len(writes) == 0 {
		return nil
	}
	if err := s.mayWrite(conn); err != nil {
		return err
	}
	size := writesPerScript
	if conn.cluster {
		size = 1 // the keys are in different slots
	}
	batches := slices.Collect(slices.Chunk(writes, size))
	return s.roundTrip(ctx, conn, repeatable(func(ctx context.Context) error {
		// The client's own way to send several scripts needs SCRIPT LOAD, which the ACL lacks.
		commands := make([]valkey.Completed, len(batches))
		for i, batch := range batches {
			keys, args := appendWrites(nil, nil, batch)
			commands[i] = conn.B().Evalsha().Sha1(hex.EncodeToString(indexDigest[:])).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
		}
		for i, reply := range conn.DoMulti(ctx, commands...) {
			err := reply.Error()
			if hasCode(err, "NOSCRIPT") {
				keys, args := appendWrites(nil, nil, batches[i])
				err = indexScript.Exec(ctx, conn, keys, args).Error()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
