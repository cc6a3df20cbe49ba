package app

import (
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// A Remedy is something that an administrator can do about a refusal.
type Remedy string

// The remedies.
const (
	Unblock Remedy = "unblock"

	// These two put the owner in a trusted lane, and leave everyone else locked out.
	TrustAddress Remedy = "trust"
	SendLink     Remedy = "unlock_link"

	// Release gives whoever caused the lock a fresh budget too.
	Release Remedy = "release"
)

// remedies returns what would end a refusal, in the order in which to offer it.
func (s *Standing) remedies(g *Guard, login slowdoor.Login, status slowdoor.Status) (remedies []Remedy) {
	switch {
	case status.Reason == slowdoor.ReasonBlocked && g.IsBlocked(login):
		return []Remedy{Unblock}
	case status.Reason != slowdoor.ReasonLocked && status.Reason != slowdoor.ReasonChallenge:
		return nil
	}
	policy := g.Settings.Policy
	getsPast := func(lane slowdoor.Lane) bool {
		isIn := func(r slowdoor.Rule) bool { return slices.Contains(r.Lanes, lane) && !r.DryRun }
		rule := policy.Rule(status.Rule)
		return login.User != "" && slices.ContainsFunc(policy.Rules, isIn) && (rule == nil || !isIn(*rule))
	}
	// An address that is known already has been demoted, and trusting it again would not end that.
	isKnown := func(a Address) bool { return a.Guard == g.Settings.Name && a.Network.Contains(ident.PlainIP(login.IP)) }
	if login.IP.IsValid() && getsPast(slowdoor.LaneKnown) && !slices.ContainsFunc(s.Addresses, isKnown) {
		remedies = append(remedies, TrustAddress)
	}
	if getsPast(slowdoor.LaneDevice) && g.TakesUnlockLinks() {
		remedies = append(remedies, SendLink)
	}
	if status.Rule != "" {
		remedies = append(remedies, Release)
	}
	return remedies
}
