package app

import (
	"context"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// A Reach is whom a block would hit, for an administrator to see before making it.
type Reach struct {
	Targets  []Target // as [App.Block] would return them
	Replaces []Block  // the blocks in force on any of those

	// Whether it covers a proxy that other clients come through, or a network in the setting allow.
	CoversProxy, CoversAllowed bool
}

// BlockReach says what [App.Block] would do. It changes nothing.
func (a *App) BlockReach(ctx context.Context, target Target) (r Reach, err error) {
	if r.Targets, err = a.withOtherNames(ctx, target); err != nil {
		return r, err
	}
	if target.User == "" {
		cfg := a.Current().Config
		overlaps := func(network netip.Prefix) bool { return netipx.RangeOfPrefix(network).Overlaps(target.Range) }
		r.CoversProxy = slices.ContainsFunc(slices.Concat(cfg.ClientIP.TrustedProxies, cfg.ProxyProtocol), overlaps)
		r.CoversAllowed = slices.ContainsFunc(target.Range.Prefixes(), cfg.Allow.Overlaps)
	}
	blocks, err := a.blocks.list(ctx)
	r.Replaces = slices.DeleteFunc(blocks, func(b Block) bool { return !slices.Contains(r.Targets, b.Target) })
	return r, err
}
