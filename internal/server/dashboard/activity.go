package dashboard

import (
	"hash/maphash"
	"sync"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// An outcome is what became of an attempt. Its String is a class in the style sheet.
type outcome uint8

const (
	succeeded outcome = iota
	failed
	refused
	wouldRefuse // in a dry run
	outcomeCount
)

func (o outcome) String() string { return [...]string{"succeeded", "failed", "refused", "dry"}[o] }

// Words names the outcome for people.
func (o outcome) Words() string {
	return [...]string{"Succeeded", "Failed", "Refused", "Refused in dry run"}[o]
}

func outcomeOf(e *slowdoor.Event) (_ outcome, isAttempt bool) {
	switch {
	case e.Kind == slowdoor.EventLoginRefused && e.DryRun:
		return wouldRefuse, true
	case e.Kind == slowdoor.EventLoginRefused:
		return refused, true
	case e.Kind == slowdoor.EventLoginFailed:
		return failed, true
	}
	return succeeded, e.Kind == slowdoor.EventLoginSucceeded
}

// An activity is what this process has seen of one guard's attempts. Every decision adds
// to it, so all its tables have a fixed size, and readers hold the lock only to copy what
// they need.
type activity struct {
	mu      sync.Mutex
	series  [len(spans)]series
	sources topCounter[ident.AddressKey]
	targets topCounter[target]
	history history
}

type target struct{ realm, user label }

// A label is the first 64 bytes of a name. It is a copy, since an event's string may be a
// substring of a large request, and would keep all of that in memory.
type label struct {
	bytes   [64]byte
	length  uint8
	clipped bool
}

func (l *label) set(s string) {
	l.length, l.clipped = uint8(copy(l.bytes[:], ident.Clip(s, len(l.bytes)))), len(s) > len(l.bytes)
}

func (l *label) String() string { return string(l.bytes[:l.length]) }

// The random seed keeps a client from choosing addresses whose hashes collide.
var seed = maphash.MakeSeed()

func (a *activity) observe(guard *app.Guard, e *slowdoor.Event) {
	o, isAttempt := outcomeOf(e)
	if !isAttempt {
		return
	}
	now, user, source := e.Time.Unix(), guard.Names.Hash(e.Realm, e.TypedUser()), guard.Addresses.Counted(e.IP)

	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range a.series {
		a.series[i].add(now/spans[i].step, o)
	}
	if e.User != "" {
		a.history.add(user, o, e)
	}
	if o == succeeded {
		return
	}
	if e.IP.IsValid() {
		if key := a.sources.add(maphash.Bytes(seed, source[:]), now); key != nil {
			*key = source
		}
	}
	if e.User != "" {
		if key := a.targets.add(user, now); key != nil {
			key.realm.set(e.Realm)
			key.user.set(e.User)
		}
	}
}

// withLock calls f while it holds the activity's lock.
func withLock[T any](a *activity, f func() T) T {
	a.mu.Lock()
	defer a.mu.Unlock()
	return f()
}
