package slowdoor

import (
	"slices"
	"time"
)

// A Policy says what a guard counts and when it refuses. Start from a preset,
// such as [DefaultPolicy], and change what you need.
type Policy struct {
	Rules []Rule

	// ForgiveRepeats counts the same wrong secret only once a day for one user
	// and address, so that a phone with an old password locks nobody out.
	ForgiveRepeats bool

	// ExemptLoopback admits attempts from a loopback address without counting
	// them, unless [Login.Forwarded] is set.
	ExemptLoopback bool

	// ShareUnknownIP makes rules that count by address alone treat all attempts
	// without an address as one client. By default they skip those attempts.
	ShareUnknownIP bool

	// RefuseWhenFull makes a full store refuse newcomers. By default it drops
	// the entries with the fewest failures.
	RefuseWhenFull bool

	// OnOutage says what to do while a Valkey store is down. The default is
	// [OutageLocal].
	OnOutage Outage

	// How many leading bits make one IPv6 address, and one subnet of each
	// family. The defaults are 64, 24 and 48.
	IPPrefixV6, SubnetPrefixV4, SubnetPrefixV6 int
}

// Rule returns the rule with the given name, or nil. It points into p.Rules, so
// change it before you add or remove any.
func (p *Policy) Rule(name string) *Rule {
	for i := range p.Rules {
		if p.Rules[i].Name == name {
			return &p.Rules[i]
		}
	}
	return nil
}

// Remove turns off the rules with the given names.
func (p *Policy) Remove(names ...string) {
	p.Rules = slices.DeleteFunc(p.Rules, func(r Rule) bool { return slices.Contains(names, r.Name) })
}

// A Rule counts failures under one kind of key. It is either a window rule or
// a pace rule: set the fields of one kind and leave the others zero.
type Rule struct {
	Name string
	By   By

	// Lanes are the lanes in which the rule applies. The default is the three
	// untrusted ones. A rule with only trusted lanes counts by the exact
	// spelling of the user's name.
	Lanes []Lane

	// A window rule locks the key at MaxFailures failures within Window. The
	// first lock lasts Lock, and each further one twice as long, up to MaxLock,
	// which defaults to Lock. A whole Window without a lock or a failure starts
	// them over.
	MaxFailures           int
	Window, Lock, MaxLock time.Duration

	// A pace rule keeps a debt of failures and forgives one per Drain. The
	// failure that brings the debt to Free makes the key wait for Wait, and
	// each further one for twice as long, up to Drain.
	Free        int
	Wait, Drain time.Duration

	// Demote sends the client to its next lane during a lock or a wait, where
	// the rule would otherwise refuse it.
	Demote bool

	// ClearedBySuccess makes a success forget the entry's failures. Set it only
	// where nobody else's success can clear a guesser's count.
	ClearedBySuccess bool

	// DryRun makes the rule report what it would do and not do it.
	DryRun bool
}

// By names what a rule counts by.
type By string

// What rules can count by.
const (
	ByUser   By = "user"
	ByIP     By = "ip"
	ByUserIP By = "user_ip"
	BySubnet By = "subnet"
	ByDevice By = "device" // the device token; only in the device lane
)

// A Lane is a class of clients with rules of its own. An attempt travels in
// the first lane that it qualifies for and that has a rule for it.
type Lane string

// The lanes, in order. The first two are trusted.
const (
	LaneDevice     Lane = "device"     // has a valid device token for this user
	LaneKnown      Lane = "known"      // comes from where this user has lately logged in
	LaneChallenged Lane = "challenged" // has solved a challenge
	LaneSuspect    Lane = "suspect"    // has been demoted from the stranger lane
	LaneStranger   Lane = "stranger"   // everyone else
)

// A laneSet has a bit for each lane.
type laneSet uint8

const (
	inDevice laneSet = 1 << iota
	inKnown
	inChallenged
	inSuspect
	inStranger

	inTrusted   = inDevice | inKnown
	inUntrusted = inChallenged | inSuspect | inStranger
)

// lanes is in the order of the bits.
var lanes = []Lane{LaneDevice, LaneKnown, LaneChallenged, LaneSuspect, LaneStranger}

// first returns the first lane of the set, or "".
func (s laneSet) first() Lane {
	for i, lane := range lanes {
		if s&(1<<i) != 0 {
			return lane
		}
	}
	return ""
}
