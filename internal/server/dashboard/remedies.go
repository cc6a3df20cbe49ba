package dashboard

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

// A remedy is a button that would end a refusal, and whom it lets in.
type remedy struct {
	Button button
	Effect string
}

// addRemedies offers each remedy once for each guard, those that let only the owner in first.
// Blocks have their buttons in the verdict.
//
// The only address that it offers to trust is the one that the operator has typed. The latest
// attempt's is probably a guesser's, so no link leads here with both a user and an address.
func (p *accountPage) addRemedies() {
	checks := slices.Clone(p.standing.Refusals())
	if len(checks) == 0 && len(p.Verdict.Refusals) > 0 {
		checks = p.partialChecks()
	}
	for _, kind := range []app.Remedy{app.TrustAddress, app.SendLink, app.Release} {
		var guards []string
		for _, c := range checks {
			if slices.Contains(c.Remedies, kind) && !slices.Contains(guards, c.Guard) {
				guards, p.Remedies = append(guards, c.Guard), append(p.Remedies, p.remedy(kind, c))
			}
		}
	}
	if len(p.Remedies) > 0 && p.Remedies[0].Button.Do != "release" {
		p.Remedies[0].Button.Class = "primary"
	}

	isLink := func(r remedy) bool { return r.Button.Do == "unlock-link" }
	if g := p.linkGuard(); g != nil && !slices.ContainsFunc(p.Remedies, isLink) {
		p.UnlockLink = new(p.remedy(app.SendLink, app.Check{Guard: g.Settings.Name, User: p.Who.User}).Button)
	}
}

// partialChecks stands in for the refusals of a login that is locked only at some addresses.
func (p *accountPage) partialChecks() (checks []app.Check) {
	if g := p.linkGuard(); g != nil {
		checks = append(checks, app.Check{Guard: g.Settings.Name, User: p.Who.User, Remedies: []app.Remedy{app.SendLink}})
	}
	for _, e := range p.standing.Entries {
		if keepsOut(e) {
			checks = append(checks, app.Check{Guard: e.Guard, Remedies: []app.Remedy{app.Release}})
		}
	}
	return checks
}

// linkGuard returns the guard to make an unlock link at, or nil if there is none.
func (p *accountPage) linkGuard() *app.Guard {
	for _, g := range append([]*app.Guard{p.guard}, siteGuards(p.guard.Site)...) {
		hasLane := func(r slowdoor.Rule) bool { return slices.Contains(r.Lanes, slowdoor.LaneDevice) && !r.DryRun }
		if p.Who.User != "" && g.TakesUnlockLinks() && slices.ContainsFunc(g.Settings.Policy.Rules, hasLane) {
			return g
		}
	}
	return nil
}

func (p *accountPage) remedy(kind app.Remedy, c app.Check) remedy {
	s, at := p.Who, atGuard(p.guardNamed(c.Guard))
	s.Guard = c.Guard
	if c.Guard != p.GuardName { // another guard may not know that the names are one account's
		s.User = cmp.Or(c.User, s.User)
	}
	user := s
	user.IP = ""
	switch kind {
	case app.TrustAddress:
		return remedy{
			button{Do: "trust", Label: "Trust " + s.IP, Subject: s},
			"Lets " + user.String() + " in from that address" + at + ". Guessers elsewhere stay locked out. Do it only if the owner has given you the address.",
		}
	case app.SendLink:
		return remedy{
			button{Do: "unlock-link", Label: "Make unlock link", Subject: user},
			"Lets one browser in as " + user.String() + at + ", from anywhere. Guessers stay locked out.",
		}
	default:
		return remedy{
			button{Do: "release", Label: "Release " + s.String(), Subject: s},
			"Ends all that counts against " + s.String() + at + ", whoever caused it. So it gives guessers a fresh budget too.",
		}
	}
}
