package summary

import (
	"fmt"
	"io"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A WorstCase is the most guesses at one name in any 24 hours.
type WorstCase struct {
	HasCeiling    bool `json:"has_ceiling"`
	GuessesPerDay int  `json:"guesses_per_day,omitempty"`
}

func worstCase(p *slowdoor.Policy, lanes ...slowdoor.Lane) (w WorstCase) {
	w.GuessesPerDay, w.HasCeiling = p.Ceiling(lanes...)
	return w
}

func (w WorstCase) String() string {
	if !w.HasCeiling {
		return "no ceiling"
	}
	return fmt.Sprint(w.GuessesPerDay)
}

func hasRule(p *slowdoor.Policy, holds func(slowdoor.Rule) bool) bool {
	return slices.ContainsFunc(p.Rules, func(r slowdoor.Rule) bool { return !r.DryRun && holds(r) })
}

func isRenewed(r slowdoor.Rule) bool { return r.ClearedBySuccess && r.By == slowdoor.ByUser }

// openLanes returns those that a client can be in.
func openLanes(cfg slowdoor.Config, p *slowdoor.Policy) []slowdoor.Lane {
	demotesStrangers := hasRule(p, func(r slowdoor.Rule) bool { return r.Demote && slices.Contains(r.Lanes, slowdoor.LaneStranger) })
	all := []slowdoor.Lane{slowdoor.LaneStranger, slowdoor.LaneSuspect, slowdoor.LaneChallenged, slowdoor.LaneKnown, slowdoor.LaneDevice}
	return slices.DeleteFunc(all, func(lane slowdoor.Lane) bool {
		return lane == slowdoor.LaneSuspect && !demotesStrangers || lane == slowdoor.LaneChallenged && cfg.Challenger == nil ||
			lane != slowdoor.LaneStranger && !hasRule(p, func(r slowdoor.Rule) bool { return slices.Contains(r.Lanes, lane) })
	})
}

func isTrusted(lane slowdoor.Lane) bool {
	return lane == slowdoor.LaneDevice || lane == slowdoor.LaneKnown
}

// untrusted is the name of the worst case for all those lanes together.
const untrusted = "untrusted"

func worstCases(cfg slowdoor.Config, p *slowdoor.Policy) map[string]WorstCase {
	if cfg.Disabled {
		return map[string]WorstCase{untrusted: {}, string(slowdoor.LaneStranger): {}}
	}
	lanes := openLanes(cfg, p)
	cases := map[string]WorstCase{untrusted: worstCase(p, slices.DeleteFunc(slices.Clone(lanes), isTrusted)...)}
	for _, lane := range lanes {
		cases[string(lane)] = worstCase(p, lane)
	}
	return cases
}

func writeWorstCases(w io.Writer, cfg slowdoor.Config, p *slowdoor.Policy) {
	cases := worstCases(cfg, p)
	var lanes []string
	for _, lane := range openLanes(cfg, p) {
		lanes = append(lanes, fmt.Sprint(lane, " ", cases[string(lane)]))
	}
	if all := cases[untrusted]; all.HasCeiling {
		fmt.Fprintf(w, "  Worst case: untrusted clients get %d guesses a day at one name%s.", all.GuessesPerDay,
			when(hasRule(p, isRenewed), ", and more after each of the owner's successes"))
	} else {
		fmt.Fprintf(w, "  Worst case: there is no ceiling on guesses from many addresses.")
	}
	fmt.Fprintln(w, when(len(lanes) > 1, " By lane: "+join(lanes, ", ")+"."))
}

// The promises' own figures.
const promisedCeiling, promisedForChallenges = 90, 10

// brokenPromises returns a warning for each way in which a guard's settings undo one.
// Guards that are made for something else, such as tokens or codes, are held only
// to what they attempt.
func brokenPromises(cfg slowdoor.Config, p *slowdoor.Policy, store config.Store) (warnings []string) {
	evicts := !p.RefuseWhenFull && !store.IsShared()
	warn := func(broken bool, format string, args ...any) {
		if broken {
			warnings = append(warnings, "the guard "+cfg.Name+" "+fmt.Sprintf(format, args...))
		}
	}
	isMain, lanes := cfg.Name == gate.DefaultGuard, openLanes(cfg, p)
	trusts, all := slices.ContainsFunc(lanes, isTrusted), worstCases(cfg, p)[untrusted]
	promised := promisedCeiling
	if slices.Contains(lanes, slowdoor.LaneChallenged) {
		promised += promisedForChallenges
	}
	warn(cfg.Disabled, "is disabled, so it stops nothing")
	if cfg.Disabled {
		return warnings
	}
	warn(cfg.DryRun, "is in a dry run, so it stops nothing yet")
	warn((isMain || trusts) && !all.HasCeiling, "has no ceiling: a botnet can guess at one name without end; give every untrusted lane a rule by user")
	warn(all.GuessesPerDay > promised, "admits %d guesses a day at one name, where the default admits under %d", all.GuessesPerDay, promised)
	warn(isMain && !trusts && all.HasCeiling, "trusts no device or address, so a stranger can lock an owner out")
	// Only a pace rule's debt outlives its entry.
	paced := *p
	paced.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r slowdoor.Rule) bool { return r.MaxFailures > 0 && !r.Demote })
	warn(evicts && worstCases(cfg, &paced)[untrusted] != all,
		"has a window rule for its ceiling, whose counts a flood of other names can push out of the store; use a pace rule, or when_full: refuse")
	warn(p.OnOutage == slowdoor.OutageAllow, "admits every guess while a shared store is down")
	for _, r := range p.Rules {
		inTrusted := slices.ContainsFunc(r.Lanes, isTrusted)
		shared := inTrusted && slices.ContainsFunc(r.Lanes, func(l slowdoor.Lane) bool { return !isTrusted(l) })
		warn(shared && !r.DryRun && r.By != slowdoor.ByUserIP, "has the rule %s in trusted and untrusted lanes, so strangers can lock a known device out", r.Name)
		warn(r.ClearedBySuccess && trusts && (r.By == slowdoor.ByIP || r.By == slowdoor.BySubnet),
			"lets a success clear the rule %s, so anyone with an account can guess on", r.Name)
		warn(isRenewed(r) && isMain && !inTrusted,
			"lets a success clear the rule %s, so the owner's logins renew a guesser's budget", r.Name)
	}
	return warnings
}
