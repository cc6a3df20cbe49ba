package slowdoor

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// crowdSize is how many users it takes to call one address a crowd.
const crowdSize = 20

// A crowd notices when nine logins in ten, for many users, come from one
// private address or have none. That is what a proxy looks like when nobody
// has configured it, and it makes all clients share one address's budget.
type crowd struct {
	warned atomic.Bool

	mu           sync.Mutex
	ip           netip.Addr
	hits, misses int
	users        [][16]byte
}

func (g *engine) watchCrowd(c *client) {
	if g.cfg.OnEvent == nil || !c.hasUser() || !g.crowd.add(c) {
		return
	}
	message := "nearly all logins have no address, so only rules that count by user protect them; pass the client's address"
	if c.ip.IsValid() {
		message = fmt.Sprintf("nearly all logins come from %v, so all clients share one address's budget; "+
			"if that is a proxy, have it send X-Forwarded-For and add it to trusted_proxies", c.ip)
	}
	g.emit(Event{Kind: EventWarning, IP: c.ip, Message: message})
}

// add reports true once, for the login that completes a crowd.
func (w *crowd) add(c *client) bool {
	// A sample is enough, so no decision ever waits here.
	if w.warned.Load() || !w.mu.TryLock() {
		return false
	}
	defer w.mu.Unlock()

	local := !c.ip.IsValid() || ident.IsLocal(c.ip)
	if c.ip != w.ip || !local {
		if w.misses++; w.misses*9 <= w.hits {
			return false
		}
		w.ip, w.hits, w.misses, w.users = c.ip, 0, 0, w.users[:0]
		if !local {
			return false
		}
	}
	w.hits++
	if !slices.Contains(w.users, c.folded) {
		w.users = append(w.users, c.folded)
	}
	return len(w.users) >= crowdSize && !w.warned.Swap(true)
}
