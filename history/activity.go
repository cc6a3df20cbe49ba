package history

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// maxScopes bounds the scopes that a process records, and those that one day has. The
// events of any further ones are not recorded.
const maxScopes = 1024

// activities has an activity for each scope. Finding one takes no lock.
type activities struct {
	byScope atomic.Pointer[map[Scope]*activity] // replaced, never changed

	mu    sync.Mutex
	rules map[guardName]*guardRules
}

func (s *activities) current() map[Scope]*activity {
	if m := s.byScope.Load(); m != nil {
		return *m
	}
	return nil
}

func (s *activities) all() []*activity { return slices.Collect(maps.Values(s.current())) }

// of returns nil if there are too many scopes.
func (s *activities) of(scope Scope) *activity {
	if a := s.current()[scope]; a != nil || len(s.current()) >= maxScopes {
		return a
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := map[Scope]*activity{}
	maps.Copy(next, s.current())
	if next[scope] == nil && len(next) < maxScopes {
		a := &activity{scope: scope.kept()}
		a.rules.Store(s.rulesLocked(guardName{scope.Users, scope.Guard}))
		next[scope] = a
		s.byScope.Store(&next)
	}
	return next[scope]
}

func (s *activities) describe(rules *guardRules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rules == nil {
		s.rules = map[guardName]*guardRules{}
	}
	s.rules[rules.guardName] = rules
	for scope, a := range s.current() {
		if (guardName{scope.Users, scope.Guard}) == rules.guardName {
			a.rules.Store(rules)
		}
	}
}

func (s *activities) rulesOf(name guardName) *guardRules {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rulesLocked(name)
}

func (s *activities) rulesLocked(name guardName) *guardRules {
	if rules := s.rules[name]; rules != nil {
		return rules
	}
	return rulesOf(&slowdoor.Config{Users: name.users, Name: name.guard})
}

// An activity is what this process has seen in one scope and not yet drained.
type activity struct {
	scope Scope
	rules atomic.Pointer[guardRules]

	mu    sync.Mutex
	ticks []tick

	// The candidates for the lists last for their whole hour, so that a slow and steady source
	// can overtake a flood of new ones.
	hour      int64
	addresses [firstNameList]topCounter[ident.AddressKey]
	users     [listCount - firstNameList]topCounter[userName]
	finished  []hourLists // of an hour that has ended since the last drain
}

// A tick is the counts of five seconds.
type tick struct {
	start  int64
	counts tally
}

type hourLists struct {
	start int64
	lists lists
}

type userName struct{ realm, name string }

// count adds one to a column.
func (a *activity) count(c column, at int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tickAt(at)[c]++
}

func (a *activity) tickAt(at int64) *tally {
	start := floor(at, tickLength)
	for i := len(a.ticks) - 1; i >= max(0, len(a.ticks)-4); i-- { // events can come slightly out of order
		if a.ticks[i].start == start {
			return &a.ticks[i].counts
		}
	}
	a.ticks = append(a.ticks, tick{start: start})
	return &a.ticks[len(a.ticks)-1].counts
}

func (a *activity) addAttempt(name uint64, rules *guardRules, e *slowdoor.Event, outcome Outcome, at int64) {
	c, isCounted := columnOf(outcome, e.DryRun)
	if !isCounted {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tickAt(at)[c]++
	a.turnTo(floor(at, hour), rules)

	// An attempt that a dry run would refuse goes on, and is in the lists if it then fails.
	if c == failures || c == refusals {
		if e.IP.IsValid() {
			a.addAddress(sources, rules.address.Counted(e.IP))
			a.addAddress(subnets, rules.subnet.Counted(e.IP))
		}
		a.addUser(targets, name, e)
	}
	switch {
	case outcome == Held:
		a.addUser(heldUsers, name, e)
	case c == refusals && e.KnownUser:
		a.addUser(refusedAccounts, name, e)
	case c == refusals:
		a.addUser(refusedNames, name, e)
	}
}

func (a *activity) addAddress(l list, address ident.AddressKey) {
	if key, isNew := a.addresses[l].add(maphash.Bytes(seed, address[:])); isNew {
		*key = address
	}
}

func (a *activity) addUser(l list, name uint64, e *slowdoor.Event) {
	if e.User == "" {
		return
	}
	if key, isNew := a.users[l-firstNameList].add(name); isNew {
		*key = userName{keptText(e.Realm, maxRealm), keptText(e.User, maxName)}
	}
}

// turnTo starts the lists of another hour. An event that is a little late counts in the new one.
func (a *activity) turnTo(start int64, rules *guardRules) {
	if start == a.hour || start == a.hour-hour {
		return
	}
	a.finishLists(rules)
	a.hour = start
	clear(a.addresses[:])
	clear(a.users[:])
}

// finishLists sets aside what the hour's leaders have gained since the last call.
func (a *activity) finishLists(rules *guardRules) {
	var gains lists
	for l, mask := range [...]ident.Mask{sources: rules.address, subnets: rules.subnet} {
		for address, g := range a.addresses[l].gains(listRows) {
			gains[l] = append(gains[l], newRow("", mask.Format(*address), ident.Names{Exact: true}, g))
		}
	}
	for l := firstNameList; l < listCount; l++ {
		for user, g := range a.users[l-firstNameList].gains(listRows) {
			gains[l] = append(gains[l], newRow(user.realm, user.name, rules.names, g))
		}
	}
	if !gains.isEmpty() {
		a.finished = append(a.finished, hourLists{a.hour, gains})
	}
}

// take returns what has been added since the last call.
func (a *activity) take() (ticks []tick, finished []hourLists) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finishLists(a.rules.Load())
	ticks, finished = a.ticks, a.finished
	a.ticks, a.finished = nil, nil
	return ticks, finished
}
