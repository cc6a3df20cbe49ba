package slowdoor

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A guardRule is a Rule in the form that decisions use. Everything special
// about a preset's rule follows from its fields, never from its name.
type guardRule struct {
	rule.Rule
	name  string
	id    uint32
	by    By
	lanes laneSet

	emptyKey   store.Key
	user, addr part

	demote, cleared bool

	dry     bool // it neither refuses nor waits
	trial   bool // it is dry while the guard is not, so it does not demote either
	trusted bool // it has only trusted lanes
	hint    bool // it only sorts strangers: it reserves nothing, and may be dropped
	repeat  bool // it is the built-in rule for repeated secrets
}

// reportsOnly says whether reaching the rule's limit has no effect. A guard in
// a dry run still demotes, or its reports would be about the wrong lanes.
func (r *guardRule) reportsOnly() bool { return r.trial || r.dry && !r.demote }

// limits returns the lanes that the rule is enough to keep open. One on trial is
// enough only for the last lane, which nothing can replace.
func (r *guardRule) limits() laneSet {
	switch {
	case r.repeat || r.hint:
		return 0
	case r.trial:
		return r.lanes & inStranger
	}
	return r.lanes
}

// optional says whether a full store may do without the rule's entries.
func (r *guardRule) optional() bool { return r.hint || r.repeat || r.trial }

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
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %t %t", r.Name, r.By, r.isWindow(), r.onlyTrusted()))
	return binary.BigEndian.Uint32(sum[:]) | 1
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

func compile(p *Policy, dryRun bool) []guardRule {
	var rules []guardRule
	for _, r := range p.allRules() {
		trusted, repeat := r.onlyTrusted(), r.Name == RuleRepeat
		user, addr := r.parts()
		rules = append(rules, guardRule{
			Rule: rule.Rule{
				MaxFailures: r.MaxFailures,
				Window:      r.Window.Milliseconds(),
				Lock:        r.Lock.Milliseconds(),
				MaxLock:     r.MaxLock.Milliseconds(),
				Free:        r.Free,
				Wait:        r.Wait.Milliseconds(),
				Drain:       r.Drain.Milliseconds(),
				// An app that never reports must still have a ceiling in each
				// lane, but its silence should not lock addresses.
				LapseFails: r.By == ByUser || r.By == ByDevice || r.By == ByUserIP && trusted && !repeat,
			},
			name: r.Name, id: r.id(), by: r.By, lanes: r.laneSet(),
			emptyKey: r.emptyKey(), user: user, addr: addr,
			demote:  r.Demote,
			cleared: r.ClearedBySuccess,
			dry:     r.DryRun || dryRun,
			trial:   r.DryRun,
			trusted: trusted,
			hint:    r.Demote && r.laneSet() == inStranger,
			repeat:  repeat,
		})
	}
	return rules
}

func reservationTime(p *Policy) time.Duration {
	shortest := time.Minute
	for _, r := range p.Rules {
		if r.isWindow() {
			shortest = min(shortest, r.Window)
		}
	}
	return max(shortest, 5*time.Second)
}
