package slowdoor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Release removes entries, with their locks, levels and reservations, and
// returns how many there were. Given only login.User or only login.IP, it
// removes every entry that counts by it, including the address's subnet. Given
// both, it removes those that an attempt by that user from that address meets.
//
// It reads the guard's whole store, so it is for administrators and not for
// every request. Known addresses and device tokens stay.
func (guard *Guard) Release(ctx context.Context, login Login) (int, error) {
	g := guard.live.Load()
	c := g.subject(&login)
	if !c.hasUser() && !c.ip.IsValid() {
		return 0, fmt.Errorf("nothing to release: %w", ErrIncomplete)
	}

	// The store may have dropped a user's entry and kept its floor, which a
	// scan does not see.
	var lingering []store.Key
	for i := range g.rules {
		if key := g.rules[i].key(&c.parts); c.hasUser() && key.LeavesFloor {
			lingering = append(lingering, key)
		}
	}
	n, err := g.releaseWhere(ctx, lingering, c.concerns)
	if err == nil || n > 0 {
		g.emit(Event{Kind: EventReleased, Realm: c.realm, User: c.name, IP: c.ip, Count: n})
	}
	return n, err
}

// A subject is a user, an address or both, as an administrator names them.
type subject struct {
	client
	parts keyParts
}

func (g *engine) subject(login *Login) *subject {
	s := &subject{}
	g.identify(&s.client, login)
	g.fillParts(&s.parts, &s.client)
	return s
}

// concerns reports whether an entry counts by the subject's name or address,
// and agrees with as much of the two as it has.
func (s *subject) concerns(r *guardRule, key store.Key) bool {
	byUser, byIP := s.hasUser() && r.byUser(), s.ip.IsValid() && r.byAddress()
	return (byUser || byIP) && (!byUser || key.User == s.parts[r.user]) && (!byIP || key.Addr == s.parts[r.addr])
}

// ReleaseAll removes all of the guard's entries, and returns how many there
// were. Known addresses and device tokens stay.
func (guard *Guard) ReleaseAll(ctx context.Context) (int, error) {
	g := guard.live.Load()
	n, err := g.releaseWhere(ctx, nil, func(*guardRule, store.Key) bool { return true })
	if err == nil || n > 0 {
		g.emit(Event{Kind: EventReleased, Count: n})
	}
	return n, err
}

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

// releaseWhere releases the given keys, and then all stored ones that match.
func (g *engine) releaseWhere(ctx context.Context, keys []store.Key, match func(*guardRule, store.Key) bool) (int, error) {
	var (
		n      int
		failed error
	)
	release := func(key store.Key) {
		if failed != nil {
			return
		}
		var gone *rule.Entry
		if gone, failed = g.release(ctx, g.ruleByID(key.Rule), key); failed == nil && !gone.Idle() {
			n++
		}
	}
	for _, key := range keys {
		release(key)
	}
	err := g.scan(ctx, func(_ int64, r *guardRule, key store.Key, _ *rule.Entry) {
		if match(r, key) {
			release(key)
		}
	})
	return n, cmp.Or(failed, err)
}

// release empties an entry, and returns what it held.
func (g *engine) release(ctx context.Context, r *guardRule, key store.Key) (*rule.Entry, error) {
	var gone rule.Entry
	cells := []store.Cell{{Key: key}}
	err := g.space.Update(ctx, cells, func(now int64) {
		if gone.Decode(cells[0].Value) != nil {
			gone.Reset() // releasing is the way out for a damaged entry too
		}
		r.Advance(&gone, now)
		// An empty entry stays for as long as it has a floor to hide.
		empty := rule.Entry{Now: now}
		cells[0] = store.Cell{
			Key: key, Value: empty.Append(nil), Changed: true, Optional: true, Expires: cells[0].Floor,
		}
	})
	return &gone, err
}
