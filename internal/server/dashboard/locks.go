package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
)

const (
	// searchedLocks is how many of one rule's locks a search looks at.
	searchedLocks = 100_000

	// Listing entries that are not locked reads the whole store. It may take this long, and
	// keeps so many to choose the rows from.
	longestWalk   = 2 * time.Minute
	walkedEntries = 10_000
)

// lockTotals are a guard's numbers of entries and locks.
type lockTotals struct {
	Problem         string
	Tracked, Locked int
	Estimated       bool
}

func (v *visit) lockTotals() lockTotals {
	page, err := v.guard.Entries(v.r.Context(), slowdoor.Query{Limit: 1})
	if err != nil {
		return lockTotals{Problem: v.explain(err)}
	}
	return lockTotals{Tracked: page.Tracked, Locked: page.Locked, Estimated: page.Estimated}
}

type locksPage struct {
	*visit
	Search string
	All    bool

	Totals  lockTotals
	Table   entryTable
	Failure string

	Sought      name   // the search, as a user, an address or a network
	OtherGuards []name // at which the search finds a lock too
}

func (v *visit) locks() any {
	p := locksPage{visit: v, Search: ident.Clip(strings.TrimSpace(v.params.Get("q")), ident.LongestName), All: v.params.Get("all") != ""}
	p.Totals = v.lockTotals()
	var err error
	switch {
	case !p.All:
		err = p.addLocks()
	case !v.isRefresh(): // that list takes too long to be live
		err = p.addAllEntries()
	}
	if err == nil && p.Search != "" {
		err = p.addLeads()
	}
	if err != nil {
		p.Failure = v.explain(err)
	}
	return p
}

// rowOrder puts first what is most likely to keep a person out.
var rowOrder = []slowdoor.By{slowdoor.ByUser, slowdoor.ByUserIP, slowdoor.ByDevice, slowdoor.ByIP, slowdoor.BySubnet}

// addLocks asks for one rule's locks at a time, so that those on users are listed however
// many addresses are locked.
func (p *locksPage) addLocks() error {
	rank := func(rule string) int {
		if r := p.guard.Settings.Policy.Rule(rule); r != nil {
			return slices.Index(rowOrder, r.By)
		}
		return len(rowOrder)
	}
	rules := ruleNames(p.guard)
	slices.SortStableFunc(rules, func(a, b string) int { return rank(a) - rank(b) })
	var entries []slowdoor.Entry
	for i := 0; i < len(rules) && len(entries) <= maxRows; i++ {
		page, err := p.guard.Entries(p.r.Context(), slowdoor.Query{Rule: rules[i], Search: p.Search, Within: searchedLocks, Limit: maxRows + 1, SkipTotals: true})
		if err != nil {
			return err
		}
		entries, p.Table.More = append(entries, page.Entries...), p.Table.More || page.Next != ""
	}
	p.addRows(entries)
	return nil
}

// addAllEntries reads the guard's whole store. Only one page does that at a time.
func (p *locksPage) addAllEntries() error {
	ctx, cancel := context.WithTimeout(p.r.Context(), longestWalk)
	defer cancel()
	select {
	case p.walking <- struct{}{}:
		defer func() { <-p.walking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	page, err := p.guard.Entries(ctx, slowdoor.Query{All: true, Search: p.Search, Limit: walkedEntries, SkipTotals: true})
	p.addRows(page.Entries)
	return err
}

func (p *locksPage) addRows(entries []slowdoor.Entry) {
	rank := func(e *slowdoor.Entry) int {
		if e.Locked {
			return slices.Index(rowOrder, e.By)
		}
		return slices.Index(rowOrder, e.By) + len(rowOrder)
	}
	slices.SortFunc(entries, func(a, b slowdoor.Entry) int {
		return cmp.Or(rank(&a)-rank(&b), strings.Compare(a.Identifier, b.Identifier), strings.Compare(a.ID, b.ID))
	})
	p.Table.More = p.Table.More || len(entries) > maxRows
	for _, e := range entries[:min(len(entries), maxRows)] {
		p.Table.Rows = append(p.Table.Rows, p.entryRow(p.guard, e))
	}
}

// addLeads says where else to look for what was searched for.
func (p *locksPage) addLeads() error {
	if user, addresses := readTyped(p.Search); user == "" {
		p.Sought = p.searchName(addresses)
	} else {
		p.Sought = p.userName("", user)
	}
	for _, g := range siteGuards(p.guard.Site) {
		if g == p.guard {
			continue
		}
		page, err := g.Entries(p.r.Context(), slowdoor.Query{Search: p.Search, Within: searchedLocks, Limit: 1, SkipTotals: true})
		if err != nil {
			return err
		}
		if len(page.Entries) > 0 {
			p.OtherGuards = append(p.OtherGuards, name{Text: g.Settings.Name, Link: p.Link("locks", "guard", g.Settings.Name, "q", p.Search)})
		}
	}
	return nil
}

func siteGuards(site *app.Site) (guards []*app.Guard) {
	for _, name := range site.GuardNames() {
		guards = append(guards, site.Guards[name])
	}
	return guards
}
