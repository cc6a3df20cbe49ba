package slowdoor

import (
	"cmp"
	"fmt"
	"math/bits"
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

	// OnOutage says what to do while a shared store is down. The default is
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
	if s == 0 {
		return ""
	}
	return lanes[bits.TrailingZeros8(uint8(s))]
}

const day = 24 * time.Hour

// DefaultPolicy guards password logins. It gives strangers a ceiling for each
// user name, and keeps the owner's devices and addresses out from under it.
func DefaultPolicy() *Policy {
	return &Policy{
		ForgiveRepeats: true,
		Rules: append(layers(),
			// A host that sprays just under the ip rule. Loose enough for a
			// large office on its first morning.
			pace("ip_slow", ByIP, 100, 20*time.Minute, LaneStranger, LaneSuspect),
			// The ceiling.
			pace("user", ByUser, 10, 20*time.Minute, LaneStranger, LaneSuspect),

			// These keep a handful of addresses from using the ceiling up, so
			// that an owner on a new device usually still gets in.
			demoting(perDay("suspect", ByIP, 3, LaneStranger)),
			pace("user_suspect", ByUser, 5, time.Hour, LaneSuspect),

			// A program can solve a challenge too, so this adds only 11 guesses a day to the ceiling.
			Rule{Name: "user_challenged", By: ByUser, Lanes: []Lane{LaneChallenged}, Free: 5, Wait: 2 * time.Hour, Drain: 4 * time.Hour},

			// A hostile neighbour at a known address.
			demoting(perDay("known", ByUserIP, 10, LaneKnown)),
			demoting(pace("ip_known", ByIP, 100, 20*time.Minute, LaneKnown)),

			// Stolen or hoarded tokens.
			demoting(perDay("device", ByDevice, 10, LaneDevice)),
			demoting(pace("user_device", ByUser, 30, 20*time.Minute, LaneDevice)),
		),
	}
}

// LayeredPolicy counts every failure by user and address, by address and by
// subnet. It trusts nobody, and has no ceiling against a botnet.
func LayeredPolicy() *Policy {
	return &Policy{Rules: layers(), IPPrefixV6: 128, SubnetPrefixV6: 64}
}

// GatewayPolicy guards one shared secret, by address. A success clears the
// address's count, so it does not suit accounts. Loopback is exempt.
func GatewayPolicy() *Policy {
	return &Policy{
		ExemptLoopback: true,
		ShareUnknownIP: true,
		Rules: []Rule{{
			Name: "ip", By: ByIP, ClearedBySuccess: true,
			MaxFailures: 10, Window: time.Minute, Lock: 5 * time.Minute, MaxLock: 5 * time.Minute,
		}},
	}
}

// CodePolicy guards one-time codes. The fifth wrong code for a user sets
// [Result.Locked], which is the cue to void the code.
//
// Whoever can make attempts under a name can lock it. So use the account's name only for
// a client that has given the password. Anyone can start a password reset: count its
// guesses under a random id that only the client who started it has, and limit how many
// short codes an account is sent. docs/go.md has the recipe.
func CodePolicy() *Policy {
	return &Policy{
		RefuseWhenFull: true,
		OnOutage:       OutageRefuse,
		Rules: []Rule{
			cleared(window("user", ByUser, 5, day)),
			window("ip", ByIP, 100, time.Hour),
		},
	}
}

// layers stop one host guessing, one host spraying, and one network.
func layers() []Rule {
	return []Rule{
		cleared(window("user_ip", ByUserIP, 5, 5*time.Minute)),
		window("ip", ByIP, 20, 5*time.Minute),
		window("subnet", BySubnet, 100, 5*time.Minute),
	}
}

func window(name string, by By, maxFailures int, window time.Duration) Rule {
	return Rule{Name: name, By: by, MaxFailures: maxFailures, Window: window, Lock: 5 * time.Minute, MaxLock: day}
}

func perDay(name string, by By, maxFailures int, lane Lane) Rule {
	return Rule{Name: name, By: by, Lanes: []Lane{lane}, MaxFailures: maxFailures, Window: day, Lock: day, MaxLock: day}
}

func pace(name string, by By, free int, drain time.Duration, lanes ...Lane) Rule {
	return Rule{Name: name, By: by, Lanes: lanes, Free: free, Wait: time.Minute, Drain: drain}
}

func demoting(r Rule) Rule {
	r.Demote = true
	return r
}

func cleared(r Rule) Rule {
	r.ClearedBySuccess = true
	return r
}

// repeatRule holds the fingerprints of wrong secrets, and bounds how often one
// of them is checked again.
func repeatRule(lanes ...Lane) Rule {
	const span = 10 * time.Minute
	return Rule{Name: RuleRepeat, By: ByUserIP, Lanes: lanes, MaxFailures: 10, Window: span, Lock: span, MaxLock: span}
}

// RuleRepeat names the built-in rule of [Policy.ForgiveRepeats]. Once 10 repeats
// have failed in 10 minutes, it refuses repeats alone for 10 minutes.
const RuleRepeat = "repeat"

// withDefaults returns a deep copy of a policy, with nothing left unsaid.
func withDefaults(policy *Policy) *Policy {
	if policy == nil {
		policy = DefaultPolicy()
	}
	p := *policy
	p.IPPrefixV6 = cmp.Or(p.IPPrefixV6, 64)
	p.SubnetPrefixV4 = cmp.Or(p.SubnetPrefixV4, 24)
	p.SubnetPrefixV6 = cmp.Or(p.SubnetPrefixV6, 48)
	p.OnOutage = cmp.Or(p.OnOutage, OutageLocal)
	p.Rules = slices.Clone(p.Rules)
	for i := range p.Rules {
		r := &p.Rules[i]
		r.MaxLock = cmp.Or(r.MaxLock, r.Lock)
		if r.Lanes = slices.Clone(r.Lanes); len(r.Lanes) == 0 {
			r.Lanes = []Lane{LaneChallenged, LaneSuspect, LaneStranger}
		}
	}
	return &p
}

// keysPerAttempt returns the most rules that any one lane has.
func (p *Policy) keysPerAttempt() int {
	count := map[Lane]int{}
	most := 0
	for _, r := range p.Rules {
		for _, lane := range r.Lanes {
			count[lane]++
			most = max(most, count[lane])
		}
	}
	return most
}

func (p *Policy) validate() *ConfigError {
	if len(p.Rules) > maxRules {
		return &ConfigError{"rules", fmt.Sprintf("has more than %d rules", maxRules), "split them among several guards"}
	}
	names, ids := map[string]bool{RuleRepeat: true}, map[uint32]bool{}
	refusesStrangers := false
	for _, r := range p.Rules {
		if err := r.validate(); err != nil {
			return err
		}
		if names[r.Name] || ids[r.id()] {
			return &ConfigError{"rules." + r.Name, "the name is taken", "give the rule another name"}
		}
		names[r.Name], ids[r.id()] = true, true
		refusesStrangers = refusesStrangers || r.laneSet()&inStranger != 0 && !r.Demote
	}
	if !refusesStrangers {
		return &ConfigError{"rules", "no rule can refuse a stranger", "keep at least one, or disable the whole guard"}
	}
	return cmp.Or(
		checkRange("ip_prefix_v6", p.IPPrefixV6, 128),
		checkRange("subnet_prefix_v4", p.SubnetPrefixV4, 32),
		checkRange("subnet_prefix_v6", p.SubnetPrefixV6, 128),
	)
}

func (r *Rule) validate() *ConfigError {
	at := "rules." + r.Name
	if err := cmp.Or(checkName(at, r.Name), r.validateScope(at)); err != nil {
		return err
	}
	isPace := r.Free != 0 || r.Wait != 0 || r.Drain != 0
	if r.isWindow() == isPace {
		return &ConfigError{at, "must be either a window rule or a pace rule",
			"set max_failures, window, lock and max_lock, or else free, wait and drain"}
	}
	if isPace {
		return cmp.Or(
			checkRange(at+".free", r.Free, maxCount),
			checkSpan(at+".wait", r.Wait), checkSpan(at+".drain", r.Drain),
			checkOrder(at+".wait", r.Wait, "drain", r.Drain),
		)
	}
	return cmp.Or(
		checkRange(at+".max_failures", r.MaxFailures, maxCount),
		checkSpan(at+".window", r.Window), checkSpan(at+".lock", r.Lock), checkSpan(at+".max_lock", r.MaxLock),
		checkOrder(at+".lock", r.Lock, "max_lock", r.MaxLock),
	)
}

func (r *Rule) validateScope(at string) *ConfigError {
	if _, ok := partsByKey[r.By]; !ok {
		return &ConfigError{at + ".by", fmt.Sprintf("cannot count by %q", r.By), "use user, ip, user_ip, subnet or device"}
	}
	for _, lane := range r.Lanes {
		if !slices.Contains(lanes, lane) {
			return &ConfigError{at + ".lanes", fmt.Sprintf("%q is not a lane", lane),
				"use device, known, challenged, suspect or stranger"}
		}
	}
	switch set := r.laneSet(); {
	case r.By == ByDevice && set != inDevice:
		return &ConfigError{at + ".lanes", "only the device lane has a token to count by", "make device the only lane"}
	case r.Demote && !r.onlyTrusted() && set != inStranger && set != inChallenged:
		return &ConfigError{at + ".on_limit", "these lanes have no one lane below them to demote to",
			"demote in the trusted lanes, or in the stranger lane alone"}
	}
	return nil
}
