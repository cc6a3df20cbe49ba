package history

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/cores"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/quickhash"
)

// maxScopes bounds the scopes that a process records, and those that one day has. The
// events of any further ones are not recorded.
const maxScopes = 1024

// activities has an activity for each scope. Finding one takes no lock.
type activities struct {
	byScope atomic.Pointer[map[Scope]*activity] // replaced, never changed
	first   atomic.Pointer[activity]            // most servers have no other that is busy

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
	if a := s.first.Load(); a != nil && a.scope == scope {
		return a
	}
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
		if scope != Everything {
			s.first.CompareAndSwap(nil, a)
		}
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
	sums  [cores.StripeCount]*sums // each under its stripe of the recorder, and nil until it is used
}

func (a *activity) in(stripe int) *sums {
	if a.sums[stripe] == nil {
		a.sums[stripe] = &sums{}
	}
	return a.sums[stripe]
}

// sums are one stripe's part of an activity. The store adds them up, as it does those of replicas.
type sums struct {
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

func (s *sums) tickAt(at int64) *tally {
	start := floor(at, tickLength)
	for i := len(s.ticks) - 1; i >= max(0, len(s.ticks)-4); i-- { // events can come slightly out of order
		if s.ticks[i].start == start {
			return &s.ticks[i].counts
		}
	}
	s.ticks = append(s.ticks, tick{start: start})
	return &s.ticks[len(s.ticks)-1].counts
}

func (s *sums) addAttempt(name uint64, rules *guardRules, e *slowdoor.Event, outcome Outcome, at int64) {
	c, isCounted := columnOf(outcome, e.DryRun)
	if !isCounted {
		return
	}
	s.tickAt(at)[c]++
	s.turnTo(floor(at, hour), rules)

	// An attempt that a dry run would refuse goes on, and is in the lists if it then fails.
	if c == failures || c == refusals {
		if e.IP.IsValid() {
			s.addAddress(sources, rules.address.Counted(e.IP))
			s.addAddress(subnets, rules.subnet.Counted(e.IP))
		}
		s.addUser(targets, name, e)
	}
	switch {
	case outcome == Held:
		s.addUser(heldUsers, name, e)
	case c == refusals && e.KnownUser:
		s.addUser(refusedAccounts, name, e)
	case c == refusals:
		s.addUser(refusedNames, name, e)
	}
}

func (s *sums) addAddress(l list, address ident.AddressKey) {
	if key, isNew := s.addresses[l].add(quickhash.Of(&address)); isNew {
		*key = address
	}
}

func (s *sums) addUser(l list, name uint64, e *slowdoor.Event) {
	if e.User == "" {
		return
	}
	if key, isNew := s.users[l-firstNameList].add(name); isNew {
		*key = userName{keptText(e.Realm, maxRealm), keptText(e.User, maxName)}
	}
}

// turnTo starts the lists of another hour. An event that is a little late counts in the new one.
func (s *sums) turnTo(start int64, rules *guardRules) {
	if start == s.hour || start == s.hour-hour {
		return
	}
	s.finishLists(rules)
	s.hour = start
	clear(s.addresses[:])
	clear(s.users[:])
}

// finishLists sets aside what the hour's leaders have gained since the last call.
func (s *sums) finishLists(rules *guardRules) {
	var gains lists
	for l, mask := range [...]ident.Mask{sources: rules.address, subnets: rules.subnet} {
		for address, g := range s.addresses[l].gains(listRows) {
			gains[l] = append(gains[l], newRow("", mask.Format(*address), ident.Names{Exact: true}, g))
		}
	}
	for l := firstNameList; l < listCount; l++ {
		for user, g := range s.users[l-firstNameList].gains(listRows) {
			gains[l] = append(gains[l], newRow(user.realm, user.name, rules.names, g))
		}
	}
	if !gains.isEmpty() {
		s.finished = append(s.finished, hourLists{s.hour, gains})
	}
}

// take returns what has been added since the last call.
func (s *sums) take(rules *guardRules) (ticks []tick, finished []hourLists) {
	s.finishLists(rules)
	ticks, finished = s.ticks, s.finished
	s.ticks, s.finished = nil, nil
	return ticks, finished
}
