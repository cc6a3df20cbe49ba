package slowdoor

import (
	"cmp"
	"context"
	"math"
	"net/netip"
	"slices"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Query selects entries. The zero value asks for the first 100 locked ones.
type Query struct {
	All    bool   // also those that are not locked
	Rule   string // only this rule's
	Limit  int
	Cursor string // an earlier [Page.Next]

	// Search keeps the entries whose identifier contains this text, ignoring case, accents
	// and spaces, or hides exactly this name. A name may follow its realm and a slash. An
	// address also finds the networks that it is in, and a network all that it overlaps.
	Search string

	// Within bounds a search among everyone's locks, for a text or a realm: it looks at no
	// more than so many. If it stops there, [Page.Next] goes on from there, even on a page
	// that is not full. Zero is no bound.
	Within int

	// With a user or an address, only those that [Guard.Release] would remove. With a
	// realm alone, those of its users.
	Realm, User string
	IP          netip.Addr

	// SkipTotals leaves the page's totals zero, which saves most of the time that
	// a user's or an address's entries take.
	SkipTotals bool
}

// A Page is a part of the entries that match a query.
type Page struct {
	Entries []Entry
	Next    string // empty on the last page

	// The guard's totals, whatever the query.
	Tracked, Locked int

	// Estimated says that the totals come from a sample, as they may once the guard has over
	// 30,000 keys, or a Valkey has in all. Even then Locked is exact if it is under 20,000.
	// Just after a flood, Valkey still counts keys that have expired, so an estimate can be a
	// fifth too high. A guard with few keys in a large Valkey gets only a rough one.
	Estimated bool
}

// Entries lists entries, grouped by rule, without holding up decisions. Only a query for
// All with no user or address reads the guard's whole store. A cursor that it did not
// make is [ErrNotFound].
//
// Lowering a rule's MaxFailures locks the entries that have reached the new number, and they
// are listed too. One whose last attempt was never settled is listed from its next attempt on.
func (guard *Guard) Entries(ctx context.Context, q Query) (Page, error) {
	g := guard.live.Load()
	l := listing{g: g, q: q, search: g.newSearch(q.Search)}
	l.rows.limit, l.searched.limit = cmp.Or(max(q.Limit, 0), 100), math.MaxInt
	if q.Cursor != "" {
		var err error
		if _, l.after, err = g.parseEntryID(q.Cursor); err != nil {
			return Page{}, err
		}
	}

	who, err := g.wholeSubject(ctx, &Login{Realm: q.Realm, User: q.User, IP: q.IP})
	if err != nil {
		return Page{}, err
	}
	l.who = who
	var total totals
	readsAll := q.All && who.isEveryone()
	switch {
	case readsAll:
		err = g.entriesAbout(ctx, who, func(now int64, r *compiledRule, key store.Key, e *rule.Entry) {
			total.add(now, r, key, e)
			l.add(now, r, key, e)
		})
	case who.isEveryone():
		err = l.addLocks(ctx)
	default:
		err = g.entriesAbout(ctx, who, l.add)
	}
	if err == nil && !readsAll && !q.SkipTotals {
		total, err = g.totals(ctx)
	}
	if err != nil {
		return Page{}, err
	}
	page := l.page()
	if !q.SkipTotals {
		page.Tracked, page.Locked, page.Estimated = total.tracked, total.locked, total.estimated
	}
	return page, nil
}

// A listing collects a page from entries that come in any order.
type listing struct {
	g      *engine
	q      Query
	who    *subject
	search *search // nil if there is none
	after  store.Key

	rows     lowest[Entry]
	searched lowest[struct{}] // the locks that a bounded search may look at
	bounded  bool
}

func (l *listing) wantsRule(r *compiledRule) bool {
	return (l.q.Rule == "" || l.q.Rule == r.name) && (l.q.All || !r.demotes())
}

func (l *listing) isPast(key *store.Key) bool { return l.rows.isPast(key) || l.searched.isPast(key) }

func (l *listing) addLocks(ctx context.Context) error {
	if l.bounded = (l.search != nil || l.q.Realm != "") && l.q.Within > 0; l.bounded {
		l.searched.limit = l.q.Within
	}
	q := store.LockQuery{Rules: storeRules(l.g.rules, l.wantsRule), After: l.after, IsPast: l.isPast}
	return publicError(l.g.space.Locks(ctx, q, l.g.decoding(l.add)))
}

func (l *listing) add(now int64, r *compiledRule, key store.Key, e *rule.Entry) {
	if e.Idle() || !l.wantsRule(r) || !l.q.All && !r.isLocked(e) || key.Compare(&l.after) <= 0 || l.isPast(&key) {
		return
	}
	if l.bounded {
		l.searched.add(key, struct{}{})
	}
	if !l.who.leavesOut(r, key, e) && (l.search == nil || l.search.matches(r, key, e.Label)) {
		l.rows.add(key, describe(now, r, e))
	}
}

func (l *listing) page() (page Page) {
	l.rows.trim()
	l.searched.trim()
	for _, row := range l.rows.kept {
		if l.searched.isPast(&row.key) {
			break
		}
		l.g.describeKey(&row.value, row.key)
		page.Entries = append(page.Entries, row.value)
	}
	switch isFull := len(page.Entries) == l.rows.limit; {
	case isFull && (l.rows.more || l.searched.more):
		page.Next = entryID(*l.rows.last())
	case l.searched.more:
		page.Next = entryID(*l.searched.last())
	}
	return page
}

// lowest keeps the values with the lowest keys, in memory of twice its limit.
type lowest[T any] struct {
	limit int
	kept  []keyed[T]
	more  bool // some have been cut off
}

type keyed[T any] struct {
	key   store.Key
	value T
}

// last returns the highest key that can still be kept, once some have been cut off.
func (l *lowest[T]) last() *store.Key { return &l.kept[l.limit-1].key }

func (l *lowest[T]) isPast(key *store.Key) bool { return l.more && key.Compare(l.last()) > 0 }

func (l *lowest[T]) add(key store.Key, value T) {
	l.kept = append(l.kept, keyed[T]{key, value})
	// The first cut comes as early as it can, since a store that goes in order stops there.
	if extra := len(l.kept) - l.limit; extra >= l.limit || extra > 0 && !l.more {
		l.trim()
	}
}

func (l *lowest[T]) trim() {
	slices.SortFunc(l.kept, func(a, b keyed[T]) int { return a.key.Compare(&b.key) })
	l.kept = slices.CompactFunc(l.kept, func(a, b keyed[T]) bool { return a.key == b.key })
	if len(l.kept) > l.limit {
		l.kept, l.more = l.kept[:l.limit], true
	}
}
