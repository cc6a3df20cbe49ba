package dashboard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
)

const (
	maxListings = 16
	maxListed   = 10_000 // entries in each

	// A guard is large if it tracks more entries than this, or takes longer to walk.
	smallGuard = 10_000
	quickWalk  = 100 * time.Millisecond

	// How long a listing is reused.
	smallGuardTTL = time.Second
	largeGuardTTL = 10 * time.Second

	maxPageWait = time.Second // how long a page waits for a walk to end
	longestWalk = 5 * time.Minute
)

// allLocks is the query that every page shares.
var allLocks = slowdoor.Query{}

// A lister is a guard. Listing its entries walks its whole store.
type lister interface {
	Entries(context.Context, slowdoor.Query) (slowdoor.Page, error)
}

// A listing is the result of one walk over a guard's store. The waits in its entries are
// measured from the time at.
type listing struct {
	slowdoor.Page
	err  error
	at   time.Time
	took time.Duration
}

func (l *listing) isLarge() bool { return l.Tracked > smallGuard || l.took > quickWalk }

func (l *listing) isStale(now time.Time) bool {
	if l.isLarge() {
		return now.Sub(l.at) >= max(largeGuardTTL, 4*l.took)
	}
	return now.Sub(l.at) >= smallGuardTTL
}

// A listingCache shares listings among all open pages. It runs one walk at a time, and
// only when a page asks for one.
type listingCache struct {
	now      func() time.Time
	walkSlot chan struct{}

	mu     sync.Mutex
	cached map[listingKey]*cachedListing
}

type listingKey struct {
	guard lister
	query slowdoor.Query
}

type cachedListing struct {
	latest   *listing
	lastUsed time.Time
	walking  chan struct{} // closed when the walk ends; nil if there is none
	cancel   context.CancelFunc
}

func newListingCache(now func() time.Time) *listingCache {
	return &listingCache{now: now, walkSlot: make(chan struct{}, 1), cached: map[listingKey]*cachedListing{}}
}

// list returns the latest listing for a query, or nil if the first walk has not ended. On
// a large guard, a page's automatic refresh renews only the shared allLocks query and not
// its own search, so more open pages do not mean more walks.
func (c *listingCache) list(guard lister, query slowdoor.Query, refreshing bool) *listing {
	entry, walking, wait := c.lookUp(listingKey{guard, query}, refreshing)
	if walking != nil {
		select {
		case <-walking:
		case <-time.After(wait):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return entry.latest
}

func (c *listingCache) lookUp(key listingKey, refreshing bool) (entry *cachedListing, walking <-chan struct{}, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry = c.cached[key]; entry == nil {
		c.evictIfFull()
		entry = &cachedListing{}
		c.cached[key] = entry
	}
	entry.lastUsed = c.now()
	switch l := entry.latest; {
	case entry.walking != nil:
	case l == nil, l.isStale(entry.lastUsed) && (!refreshing || key.query == allLocks || !l.isLarge() || l.err != nil):
		c.start(key, entry)
	}
	if entry.latest != nil && refreshing {
		return entry, entry.walking, quickWalk
	}
	return entry, entry.walking, maxPageWait
}

func (c *listingCache) evictIfFull() {
	if len(c.cached) >= maxListings {
		c.drop(slices.MinFunc(slices.Collect(maps.Keys(c.cached)), func(a, b listingKey) int {
			return c.cached[a].lastUsed.Compare(c.cached[b].lastUsed)
		}))
	}
}

func (c *listingCache) drop(key listingKey) {
	c.cached[key].cancel()
	delete(c.cached, key)
}

func (c *listingCache) start(key listingKey, entry *cachedListing) {
	ctx, cancel := context.WithTimeout(context.Background(), longestWalk)
	entry.walking, entry.cancel = make(chan struct{}), cancel
	go func() {
		defer cancel()
		l := c.walk(ctx, key)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.cached[key] == entry {
			entry.latest = l
		}
		close(entry.walking)
		entry.walking = nil
	}()
}

func (c *listingCache) walk(ctx context.Context, key listingKey) *listing {
	select {
	case c.walkSlot <- struct{}{}:
		defer func() { <-c.walkSlot }()
	case <-ctx.Done():
		return &listing{err: ctx.Err(), at: c.now()}
	}
	began := time.Now()
	key.query.Limit = maxListed
	page, err := key.guard.Entries(ctx, key.query)
	return &listing{Page: page, err: err, at: c.now(), took: time.Since(began)}
}

// reset drops every listing and ends every walk, since a change has outdated them.
func (c *listingCache) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.cached {
		c.drop(key)
	}
}
