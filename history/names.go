package history

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/cores"
)

// The bounds on what one drain takes from each stripe.
const (
	// Beyond this many accounts only owners' attempts add more, up to twice as many.
	accountsPerDrain = 4096
	// Of the other names, the most frequent are taken. Under a flood the rest would be pushed
	// out of the store within seconds, so writing them would be wasted.
	namesPerDrain = 128
)

// A nameTable holds names' attempts until the next drain.
type nameTable struct {
	stripes [cores.StripeCount]triedNames // each under its stripe of the recorder

	// ownPlaces has hashes of a name and one of its owner's addresses, as far as this process has
	// seen them. Without it, a botnet could push out an attempt from there before the next drain.
	ownPlaces [1 << 13]atomic.Uint64
}

type triedNames struct {
	accounts map[uint64]*triedName // by [guardRules.hash]
	others   topCounter[triedName]
	_        [32]byte // the rest of a cache line
}

// A triedName is a name with its attempts since the last drain.
type triedName struct {
	hash         uint64
	rules        *guardRules
	realm, typed string // typed may be a password, so it only goes into a keyed hash
	isAccount    bool
	attempts     attemptList
}

func (t *nameTable) ownPlace(name uint64, a *Attempt) (slot *atomic.Uint64, hash uint64) {
	place := a.place()
	hash = name ^ maphash.Bytes(seed, place[:])
	return &t.ownPlaces[hash%uint64(len(t.ownPlaces))], hash
}

func (t *nameTable) rememberPlace(name uint64, a *Attempt) {
	if a.provesOwner() && a.IP.IsValid() {
		slot, hash := t.ownPlace(name, a)
		slot.Store(hash)
	}
}

func (t *nameTable) add(stripe int, name uint64, rules *guardRules, e *slowdoor.Event, outcome Outcome, at int64) {
	a := Attempt{Outcome: outcome, IP: e.IP, Lane: e.Lane}
	if a.Own = a.provesOwner(); a.Own {
		t.rememberPlace(name, &a)
	} else if e.KnownUser || e.Reason == slowdoor.ReasonBlocked { // a block refuses before the guard knows the user
		slot, hash := t.ownPlace(name, &a)
		a.Own = slot.Load() == hash
	}

	n, isNew := t.stripes[stripe].find(name, a.Own, e.KnownUser)
	if n == nil {
		return
	}
	if isNew {
		n.hash, n.rules, n.attempts = name, rules, n.attempts[:0]
		n.realm, n.typed = strings.Clone(e.Realm), strings.Clone(e.TypedUser())
	}
	if a.Spelling = n.typed; e.User != n.typed || len(e.User) > maxName {
		a.Spelling = keptText(e.User, maxName)
	}
	a.Time, a.Count, a.Site = time.UnixMilli(at), 1, keptText(e.Site, maxName)
	a.Reason, a.Rule, a.DryRun, a.Repeat = e.Reason, e.Rule, e.DryRun, e.Repeat
	if n.attempts = n.attempts.with(a); len(n.attempts) > 4*attemptsKept {
		n.attempts = n.attempts.trimmed(attemptsKept)
	}
}

// find returns a name's place in the table, or nil if there is no room for it.
func (t *triedNames) find(name uint64, isOwn, isKnown bool) (n *triedName, isNew bool) {
	if !isOwn && !isKnown {
		return t.others.add(name)
	}
	if n := t.accounts[name]; n != nil {
		return n, false
	}
	if len(t.accounts) >= accountsPerDrain && !isOwn || len(t.accounts) >= 2*accountsPerDrain {
		return t.others.add(name)
	}
	if t.accounts == nil {
		t.accounts = map[uint64]*triedName{}
	}
	n = &triedName{isAccount: true}
	t.accounts[name] = n
	return n, true
}

func (t *nameTable) take(locks *cores.Stripes) (names []*triedName) {
	var taken [cores.StripeCount]triedNames
	locks.Each(func(i int) { taken[i], t.stripes[i] = t.stripes[i], triedNames{} })
	for i := range taken {
		names = slices.AppendSeq(names, maps.Values(taken[i].accounts))
		for n := range taken[i].others.gains(namesPerDrain) {
			names = append(names, n)
		}
	}
	return names
}
