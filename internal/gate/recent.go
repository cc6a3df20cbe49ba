package gate

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
)

const maxRecent = 10_000

// A fingerprint is the same for attempts at one door, from one address, with one name and secret.
type fingerprint [sha256.Size]byte

func (a *attempt) fingerprint() fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%p %v %q %q", a.door, a.login.IP, a.login.User, a.secret))
}

// recent holds what the app has said of attempts that were right a moment ago, so that
// it is not asked about them again.
type recent struct {
	mu   sync.Mutex
	said map[fingerprint]slowdoor.Identity
}

func (r *recent) find(id fingerprint) (who slowdoor.Identity, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	who, found = r.said[id]
	return who, found
}

// add keeps an attempt for up to its life.
func (r *recent) add(id fingerprint, who slowdoor.Identity, life time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.said == nil {
		r.said = map[fingerprint]slowdoor.Identity{}
		time.AfterFunc(life, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.said = nil
		})
	}
	if len(r.said) < maxRecent {
		r.said[id] = who
	}
}
