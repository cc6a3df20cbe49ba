package app

import (
	"context"
	"slices"
)

// AddTenants adds to a standing's Others the tenants' users of its name who are locked or
// blocked. [Guard.Standing] looks only for locks, and only if it knows nothing of the name.
func (g *Guard) AddTenants(ctx context.Context, s *Standing) error {
	if s.Realm != "" || len(s.Names) == 0 {
		return nil
	}
	blocks, err := g.app.blocks.list(ctx)
	if err != nil {
		return err
	}
	var found []Other
	if !s.isBlank() {
		if found, err = g.findInTenants(ctx, s.Names[0]); err != nil {
			return err
		}
	}
	for _, b := range blocks {
		if b.Realm != "" && b.Users == g.Settings.Users && g.Names.SameBudget(b.User, s.Names[0]) {
			found = append(found, Other{Site: g.Site.Name, Realm: b.Realm, User: b.User, RefusedAt: g.Settings.Name})
		}
	}
	for _, other := range found[:min(len(found), maxOthers)] {
		if !slices.ContainsFunc(s.Others, func(o Other) bool { return o.Realm == other.Realm }) {
			s.Others = append(s.Others, other)
		}
	}
	return nil
}
