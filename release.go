package slowdoor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Release removes entries, with their locks, levels and reservations, and
// returns how many there were. Given only login.User or only login.IP, it
// removes every entry that counts by it, including the address's subnet. Given
// both, it removes those that an attempt by that user from that address meets. With an
// address and a realm, it leaves the entries of other realms' users alone.
//
// A user stands for all the [Account.Names]. Known addresses and device tokens stay.
func (guard *Guard) Release(ctx context.Context, login Login) (int, error) {
	g := guard.live.Load()
	who, err := g.wholeSubject(ctx, &login)
	if err != nil {
		return 0, err
	}
	if who.isEveryone() {
		return 0, fmt.Errorf("nothing to release: %w", ErrIncomplete)
	}
	return g.releaseAbout(ctx, who)
}

// ReleaseAll removes all of the guard's entries, and returns how many there were. It
// reads the guard's whole store. Known addresses and device tokens stay.
func (guard *Guard) ReleaseAll(ctx context.Context) (int, error) {
	g := guard.live.Load()
	// The floors of all sets of users are in one table, so a named set must leave it alone.
	if s, ok := store.Of(g.cfg.Store).Backend.(floorKeeper); ok && g.cfg.Users == "" {
		s.DropFloors(g.cfg.Name)
	}
	return g.releaseAbout(ctx, &subject{})
}

// A floorKeeper is a store that evicts entries and keeps their debts, where no scan
// sees them. A shared store evicts none.
type floorKeeper interface{ DropFloors(space string) }

// ReleaseEntry removes the entry with an [Entry.ID], or returns [ErrNotFound].
func (guard *Guard) ReleaseEntry(ctx context.Context, id string) error {
	g := guard.live.Load()
	r, key, err := g.parseEntryID(id)
	if err != nil {
		return err
	}
	gone, err := g.release(ctx, key)
	if err != nil {
		return err
	}
	if gone.Idle() {
		return errNoEntry
	}
	g.emit(ctx, Event{Kind: EventReleased, User: string(gone.Label), IP: r.address(key), Rule: r.name, Count: 1})
	return nil
}

// releaseBatch is how many entries are released in one update. Decisions on any of
// them wait for it.
const releaseBatch = 32

// releaseAbout releases the entries that concern a subject, and sends one event.
func (g *engine) releaseAbout(ctx context.Context, who *subject) (int, error) {
	var (
		n      int
		failed error
		batch  []store.Key
	)
	flush := func() {
		if failed == nil && len(batch) > 0 {
			var gone []rule.Entry
			gone, failed = g.releaseKeys(ctx, batch)
			for i := range gone {
				n += int(flag(!gone[i].Idle()))
			}
		}
		batch = batch[:0]
	}
	add := func(key store.Key) {
		if !slices.Contains(batch, key) {
			batch = append(batch, key)
		}
		if len(batch) == releaseBatch {
			flush()
		}
	}
	// A full store may have dropped a user's entry and kept its debt as a floor
	// (see [store.Cell]). No search sees those, so they are released by key.
	for i := range g.rules {
		if r := &g.rules[i]; who.hasUser() && r.emptyKey.LeavesFloor {
			for _, parts := range who.allParts() {
				add(r.key(&parts))
			}
		}
	}
	err := g.entriesAbout(ctx, who, func(_ int64, r *compiledRule, key store.Key, e *rule.Entry) {
		if !who.leavesOut(r, key, e) {
			add(key)
		}
	})
	flush()
	if err = cmp.Or(failed, err); err == nil || n > 0 {
		e := Event{Kind: EventReleased, Realm: who.realm, IP: who.ip, Count: n}
		g.nameUser(&e, who.name, who.mayBeSecret())
		g.emit(ctx, e)
	}
	return n, err
}

// release empties an entry, and returns what it held.
func (g *engine) release(ctx context.Context, key store.Key) (*rule.Entry, error) {
	gone, err := g.releaseKeys(ctx, []store.Key{key})
	if err != nil {
		return nil, err
	}
	return &gone[0], nil
}

// releaseKeys empties entries, and returns what they held. The keys must differ, and
// belong to the guard's rules.
func (g *engine) releaseKeys(ctx context.Context, keys []store.Key) ([]rule.Entry, error) {
	gone, cells := make([]rule.Entry, len(keys)), make([]store.Cell, len(keys))
	for i, key := range keys {
		cells[i].Key = key
	}
	err := g.space.Update(ctx, cells, func(now int64) {
		// If a key has a floor, an empty entry has to stay and override it.
		empty := (&rule.Entry{Now: now}).Append(nil)
		for i, c := range cells {
			if gone[i].Decode(c.Value) != nil {
				gone[i].Reset() // releasing is the way out for a damaged entry too
			}
			g.ruleByID(c.Key.Rule).Advance(&gone[i], now)
			cells[i] = store.Cell{Key: c.Key, Value: empty, Changed: true, Optional: true, Expires: c.Floor}
		}
	})
	if err != nil {
		return nil, publicError(err)
	}
	return gone, nil
}
