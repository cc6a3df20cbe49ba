package slowdoor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// An Entry is what one rule currently holds against one user, address or device.
type Entry struct {
	ID   string // for [Guard.ReleaseEntry]; safe in a URL
	Rule string

	// Identifier is "mara", "192.0.2.7", "mara|192.0.2.7" or "192.0.2.0/24".
	// It has at most 64 bytes of the name, which are a client's own, or is
	// hidden as [Event.User] is.
	Identifier string

	Failures int // during a lock, the count that caused it
	InFlight int
	Level    int // 1 for the shortest lock, and one more for each doubling

	Locked  bool          // the rule refuses attempts now
	Demoted bool          // the rule sends attempts to their next lane now
	DryRun  bool          // it only reports the above
	Wait    time.Duration // how much longer, in whole seconds
}

// A Query selects entries. The zero value asks for the first 100 locked ones.
type Query struct {
	All    bool   // also those that are not locked
	Rule   string // only this rule's
	Search string // only those whose identifier contains this, ignoring case, or hides exactly this name
	Limit  int
	Cursor string // an earlier [Page.Next]

	// With a user or an address, only those that [Guard.Release] would remove.
	Realm, User string
	IP          netip.Addr
}

// A Page is a part of the entries that match a query.
type Page struct {
	Entries []Entry
	Next    string // empty on the last page

	// The guard's totals, whatever the query.
	Tracked, Locked int
}

// Entries lists entries, grouped by rule. It reads the guard's whole store
// without holding up decisions. A cursor that it did not make is [ErrNotFound].
func (guard *Guard) Entries(ctx context.Context, q Query) (Page, error) {
	g := guard.live.Load()
	var after store.Key
	if q.Cursor != "" {
		var err error
		if _, after, err = g.parseEntryID(q.Cursor); err != nil {
			return Page{}, err
		}
	}
	text, hidden := strings.ToLower(q.Search), g.hide(q.Search)
	who := g.subject(&Login{Realm: q.Realm, User: q.User, IP: q.IP})
	first := firstRows{limit: cmp.Or(max(q.Limit, 0), 100)}

	var page Page
	err := g.scan(ctx, func(now int64, r *compiledRule, key store.Key, e *rule.Entry) {
		if e.Idle() {
			return
		}
		entry := describe(now, r, e)
		page.Tracked++
		if entry.Locked {
			page.Locked++
		}
		if !q.All && !entry.Locked || q.Rule != "" && q.Rule != r.name || compareKeys(key, after) <= 0 || !first.wants(key) || !who.concerns(r, key) {
			return
		}
		entry.Identifier = g.identifier(r, key, e)
		if strings.Contains(strings.ToLower(entry.Identifier), text) || strings.Contains(entry.Identifier, hidden) {
			first.add(row{key, entry})
		}
	})
	if err != nil {
		return Page{}, err
	}

	first.trim()
	for _, row := range first.rows {
		row.entry.ID = entryID(row.key)
		page.Entries = append(page.Entries, row.entry)
	}
	if first.more {
		page.Next = page.Entries[len(page.Entries)-1].ID
	}
	return page, nil
}

// scan visits the stored entries of the guard's rules, brought up to date.
func (g *engine) scan(ctx context.Context, visit func(now int64, r *compiledRule, key store.Key, e *rule.Entry)) error {
	var e rule.Entry
	err := g.space.Scan(ctx, func(now int64, key store.Key, value []byte) {
		if r := g.ruleByID(key.Rule); r != nil && e.Decode(value) == nil {
			r.Advance(&e, now)
			visit(now, r, key, &e)
		}
	})
	return publicError(err)
}

func (g *engine) ruleByID(id uint32) *compiledRule {
	for i := range g.rules {
		if g.rules[i].emptyKey.Rule == id {
			return &g.rules[i]
		}
	}
	return nil
}

func describe(now int64, r *compiledRule, e *rule.Entry) Entry {
	entry := Entry{Rule: r.name, Failures: r.Count(e), InFlight: len(e.Reservations), Level: e.Level}
	if until := r.Judge(e).Until; until != 0 {
		entry.Locked, entry.Demoted, entry.Wait = !r.demotes(), r.demotes(), wholeSeconds(until-now)
		entry.DryRun = r.reportsOnly()
	}
	return entry
}

func (g *engine) identifier(r *compiledRule, key store.Key, e *rule.Entry) string {
	switch r.by {
	case ByUser:
		return string(e.Label)
	case ByIP:
		return g.ipMask.Format(key.Addr)
	case BySubnet:
		return g.subnetMask.Format(key.Addr)
	case ByDevice:
		return fmt.Sprintf("%s|%x", e.Label, key.Addr[:4])
	default:
		return string(e.Label) + "|" + g.ipMask.Format(key.Addr)
	}
}

func entryID(key store.Key) string {
	return wire.EncodeText(slices.Concat(binary.BigEndian.AppendUint32(nil, key.Rule), key.User[:], key.Addr[:]))
}

func (g *engine) parseEntryID(id string) (*compiledRule, store.Key, error) {
	if b := wire.DecodeText(id); len(b) == 4+16+16 {
		if r := g.ruleByID(binary.BigEndian.Uint32(b)); r != nil {
			key := r.emptyKey
			key.User, key.Addr = [16]byte(b[4:]), [16]byte(b[20:])
			return r, key, nil
		}
	}
	return nil, store.Key{}, errNoEntry
}

var errNoEntry = fmt.Errorf("finding an entry: %w", ErrNotFound)

func compareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Rule, b.Rule), bytes.Compare(a.User[:], b.User[:]), bytes.Compare(a.Addr[:], b.Addr[:]))
}

type row struct {
	key   store.Key
	entry Entry
}

// firstRows keeps the rows with the lowest keys, in memory bounded by the limit.
type firstRows struct {
	limit int
	rows  []row
	more  bool // rows have been cut off, so rows[limit-1] is the highest that can be on the page
}

func (f *firstRows) wants(key store.Key) bool {
	return !f.more || compareKeys(key, f.rows[f.limit-1].key) < 0
}

func (f *firstRows) add(r row) {
	if f.rows = append(f.rows, r); len(f.rows)/2 >= f.limit {
		f.trim()
	}
}

func (f *firstRows) trim() {
	slices.SortFunc(f.rows, func(a, b row) int { return compareKeys(a.key, b.key) })
	f.rows = slices.CompactFunc(f.rows, func(a, b row) bool { return a.key == b.key })
	if len(f.rows) > f.limit {
		f.rows, f.more = f.rows[:f.limit], true
	}
}

// Release removes entries, with their locks, levels and reservations, and
// returns how many there were. Given only login.User or only login.IP, it
// removes every entry that counts by it, including the address's subnet. Given
// both, it removes those that an attempt by that user from that address meets.
//
// It reads the guard's whole store, so it is for administrators and not for
// every request. Known addresses and device tokens stay.
func (guard *Guard) Release(ctx context.Context, login Login) (int, error) {
	g := guard.live.Load()
	who := g.subject(&login)
	if who.isEveryone() {
		return 0, fmt.Errorf("nothing to release: %w", ErrIncomplete)
	}
	return g.releaseAbout(ctx, who)
}

// A subject is a user, an address or both, as an administrator names them. With
// neither it stands for everyone.
type subject struct {
	client
	parts keyParts
}

func (g *engine) subject(login *Login) *subject {
	s := &subject{}
	g.identify(&s.client, &s.parts, login)
	return s
}

func (s *subject) isEveryone() bool { return !s.hasUser() && !s.ip.IsValid() }

// concerns reports whether an entry counts by the subject's name or address,
// and agrees with as much of the two as it has.
func (s *subject) concerns(r *compiledRule, key store.Key) bool {
	byUser, byIP := s.hasUser() && r.byUser(), s.ip.IsValid() && r.byAddress()
	return (byUser || byIP || s.isEveryone()) && (!byUser || key.User == s.parts[r.user]) && (!byIP || key.Addr == s.parts[r.addr])
}

// ReleaseAll removes all of the guard's entries, and returns how many there
// were. Known addresses and device tokens stay.
func (guard *Guard) ReleaseAll(ctx context.Context) (int, error) {
	g := guard.live.Load()
	// The floors of all sets of users are in one table, so a named set must leave it alone.
	if s, ok := store.Of(g.cfg.Store).Backend.(floorKeeper); ok && g.cfg.Users == "" {
		s.DropFloors(g.cfg.Name)
	}
	return g.releaseAbout(ctx, &subject{})
}

// A floorKeeper is a store that evicts entries and keeps their debts, where no scan
// sees them. Valkey evicts none.
type floorKeeper interface{ DropFloors(space string) }

// ReleaseEntry removes the entry with an [Entry.ID], or returns [ErrNotFound].
func (guard *Guard) ReleaseEntry(ctx context.Context, id string) error {
	g := guard.live.Load()
	r, key, err := g.parseEntryID(id)
	if err != nil {
		return err
	}
	gone, err := g.release(ctx, r, key)
	if err != nil {
		return err
	}
	if gone.Idle() {
		return errNoEntry
	}
	g.emit(Event{Kind: EventReleased, User: string(gone.Label), IP: r.address(key), Rule: r.name, Count: 1})
	return nil
}

// releaseAbout releases the entries that concern a subject, and sends one event.
func (g *engine) releaseAbout(ctx context.Context, who *subject) (int, error) {
	var (
		n      int
		failed error
	)
	release := func(r *compiledRule, key store.Key) {
		if failed != nil || !who.concerns(r, key) {
			return
		}
		var gone *rule.Entry
		if gone, failed = g.release(ctx, r, key); failed == nil && !gone.Idle() {
			n++
		}
	}
	// A full store may have dropped a user's entry and kept its debt as a floor
	// (see [store.Cell]). A scan does not see those, so they are released by key.
	for i := range g.rules {
		if r := &g.rules[i]; who.hasUser() && r.emptyKey.LeavesFloor {
			release(r, r.key(&who.parts))
		}
	}
	err := g.scan(ctx, func(_ int64, r *compiledRule, key store.Key, _ *rule.Entry) { release(r, key) })
	if err = cmp.Or(failed, err); err == nil || n > 0 {
		e := Event{Kind: EventReleased, Realm: who.realm, IP: who.ip, Count: n}
		g.nameUser(&e, who.name, who.mayBeSecret())
		g.emit(e)
	}
	return n, err
}

// release empties an entry, and returns what it held.
func (g *engine) release(ctx context.Context, r *compiledRule, key store.Key) (*rule.Entry, error) {
	var gone rule.Entry
	cells := []store.Cell{{Key: key}}
	err := g.space.Update(ctx, cells, func(now int64) {
		if gone.Decode(cells[0].Value) != nil {
			gone.Reset() // releasing is the way out for a damaged entry too
		}
		r.Advance(&gone, now)
		// If the key has a floor, an empty entry has to stay and override it.
		empty := rule.Entry{Now: now}
		cells[0] = store.Cell{
			Key: key, Value: empty.Append(nil), Changed: true, Optional: true, Expires: cells[0].Floor,
		}
	})
	return &gone, publicError(err)
}
