package app

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// An Other is a user whom an administrator may have meant: one with another spelling of
// the name, or with the same name in another tenant or at another site.
type Other struct {
	Site, Realm, User string
	RefusedAt         string // a guard that refuses that user, if one has been found
}

const (
	maxOthers = 10

	// A name in any tenant can only be found by a search, which looks at this many locks.
	searchedLocks = 5000
)

func (g *Guard) findOthers(ctx context.Context, s *Standing, otherSites bool) (others []Other, err error) {
	for _, name := range s.Alike {
		others = append(others, Other{Site: g.Site.Name, Realm: s.Realm, User: name})
	}
	// The search takes the longest, and is not needed if the name's own trouble has been found.
	if s.Realm == "" && (s.isBlank() || len(s.Refusals()) == 0) {
		found, err := g.findInTenants(ctx, s.Names[0])
		if err != nil {
			return nil, err
		}
		others = append(others, found...)
	}
	if otherSites {
		found, err := g.findAtOtherSites(ctx, &s.Whom)
		if err != nil {
			return nil, err
		}
		others = append(others, found...)
	}
	return others[:min(len(others), maxOthers)], nil
}

// findInTenants returns the tenants' users with a name who are locked or blocked.
func (g *Guard) findInTenants(ctx context.Context, name string) (others []Other, err error) {
	add := func(at *Guard, realm, user string) {
		if realm != "" && at.Names.SameBudget(user, name) && !slices.ContainsFunc(others, func(o Other) bool { return o.Realm == realm }) {
			others = append(others, Other{Site: g.Site.Name, Realm: realm, User: name, RefusedAt: at.Settings.Name})
		}
	}
	for _, at := range g.guards() {
		page, err := at.Entries(ctx, slowdoor.Query{Search: "/" + name, Within: searchedLocks, SkipTotals: true})
		if err != nil {
			return nil, err
		}
		for _, e := range page.Entries {
			if realm, user, _ := strings.Cut(e.Label, "/"); !e.DryRun {
				add(at, realm, user)
			}
		}
	}
	blocks, err := g.app.blocks.list(ctx)
	for _, b := range blocks {
		if b.Users == g.Settings.Users {
			add(g, b.Realm, b.User)
		}
	}
	return others, err
}

// findAtOtherSites returns the users of other sites who have one of an account's names, and are
// refused from any address. The guards are asked at once, since each takes a round trip.
func (g *Guard) findAtOtherSites(ctx context.Context, w *Whom) ([]Other, error) {
	guards := slices.DeleteFunc(g.app.Current().AllGuards(), func(at *Guard) bool { return at.Site.Users == g.Site.Users })
	found, errs := make([]Other, len(guards)), make([]error, len(guards))
	var asking sync.WaitGroup
	for i, at := range guards {
		asking.Go(func() {
			for _, login := range w.logins(at, netip.Addr{}) {
				switch status, err := at.Check(ctx, login); {
				case errors.Is(err, slowdoor.ErrIncomplete):
				case err != nil:
					errs[i] = err
				case status.Rule != "" || status.Reason == slowdoor.ReasonBlocked:
					found[i] = Other{Site: cmp.Or(at.Site.Name, config.DefaultUsers), Realm: w.Realm, User: login.User, RefusedAt: at.Settings.Name}
				}
			}
		})
	}
	asking.Wait()
	found = slices.DeleteFunc(found, func(o Other) bool { return o.User == "" })
	return slices.CompactFunc(found, func(a, b Other) bool { return a.Site == b.Site }), cmp.Or(errs...)
}
