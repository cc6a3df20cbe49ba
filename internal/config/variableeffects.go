package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A variable sets one number, and a guard has many rules. This file warns of the variables
// that therefore do less than their names promise.

// A shortfall says why a variable's number, which is 1 or more, does not have its whole
// effect on a policy. It returns "" if it has.
type shortfall func(p *slowdoor.Policy, n int) string

func weakVariables(cfg *Config, getenv func(string) string) (warnings []string) {
	for _, v := range variables {
		n, err := strconv.Atoi(strings.TrimSpace(getenv(v.name)))
		if v.shortfall == nil || err != nil || n < 1 {
			continue
		}
		var said []string // sites mostly have the top level's rules
		for _, site := range append([]*Site{&cfg.Site}, cfg.Sites...) {
			why := v.shortfall(site.Guards[gate.DefaultGuard].Policy, n)
			if why == "" || slices.Contains(said, why) {
				continue
			}
			if said = append(said, why); site != &cfg.Site {
				why = "at " + site.Title() + " " + why
			}
			warnings = append(warnings, fmt.Sprintf("the variable %s is %d, but %s", v.name, n, why))
		}
	}
	return warnings
}

const changeRules = "; change that under " + loginGuard + "rules"

func attemptsFallShort(p *slowdoor.Policy, n int) string {
	return ruleFallsShort(MainRule(p).Name)(p, n)
}

// ruleFallsShort is the shortfall of a variable that sets a rule's max_failures.
func ruleFallsShort(name string) shortfall {
	return func(p *slowdoor.Policy, n int) string {
		switch rule := p.Rule(name); {
		case rule == nil:
			return "the rule that it sets is off"
		case rule.DryRun:
			return "the rule " + name + " is in a dry run"
		case rule.MaxFailures != n:
			return fmt.Sprintf("other settings give the rule %s %d", name, rule.MaxFailures)
		}
		var sooner []string
		for _, s := range stopsOfStrangers(p) {
			if s.after < n && s.Name != name && countsAllOf(s.By, p.Rule(name).By) {
				sooner = append(sooner, fmt.Sprintf("%s after %d", s.Name, s.after))
			}
		}
		if sooner == nil {
			return ""
		}
		return "it sets only the rule " + name + ", and others stop a stranger's failures sooner: " + strings.Join(sooner, ", ") + changeRules
	}
}

// A stop is a rule, and after how many failures in a row it refuses a stranger.
type stop struct {
	slowdoor.Rule
	after int
}

// stopsOfStrangers returns the rules that refuse a client who starts as a stranger, soonest first.
func stopsOfStrangers(p *slowdoor.Policy) (stops []stop) {
	inLane := func(r slowdoor.Rule, lane slowdoor.Lane) bool {
		return !r.DryRun && (len(r.Lanes) == 0 || slices.Contains(r.Lanes, lane))
	}
	demotion := slices.IndexFunc(p.Rules, func(r slowdoor.Rule) bool { return r.Demote && inLane(r, slowdoor.LaneStranger) })
	for _, r := range p.Rules {
		switch limit := cmp.Or(r.MaxFailures, r.Free); {
		case r.Demote:
		case inLane(r, slowdoor.LaneStranger):
			stops = append(stops, stop{r, limit})
		case inLane(r, slowdoor.LaneSuspect) && demotion >= 0:
			// It only starts to count once the client has been demoted.
			stops = append(stops, stop{r, cmp.Or(p.Rules[demotion].MaxFailures, p.Rules[demotion].Free) + limit})
		}
	}
	slices.SortStableFunc(stops, func(a, b stop) int { return a.after - b.after })
	return stops
}

// countsAllOf reports whether the failures under one key of narrow are all under one of wide.
func countsAllOf(wide, narrow slowdoor.By) bool {
	return wide == narrow || narrow == slowdoor.ByUserIP || narrow == slowdoor.ByIP && wide == slowdoor.BySubnet
}

func prefixFallsShort(p *slowdoor.Policy, _ int) string {
	if slices.ContainsFunc(p.Rules, func(r slowdoor.Rule) bool { return r.By == slowdoor.BySubnet }) {
		return ""
	}
	return "no rule counts by subnet"
}

// timeFallsShort is the shortfall of a variable that sets a time in the window rules, and so
// leaves the pace rules out. like returns what a pace rule has in place of that time.
func timeFallsShort(does string, like func(slowdoor.Rule) time.Duration) shortfall {
	return func(p *slowdoor.Policy, seconds int) string {
		var longer []string
		for _, s := range stopsOfStrangers(p) {
			if span := like(s.Rule); span > time.Duration(seconds)*time.Second {
				longer = append(longer, fmt.Sprintf("%s %d", s.Name, span/time.Second))
			}
		}
		if longer == nil {
			return ""
		}
		return "it sets only the window rules, and pace rules " + does + ", in seconds: " + strings.Join(longer, ", ") + changeRules
	}
}

func paceWait(r slowdoor.Rule) time.Duration  { return r.Wait }
func paceDrain(r slowdoor.Rule) time.Duration { return r.Drain }
