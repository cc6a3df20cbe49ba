package app

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// The bounds on the locks that a list of bans is made from, and on its length. One lock
// or block can become several bans, since they must not overlap.
const (
	maxBannedLocks = 20_000
	maxBans        = 50_000
)

// A Ban is a network that is locked or blocked, for a firewall to shut out.
type Ban struct {
	Network netip.Prefix
	Left    time.Duration

	// The lock's guard and rule. Both are empty for a block.
	Guard, Rule string
}

// Bans returns the networks that are blocked, or locked by address or subnet alone, at any
// site. They are in order and do not overlap. isTruncated says that a bound has left some out.
func (a *App) Bans(ctx context.Context) (bans []Ban, isTruncated bool, err error) {
	state := a.Current()
	guards := slices.DeleteFunc(state.AllGuards(), func(g *Guard) bool { return g.Settings.DryRun || g.Settings.Disabled })
	if len(guards) == 0 {
		return nil, false, nil // nothing enforces the blocks either
	}
	blocks, err := a.blocks.list(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, walk := range planWalks(guards) {
		locks, hasMore, err := walk.locks(ctx, maxBannedLocks)
		if err != nil {
			return nil, false, err
		}
		isTruncated = isTruncated || hasMore || len(bans)+len(locks) > maxBannedLocks
		bans = append(bans, locks[:min(len(locks), maxBannedLocks-len(bans))]...)
	}
	for _, b := range blocks {
		for _, network := range b.Range.Prefixes() {
			bans = append(bans, Ban{Network: network, Left: b.Left})
		}
	}
	bans, isCut := withoutOverlaps(bans, []*netlist.List{state.Config.Allow, state.ownNetworks()}, maxBans)
	return bans, isTruncated || isCut, nil
}

// ownNetworks returns the addresses that other clients come through, or that the machine
// itself needs. To ban one would shut out everyone behind it.
func (s *State) ownNetworks() *netlist.List {
	own := &netlist.List{}
	for _, text := range []string{"127.0.0.0/8", "::1", "0.0.0.0", "::", "fe80::/10"} {
		own.Add(text)
	}
	networks := slices.Concat(s.Config.ClientIP.TrustedProxies, s.Config.ProxyProtocol)
	for _, site := range s.Sites {
		if site.Webmail != nil {
			networks = slices.Concat(networks, site.Webmail.From, site.Webmail.ThisMachine)
		}
	}
	for _, network := range networks {
		own.Add(network.String())
	}
	return own
}

// A lockWalk reads the locks of some of a guard's rules.
type lockWalk struct {
	guard *Guard
	rules []string
}

// planWalks returns the walks that find every lock worth a ban. Guards of one name share
// their entries by address among all sites, so a rule that many sites have is walked once.
func planWalks(guards []*Guard) (walks []lockWalk) {
	planned := map[string]bool{}
	for _, g := range guards {
		walk, p := lockWalk{guard: g}, g.Settings.Policy
		for _, rule := range p.Rules {
			key := fmt.Sprintf("%s %v %d %d %d", g.Settings.Name, rule, p.IPPrefixV6, p.SubnetPrefixV4, p.SubnetPrefixV6)
			if rule.ClearedBySuccess { // each set of users has entries of its own for such a rule
				key += " " + g.Settings.Users
			}
			if locksOutStrangers(rule) && !planned[key] {
				planned[key], walk.rules = true, append(walk.rules, rule.Name)
			}
		}
		if walk.rules != nil {
			walks = append(walks, walk)
		}
	}
	return walks
}

// locksOutStrangers reports whether a rule's lock refuses a newcomer from an address, whatever name it gives.
func locksOutStrangers(r slowdoor.Rule) bool {
	return (r.By == slowdoor.ByIP || r.By == slowdoor.BySubnet) && !r.Demote && !r.DryRun && slices.Contains(r.Lanes, slowdoor.LaneStranger)
}

// locks returns at most limit locks for each rule.
func (w lockWalk) locks(ctx context.Context, limit int) (bans []Ban, hasMore bool, err error) {
	for _, rule := range w.rules {
		page, err := w.guard.Entries(ctx, slowdoor.Query{Limit: limit, Rule: rule, SkipTotals: true})
		if err != nil {
			return nil, false, err
		}
		bans, hasMore = append(bans, w.bansAmong(page.Entries)...), hasMore || page.Next != ""
	}
	return bans, hasMore, nil
}

// bansAmong leaves out an entry with no network: that of the clients with no address, or
// one that was made under a longer prefix and that the guard no longer enforces.
func (w lockWalk) bansAmong(entries []slowdoor.Entry) (bans []Ban) {
	for _, e := range entries {
		if e.Network.IsValid() {
			bans = append(bans, Ban{e.Network, e.Wait, w.guard.Settings.Name, e.Rule})
		}
	}
	return bans
}
