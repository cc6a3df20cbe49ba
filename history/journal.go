package history

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// An Entry is a line of the journal. Fields that do not apply are zero. Its texts may be a
// client's own, so escape them wherever they are shown.
type Entry struct {
	Time time.Time
	Kind slowdoor.EventKind // an event's, or one of this package's
	Scope

	// At most 64 bytes of a name and 32 of a realm, and then [Ellipsis]. The name is hidden
	// as [slowdoor.Event.User] is.
	Realm, User string
	KnownUser   bool

	IP     netip.Addr
	Source string // a network, a range of addresses, or a device

	Signal slowdoor.EventKind // the one that has started or ended
	Rule   string             // a rule's name, or a limit's
	Wait   time.Duration      // how long a lock or a block lasts
	Count  int                // as [slowdoor.Event.Count]
	DryRun bool

	Detail  string // a signal's evidence, a store's trouble, or a limit's rate
	From    string // who made a change, or from where; see [WithOrigin]
	Replica string // which one has started, stopped or lost the store
}

// The kinds of entry that are no event of a guard's.
const (
	Started slowdoor.EventKind = "started"
	Stopped slowdoor.EventKind = "stopped"
	// Lost says that Count records could not be kept until the store was back, or were damaged.
	Lost slowdoor.EventKind = "history_lost"

	// These are for [Recorder.Note].
	Blocked        slowdoor.EventKind = "blocked"
	Unblocked      slowdoor.EventKind = "unblocked"
	UnlockLinkMade slowdoor.EventKind = "unlock_link_made"
	LimitReset     slowdoor.EventKind = "limit_reset"
	RateChanged    slowdoor.EventKind = "rate_changed"
	RateRestored   slowdoor.EventKind = "rate_restored"
)

// A topic is a part of the journal that has room of its own. The order is part of the
// stored format.
type topic int

const (
	lockTopic topic = iota
	signalTopic
	holdTopic
	changeTopic
	serviceTopic
	topicCount
)

func (t topic) column() column { return firstTopicColumn + column(t) }

// topicOf takes any kind that it does not know for a change.
func topicOf(kind slowdoor.EventKind) (_ topic, isEvent bool) {
	switch kind {
	case slowdoor.EventLocked:
		return lockTopic, true
	case slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess, slowdoor.EventSignalEnded:
		return signalTopic, true
	case slowdoor.EventLoginHeld, slowdoor.EventLoginConfirmed:
		return holdTopic, true
	case slowdoor.EventReleased, slowdoor.EventForgotten, slowdoor.EventRevoked, slowdoor.EventUnlockLinkUsed:
		return changeTopic, true
	case slowdoor.EventStoreFailed, slowdoor.EventStoreRecovered, slowdoor.EventStoreFull:
		return serviceTopic, true
	case Started, Stopped, Lost:
		return serviceTopic, false
	default:
		return changeTopic, false
	}
}

// entryOf returns the entry for an event, if it gets one.
func (r *Recorder) entryOf(e *slowdoor.Event) (Entry, bool) {
	t, isEvent := topicOf(e.Kind)
	if !isEvent {
		return Entry{}, false
	}
	entry := Entry{
		Kind: e.Kind, Scope: Scope{e.Users, e.Guard, e.Site}, Realm: e.Realm, User: e.User, KnownUser: e.KnownUser, IP: e.IP, Source: e.Source,
		Signal: e.Signal, Rule: cmp.Or(e.Rule, e.Limit), Wait: e.Wait, Count: e.Count, DryRun: e.DryRun, Detail: cmp.Or(e.Evidence, e.Message),
	}
	switch t {
	case signalTopic, changeTopic:
		entry.Site = Any
	case serviceTopic:
		entry.Scope, entry.Replica = Everything, r.replica
	case lockTopic:
		// The attempt that began the lock has a name and an address, but the lock may be on only one.
		switch e.By {
		case slowdoor.ByUser:
			entry.IP = netip.Addr{}
		case slowdoor.ByIP:
			entry.Realm, entry.User, entry.KnownUser = "", "", false
		case slowdoor.BySubnet:
			entry.Realm, entry.User, entry.KnownUser, entry.IP = "", "", false, netip.Addr{}
			if a := r.activities.of(entry.Scope); a != nil && e.IP.IsValid() {
				mask := a.rules.Load().subnet
				entry.Source = mask.Format(mask.Counted(e.IP))
			}
		case slowdoor.ByUserIP, slowdoor.ByDevice:
		}
	default:
	}
	return entry, true
}

type originKey struct{}

// WithOrigin returns a context that says who is making changes, such as "Ana at the help desk".
// That becomes the [Entry.From] of each release, revocation or note that is made with it.
func WithOrigin(ctx context.Context, origin string) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// Note adds an entry to the journal, at the present time. It is for changes of which no guard
// sends an event, such as [Blocked], and for a [slowdoor.EventTrusted] that was an
// administrator's doing: Observe takes that for a second factor. The entry must hold no secret.
func (r *Recorder) Note(ctx context.Context, entry Entry) {
	if !r.isOff() {
		r.note(ctx, &entry, r.db.now())
	}
}

func (r *Recorder) note(ctx context.Context, entry *Entry, at int64) {
	if a := r.activities.of(entry.Scope); a != nil {
		t, _ := topicOf(entry.Kind)
		stripe := r.stripes.Lock()
		a.in(stripe).tickAt(at)[t.column()]++
		r.stripes.Unlock(stripe)
		if t == changeTopic && entry.From == "" {
			entry.From, _ = ctx.Value(originKey{}).(string)
		}
		entry.Time, entry.Scope = time.UnixMilli(at), a.scope
		r.entries.add(entry)
	}
}

// The bounds of one topic's entries in one hour, for all scopes together.
const journalEntries, journalBytes = 200, 16 << 10

// An entryGroup is the entries that compete with each other for room.
type entryGroup struct {
	Scope
	kind, signal slowdoor.EventKind
	knownUser    bool
}

func (e *Entry) group() entryGroup { return entryGroup{e.Scope, e.Kind, e.Signal, e.KnownUser} }

// An entryQueue holds entries until the next drain.
type entryQueue struct {
	mu      sync.Mutex
	entries []Entry
	groups  map[entryGroup]int
}

// Once this many entries are waiting, only the first few of each group are taken, up to the second bound.
const crowdedQueue, fullQueue = 2000, 8000

func (q *entryQueue) add(e *Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	group := e.group()
	if n := q.groups[group]; n >= journalEntries || n >= 4 && len(q.entries) >= crowdedQueue || len(q.entries) >= fullQueue {
		return
	}
	if q.groups == nil {
		q.groups = map[entryGroup]int{}
	}
	q.groups[group]++

	kept := *e
	kept.Kind, kept.Signal = slowdoor.EventKind(keptText(string(e.Kind), maxName)), slowdoor.EventKind(keptText(string(e.Signal), maxName))
	kept.Realm, kept.User, kept.Rule = keptText(e.Realm, maxRealm), keptText(e.User, maxName), keptText(e.Rule, maxName)
	kept.Source, kept.Detail, kept.From = keptText(e.Source, maxDetail), keptText(e.Detail, maxDetail), keptText(e.From, maxDetail)
	kept.Replica = keptText(e.Replica, maxName)
	q.entries = append(q.entries, kept)
}

func (q *entryQueue) take() (entries []Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	entries, q.entries, q.groups = q.entries, nil, nil
	return entries
}

// A journal is one topic's entries in one hour, oldest first. When it is full it keeps each
// group's first entries, so a flood does not rewrite it.
type journal struct{ entries []Entry }

func (j *journal) Add(other *journal) {
	j.entries = append(j.entries, other.entries...)
	slices.SortStableFunc(j.entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	j.entries = trimFairly(j.entries, journalEntries, (*Entry).group)
	for size := len(j.Append(nil)); size > journalBytes; size = len(j.Append(nil)) {
		j.entries = trimFairly(j.entries, len(j.entries)*journalBytes/size, (*Entry).group)
	}
}

func (j *journal) Append(b []byte) []byte {
	for i := range j.entries {
		e := &j.entries[i]
		b = e.appendTo(appendTime(b, e.Time))
		b = appendTexts(b, string(e.Kind), string(e.Signal), e.Realm, e.User, e.Source, e.Rule, e.Detail, e.From, e.Replica)
		b = appendNumbers(appendAddress(b, e.IP), int(e.Wait/time.Second), e.Count)
		b = appendFlags(b, e.KnownUser, e.DryRun)
	}
	return b
}

func (j *journal) Decode(r *wire.Reader) {
	for r.More() {
		e := Entry{Time: readTime(r)}
		e.read(r)
		readTexts(r, (*string)(&e.Kind), (*string)(&e.Signal), &e.Realm, &e.User, &e.Source, &e.Rule, &e.Detail, &e.From, &e.Replica)
		e.IP, e.Wait, e.Count = readAddress(r), time.Duration(readNumber(r))*time.Second, readNumber(r)
		readFlags(r, &e.KnownUser, &e.DryRun)
		j.entries = append(j.entries, e)
	}
}
