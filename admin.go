package slowdoor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// An Entry is what one rule currently holds against one user, address or device.
type Entry struct {
	ID   string // for [Guard.ReleaseEntry]; safe in a URL
	Rule string
	By   By // what the rule counts by

	// Identifier is "mara", "192.0.2.7", "mara|192.0.2.7" or "192.0.2.0/24".
	// It has at most 64 bytes of the name, which are a client's own, or is
	// hidden as [Event.User] is.
	Identifier string

	// The parts of Identifier, each of them empty if the rule does not count by it.
	Label  string // the name, after its realm and a slash; folded unless the rule is for trusted lanes
	Device string // the first 8 hex digits of the device's id

	// Network is the address or the subnet. It is invalid for clients with no address. So it
	// is for an entry that was made under a longer prefix than the policy has now, which
	// refuses nobody.
	Network netip.Prefix

	Failures int // during a lock, the count that caused it
	InFlight int
	Level    int // 1 for the shortest lock, and one more for each doubling

	Locked  bool          // the rule refuses attempts now
	Demoted bool          // the rule sends attempts to their next lane now
	DryRun  bool          // it only reports the above
	Wait    time.Duration // how much longer, in whole seconds
}

// isLocked is [Entry.Locked].
func (r *compiledRule) isLocked(e *rule.Entry) bool { return !r.demotes() && r.Judge(e).Until != 0 }

// describe fills in what an entry holds. What follows from its key is left to
// [engine.describeKey], since most entries that are described never make it to a page.
func describe(now int64, r *compiledRule, e *rule.Entry) Entry {
	entry := Entry{Rule: r.name, By: r.by, Label: string(e.Label), Failures: r.Count(e), InFlight: len(e.Reservations), Level: e.Level}
	if until := r.Judge(e).Until; until != 0 {
		entry.Locked, entry.Demoted, entry.Wait = !r.demotes(), r.demotes(), wholeSeconds(until-now)
		entry.DryRun = r.reportsOnly()
	}
	return entry
}

func (g *engine) describeKey(entry *Entry, key store.Key) {
	r := g.ruleByID(key.Rule)
	entry.ID, entry.Identifier, entry.Network = entryID(key), g.identifier(r, key, entry.Label), g.network(r, key)
	if r.by == ByDevice {
		entry.Device = shortID(key.Addr)
	}
}

func (g *engine) identifier(r *compiledRule, key store.Key, label string) string {
	switch r.by {
	case ByUser:
		return label
	case ByIP, BySubnet:
		return g.mask(r).Format(key.Addr)
	case ByDevice:
		return label + "|" + shortID(key.Addr)
	default:
		return label + "|" + g.mask(r).Format(key.Addr)
	}
}

func (g *engine) mask(r *compiledRule) ident.Mask {
	if r.by == BySubnet {
		return g.subnetMask
	}
	return g.ipMask
}

// network is [Entry.Network].
func (g *engine) network(r *compiledRule, key store.Key) netip.Prefix {
	if network := g.mask(r).Network(key.Addr); r.byAddress() && network.Addr().As16() == key.Addr {
		return network
	}
	return netip.Prefix{}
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

// A subject is a user, an address or both, as an administrator names them. With
// neither it stands for everyone. A realm with no user leaves other realms' users out.
type subject struct {
	client
	parts  keyParts
	others []keyParts // for the account's other names

	// inRealm is set for a realm with no user. See [engine.inRealm].
	inRealm func(key store.Key, label string) bool
}

func (g *engine) subject(login *Login) *subject {
	s := &subject{}
	g.identify(&s.client, &s.parts, login)
	if login.Realm != "" && !s.hasUser() {
		s.inRealm = g.inRealm(login.Realm)
	}
	return s
}

// leavesOut reports whether an entry is outside the subject's realm. One that counts by
// address alone is in no realm, so it stays only if the subject has an address.
func (s *subject) leavesOut(r *compiledRule, key store.Key, e *rule.Entry) bool {
	switch {
	case s.inRealm == nil:
		return false
	case r.byUser():
		return !s.inRealm(key, string(e.Label))
	}
	return !s.ip.IsValid()
}

func (s *subject) allParts() []keyParts { return append([]keyParts{s.parts}, s.others...) }

// wholeSubject is subject, with all the names of the user's account.
func (g *engine) wholeSubject(ctx context.Context, login *Login) (*subject, error) {
	s := g.subject(login)
	if !s.hasUser() {
		return s, nil
	}
	name := g.names().Account(login.User)
	err := g.changeRecords(ctx, login.Realm, []string{name}, func(rs trust.Records, _ int64) {
		s.others = nil
		for _, r := range rs.Account(name)[1:] {
			parts := s.parts
			parts[exactName], parts[foldedName] = g.hashName(login.Realm, r.Name), g.hashCounted(login.Realm, r.Name)
			s.others = append(s.others, parts)
		}
	})
	if errors.Is(err, wire.ErrDamaged) {
		err = nil // the name's own entries can still be released
	}
	return s, err
}

func (s *subject) isEveryone() bool { return !s.hasUser() && !s.ip.IsValid() }

// pattern matches the rule's entries that agree with as much of the subject as it
// has. It is false if the rule counts by neither the subject's name nor its address.
func (s *subject) pattern(r *compiledRule, parts *keyParts) (_ store.Pattern, ok bool) {
	byUser, byIP := s.hasUser() && r.byUser(), s.ip.IsValid() && r.byAddress()
	return store.Pattern{Key: r.key(parts), AnyUser: r.user != noPart && !byUser, AnyAddr: r.addr != noPart && !byIP}, byUser || byIP
}

// An entryVisitor is shown an entry that has been brought up to date. It may be shown one twice.
type entryVisitor func(now int64, r *compiledRule, key store.Key, e *rule.Entry)

// decoding passes on the cells that are entries of the guard's rules.
func (g *engine) decoding(visit entryVisitor) store.Visitor {
	var e rule.Entry
	return func(now int64, key store.Key, value []byte) {
		if r := g.ruleByID(key.Rule); r != nil && e.Decode(value) == nil {
			r.Advance(&e, now)
			visit(now, r, key, &e)
		}
	}
}

// entriesAbout visits the entries that concern a subject. Only for everyone does
// it read the whole store.
func (g *engine) entriesAbout(ctx context.Context, who *subject, visit entryVisitor) error {
	if who.isEveryone() {
		return publicError(g.space.Scan(ctx, g.decoding(visit)))
	}
	var patterns []store.Pattern
	for i := range g.rules {
		for _, parts := range who.allParts() {
			if p, ok := who.pattern(&g.rules[i], &parts); ok && !slices.Contains(patterns, p) {
				patterns = append(patterns, p)
			}
		}
	}
	return publicError(g.space.Find(ctx, patterns, g.decoding(func(now int64, r *compiledRule, key store.Key, e *rule.Entry) {
		if slices.ContainsFunc(patterns, func(p store.Pattern) bool { return p.Matches(&key) }) {
			visit(now, r, key, e)
		}
	})))
}
