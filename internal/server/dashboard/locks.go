package dashboard

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

const (
	maxRows   = 100
	maxSearch = 128
)

// A lockTable is a listing, ready to be shown.
type lockTable struct {
	Pending         bool
	Problem         string
	Tracked, Locked int
	AsOf            *moment // set if the listing is not fresh

	Rows []lockRow
	More bool
}

type lockRow struct {
	slowdoor.Entry
	User  name   // empty if the rule counts by address alone
	Where string // the address, the subnet or the device
	Ends  moment
}

type locksPage struct {
	*visit
	Search string
	All    bool
	Table  lockTable
}

func (v *visit) locks() any {
	p := locksPage{visit: v, Search: ident.Clip(strings.TrimSpace(v.params.Get("q")), maxSearch), All: v.params.Get("all") != ""}
	// The shared listing serves a search too, unless it was cut short or may hide the name.
	if !p.All && !ident.LooksSecret(p.Search) {
		if l := v.listings.list(v.guard.Guard, allLocks, v.isRefresh()); p.Search == "" || l == nil || l.Next == "" {
			p.Table = v.table(l, false, strings.ToLower(p.Search))
			return p
		}
	}
	p.Table = v.table(v.listings.list(v.guard.Guard, slowdoor.Query{All: p.All, Search: p.Search}, v.isRefresh()), p.All, "")
	return p
}

// totals is a table with no rows.
func (v *visit) totals(l *listing) lockTable {
	switch {
	case l == nil:
		return lockTable{Pending: true}
	case l.err != nil:
		return lockTable{Problem: v.explain(l.err)}
	}
	t := lockTable{Tracked: l.Tracked, Locked: l.Locked}
	if v.app.Now().Sub(l.at) > 3*smallGuardTTL {
		t.AsOf = new(v.moment(l.at))
	}
	return t
}

// rowOrder puts first what is most likely to keep a person out.
var rowOrder = []slowdoor.By{slowdoor.ByUser, slowdoor.ByUserIP, slowdoor.ByDevice, slowdoor.ByIP, slowdoor.BySubnet}

// table returns the first maxRows entries whose identifier contains text, which must be in
// lower case. Unless all is set, it takes only those that are still locked.
func (v *visit) table(l *listing, all bool, text string) lockTable {
	t := v.totals(l)
	if l == nil {
		return t
	}
	by := map[string]slowdoor.By{slowdoor.RuleRepeat: slowdoor.ByUserIP}
	for _, r := range v.guard.Settings.Policy.Rules {
		by[r.Name] = r.By
	}
	type choice struct {
		*slowdoor.Entry // shared with other pages
		rank            int
	}
	var chosen []choice
	age := v.app.Now().Sub(l.at)
	for i := range l.Entries {
		e := &l.Entries[i]
		rank, locked := slices.Index(rowOrder, by[e.Rule]), e.Locked && e.Wait > age
		if !locked {
			rank += len(rowOrder)
		}
		if (all || locked) && strings.Contains(strings.ToLower(e.Identifier), text) {
			chosen = append(chosen, choice{e, rank})
		}
	}
	slices.SortFunc(chosen, func(a, b choice) int {
		return cmp.Or(a.rank-b.rank, strings.Compare(a.Identifier, b.Identifier), strings.Compare(a.ID, b.ID))
	})
	t.More = len(chosen) > maxRows || l.Next != ""
	for _, c := range chosen[:min(len(chosen), maxRows)] {
		t.Rows = append(t.Rows, v.row(*c.Entry, by[c.Rule], l.at))
	}
	return t
}

func (v *visit) row(e slowdoor.Entry, by slowdoor.By, listed time.Time) lockRow {
	row := lockRow{Entry: e, Ends: v.moment(listed.Add(e.Wait))}
	if !row.Ends.At.After(row.Ends.now) {
		row.Locked, row.Demoted = false, false
	}
	switch bar := strings.LastIndexByte(e.Identifier, '|'); {
	case by == slowdoor.ByUser:
		row.User = v.labelName(e.Identifier)
	case bar >= 0:
		row.User, row.Where = v.labelName(e.Identifier[:bar]), e.Identifier[bar+1:]
	default:
		row.Where = e.Identifier
	}
	return row
}

func (v *visit) releaseEntry() (string, error) {
	err := v.guard.ReleaseEntry(v.r.Context(), v.r.PostFormValue("id"))
	if errors.Is(err, slowdoor.ErrNotFound) {
		return "That entry had already ended.", nil
	}
	return "Released.", err
}
