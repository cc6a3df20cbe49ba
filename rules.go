package slowdoor

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// A compiledRule is a Rule in the form that decisions use. Everything special
// about a preset's rule follows from its fields, never from its name.
type compiledRule struct {
	rule.Rule
	name             string
	by               By
	lanes            laneSet
	role             role
	mode             mode
	clearedBySuccess bool

	// A client's key is emptyKey with these two of its parts filled in.
	emptyKey   store.Key
	user, addr part
}

// A role is what a rule does at its limit.
type role uint8

const (
	roleRefuse role = iota
	roleDemote      // it sends the client to its next lane

	// It demotes strangers to the suspect lane. That lane has rules of its own, so
	// this one makes nobody wait for a place, and a full store may drop its entries.
	roleSuspect

	// It is the built-in rule that remembers wrong secrets, and refuses only those.
	roleRepeat
)

// A mode says whether a rule takes effect.
type mode uint8

const (
	enforced    mode = iota
	guardDryRun      // it refuses nobody, but still demotes, or the reports would be about the wrong lanes
	ruleDryRun       // it neither refuses nor demotes, so the other rules work as if it were not there
)

func (r *compiledRule) demotes() bool   { return r.role == roleDemote || r.role == roleSuspect }
func (r *compiledRule) trusted() bool   { return r.lanes&inUntrusted == 0 }
func (r *compiledRule) byUser() bool    { return r.user != noPart }
func (r *compiledRule) byAddress() bool { return r.addr != noPart && r.addr != deviceID }

// isSharedAmongUsers says whether the rule's entries are the same for every [Config.Users].
// A dry run must not lock an address for the others, nor a success clear it for them.
func (r *compiledRule) isSharedAmongUsers() bool {
	return !r.byUser() && r.mode == enforced && !r.clearedBySuccess
}

// reportsOnly says whether reaching the rule's limit has no effect.
func (r *compiledRule) reportsOnly() bool {
	return r.mode == ruleDryRun || r.mode == guardDryRun && !r.demotes()
}

// optional says whether a full store may do without the rule's entries.
func (r *compiledRule) optional() bool {
	return r.role == roleSuspect || r.role == roleRepeat || r.mode == ruleDryRun
}

// keep is [rule.Rule.Keep], but never pins an entry of the suspect rule.
func (r *compiledRule) keep(e, scratch *rule.Entry) rule.Keep {
	keep := r.Keep(e, scratch)
	if r.role == roleSuspect {
		keep.PinnedUntil = 0
	}
	return keep
}

// storeRules describes the chosen rules to a store, in the order of their keys.
func storeRules(rules []compiledRule, chosen func(*compiledRule) bool) (described []store.Rule) {
	for i := range rules {
		r := &rules[i]
		if !chosen(r) {
			continue
		}
		limit := max(r.MaxFailures, r.Free)
		if r.role == roleSuspect {
			limit = math.MaxInt32 // it pins nothing, so making it refuse is like lowering its limit
		}
		described = append(described, store.Rule{Key: r.emptyKey, Limit: limit})
	}
	slices.SortFunc(described, func(a, b store.Rule) int { return a.Key.Compare(&b.Key) })
	return described
}

func (g *engine) ruleByID(id uint32) *compiledRule {
	for i := range g.rules {
		if g.rules[i].emptyKey.Rule == id {
			return &g.rules[i]
		}
	}
	return nil
}

// opens returns the lanes in which this rule alone is enough to limit a client.
func (r *compiledRule) opens() laneSet {
	switch {
	case r.role == roleSuspect || r.role == roleRepeat:
		return 0
	case r.mode == ruleDryRun:
		// It limits nobody, so clients should go on to a lane that does. But there is
		// none after the stranger lane, and closing that would make logins errors.
		return r.lanes & inStranger
	}
	return r.lanes
}

func compile(p *Policy, dryRun bool, users string) []compiledRule {
	var rules []compiledRule
	for _, r := range p.allRules() {
		c := compiledRule{name: r.Name, by: r.By, lanes: r.laneSet(), clearedBySuccess: r.ClearedBySuccess}
		switch {
		case r.Name == RuleRepeat:
			c.role = roleRepeat
		case r.Demote && c.lanes == inStranger:
			c.role = roleSuspect
		case r.Demote:
			c.role = roleDemote
		}
		if r.DryRun {
			c.mode = ruleDryRun
		} else if dryRun {
			c.mode = guardDryRun
		}
		c.Rule = rule.Rule{
			MaxFailures: r.MaxFailures,
			Window:      r.Window.Milliseconds(),
			Lock:        r.Lock.Milliseconds(),
			MaxLock:     r.MaxLock.Milliseconds(),
			Free:        r.Free,
			Wait:        r.Wait.Milliseconds(),
			Drain:       r.Drain.Milliseconds(),
			// An app that never reports must still have a ceiling in each
			// lane, but its silence should not lock addresses.
			LapseFails: r.By == ByUser || r.By == ByDevice || r.By == ByUserIP && c.trusted() && c.role != roleRepeat,
		}
		c.emptyKey = store.Key{Rule: r.id(), LeavesFloor: r.By == ByUser && !r.isWindow()}
		parts := partsByKey[r.By].untrusted
		if c.trusted() {
			parts, c.emptyKey.Quota = partsByKey[r.By].trusted, store.Trusted
		}
		c.user, c.addr = parts.user, parts.addr
		if users != "" && !c.isSharedAmongUsers() {
			c.emptyKey.Rule = hashRule(fmt.Sprint(r.id(), " ", users))
		}
		rules = append(rules, c)
	}
	return rules
}

// allRules returns the policy's rules and the built-in ones that it implies.
func (p *Policy) allRules() []Rule {
	if !p.ForgiveRepeats {
		return p.Rules
	}
	// Two, so that a flood cannot make the guard forget an owner's old password.
	return append(slices.Clone(p.Rules),
		repeatRule(LaneChallenged, LaneSuspect, LaneStranger), repeatRule(LaneDevice, LaneKnown))
}

func (r *Rule) laneSet() laneSet {
	var set laneSet
	for i, lane := range lanes {
		if slices.Contains(r.Lanes, lane) {
			set |= 1 << i
		}
	}
	return set
}

func (r *Rule) isWindow() bool {
	return r.MaxFailures != 0 || r.Window != 0 || r.Lock != 0 || r.MaxLock != 0
}

func (r *Rule) onlyTrusted() bool { return r.laneSet()&inUntrusted == 0 }

// id goes into the rule's keys. It survives a change of the rule's numbers or
// position, and changes with anything that gives its entries another meaning.
// It is never zero, which is the id of account records.
func (r *Rule) id() uint32 {
	return hashRule(fmt.Sprintf("%s %s %t %t", r.Name, r.By, r.isWindow(), r.onlyTrusted()))
}

func hashRule(text string) uint32 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint32(sum[:]) | 1
}

// keyLayout returns a number that differs between policies under which one attempt
// has different keys. A settlement compares it, to learn whether all the attempt's
// reservations should still be there. It is a part of attempt ids.
func (p *Policy) keyLayout() int64 {
	n := int64(p.IPPrefixV6<<16 | p.SubnetPrefixV4<<8 | p.SubnetPrefixV6)
	for _, r := range p.Rules {
		n += int64(r.id()) * (int64(r.laneSet())<<1 | flag(r.DryRun))
	}
	return n
}

func (p *Policy) lapseAfter() time.Duration {
	shortest := time.Minute
	for _, r := range p.Rules {
		if r.isWindow() {
			shortest = min(shortest, r.Window)
		}
	}
	return max(shortest, 5*time.Second)
}

// Ceiling returns the most different guesses at one user name that clients in the
// given lanes can make together in any 24 hours, from any number of addresses. The
// default is the three untrusted lanes. It is false if the rules set no such bound,
// or for a lane that does not exist.
//
// It leaves out what a rule's ClearedBySuccess gives back when the owner logs in,
// and that a full store may drop a window rule's count unless RefuseWhenFull is set.
func (p *Policy) Ceiling(in ...Lane) (guesses int, ok bool) {
	if slices.ContainsFunc(in, func(lane Lane) bool { return !slices.Contains(lanes, lane) }) {
		return 0, false
	}
	return ceiling(compile(withDefaults(p), false, ""), cmp.Or((&Rule{Lanes: in}).laneSet(), inUntrusted))
}

func ceiling(rules []compiledRule, set laneSet) (guesses int, ok bool) {
	bound := func(n int) {
		if !ok || n < guesses {
			guesses, ok = n, true
		}
	}
	for i := range rules {
		switch r := &rules[i]; {
		case r.lanes&set != set || r.optional():
		case r.by == ByUser:
			bound(int(r.MostFailures(day.Milliseconds())))
		case r.by == ByUserIP && set == inKnown:
			bound(trust.MaxAddresses * int(r.MostFailures(day.Milliseconds())))
		}
	}
	// Or each part of the lanes may have a rule of its own.
	for part := (set - 1) & set; part > set&^part; part = (part - 1) & set {
		some, someOK := ceiling(rules, part)
		if others, othersOK := ceiling(rules, set&^part); someOK && othersOK {
			bound(some + others)
		}
	}
	return guesses, ok
}
