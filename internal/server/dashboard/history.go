package dashboard

import (
	"cmp"
	"net/netip"

	"github.com/slowdoor/slowdoor"
)

const (
	historyRings = 2048
	historyDepth = 16
)

// A history keeps the latest attempts in many small ring buffers. A user's hash picks the
// buffer, so a flood on one name pushes out hardly anyone else's attempts.
type history [historyRings]struct {
	attempts *[historyDepth]attempt // made when first needed
	newest   int
	last     attemptKey // a copy of the newest attempt's key, which saves add a cache miss
}

// An attemptKey is what consecutive attempts must have in common to be merged into one.
type attemptKey struct {
	user    uint64
	ip      netip.Addr
	outcome outcome
}

// An attempt is one or more consecutive attempts, with the details of the last.
type attempt struct {
	attemptKey
	at       int64 // Unix seconds
	times    int
	lane     slowdoor.Lane
	cause    string
	spelling label
}

func (h *history) add(user uint64, o outcome, e *slowdoor.Event) {
	ring, key := &h[user%historyRings], attemptKey{user, e.IP, o}
	if ring.attempts == nil {
		ring.attempts = new([historyDepth]attempt)
	}
	times := 1
	if key == ring.last {
		times += ring.attempts[ring.newest].times
	} else {
		ring.newest, ring.last = (ring.newest+1)%historyDepth, key
	}
	a := &ring.attempts[ring.newest]
	a.attemptKey, a.at, a.times, a.lane, a.cause = key, e.Time.Unix(), times, e.Lane, cmp.Or(e.Rule, string(e.Reason))
	if e.Repeat {
		a.cause = "same wrong secret"
	}
	a.spelling.set(e.User)
}

// of returns a user's attempts, newest first.
func (h *history) of(user uint64) (attempts []attempt) {
	ring := &h[user%historyRings]
	if ring.attempts == nil {
		return nil
	}
	for i := range historyDepth {
		if a := ring.attempts[(ring.newest-i+historyDepth)%historyDepth]; a.user == user {
			attempts = append(attempts, a)
		}
	}
	return attempts
}
