package slowdoor

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor/internal/trust"
)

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
	return ceiling(compile(withDefaults(p), false), cmp.Or((&Rule{Lanes: in}).laneSet(), inUntrusted))
}

func ceiling(rules []guardRule, set laneSet) (guesses int, ok bool) {
	bound := func(n int) {
		if !ok || n < guesses {
			guesses, ok = n, true
		}
	}
	for i := range rules {
		switch r := &rules[i]; {
		case r.lanes&set != set || r.trial || r.hint || r.repeat:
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
