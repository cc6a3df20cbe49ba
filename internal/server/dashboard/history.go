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

// A history keeps the latest attempts in many small rings, picked by the user, so
// that a flood on one name pushes out hardly anyone else's.
type history [historyRings]struct {
	attempts *[historyDepth]attempt // made when first needed
	newest   int
	last     likeness // the newest's, so that adding need not read far-off memory
}

// A likeness is what attempts in a row must share to be kept as one.
type likeness struct {
	user    uint64
	ip      netip.Addr
	outcome outcome
}

// An attempt stands for one or more, and has the details of the last.
type attempt struct {
	likeness
	at       int64 // Unix seconds
	times    int
	lane     slowdoor.Lane
	cause    string
	spelling label
}

func (h *history) add(user uint64, o outcome, e *slowdoor.Event) {
	ring, like := &h[user%historyRings], likeness{user, e.IP, o}
	if ring.attempts == nil {
		ring.attempts = new([historyDepth]attempt)
	}
	times := 1
	if like == ring.last {
		times += ring.attempts[ring.newest].times
	} else {
		ring.newest, ring.last = (ring.newest+1)%historyDepth, like
	}
	a := &ring.attempts[ring.newest]
	a.likeness, a.at, a.times, a.lane, a.cause = like, e.Time.Unix(), times, e.Lane, cmp.Or(e.Rule, string(e.Reason))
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
