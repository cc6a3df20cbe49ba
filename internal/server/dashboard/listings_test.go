package dashboard

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A slowGuard takes its time over a walk, and gives the walk's number as its locks.
type slowGuard struct {
	tracked        int
	takes          time.Duration
	walks, walking atomic.Int64
	overlapped     atomic.Bool
}

func (g *slowGuard) Entries(ctx context.Context, _ slowdoor.Query) (slowdoor.Page, error) {
	n := g.walks.Add(1)
	if g.walking.Add(1) > 1 {
		g.overlapped.Store(true)
	}
	defer g.walking.Add(-1)
	select {
	case <-time.After(g.takes):
	case <-ctx.Done():
	}
	return slowdoor.Page{Tracked: g.tracked, Locked: int(n)}, ctx.Err()
}

func withListingCache(t *testing.T, test func(*testing.T, *listingCache)) {
	synctest.Test(t, func(t *testing.T) {
		cache := newListingCache(time.Now)
		defer cache.reset()
		test(t, cache)
	})
}

func TestOpenPagesShareFewWalks(t *testing.T) {
	for name, c := range map[string]struct {
		guard       *slowGuard
		searches    bool
		least, most int64
	}{
		"small":          {&slowGuard{tracked: 10_000, takes: time.Millisecond}, false, 30, 60},
		"large":          {&slowGuard{tracked: 1_000_000, takes: 500 * time.Millisecond}, false, 5, 6},
		"slow":           {&slowGuard{tracked: 5, takes: 8 * time.Second}, false, 2, 2},
		"large searches": {&slowGuard{tracked: 1_000_000, takes: 500 * time.Millisecond}, true, 10, 10},
	} {
		withListingCache(t, func(t *testing.T, cache *listingCache) {
			var tabs sync.WaitGroup
			for tab := range 10 {
				query := allLocks
				if c.searches {
					query.Search = strconv.Itoa(tab)
				}
				tabs.Go(func() {
					for opened := time.Now(); time.Since(opened) < time.Minute; time.Sleep(time.Second) {
						asked := time.Now()
						if cache.list(c.guard, query, asked.After(opened)); time.Since(asked) > time.Second {
							t.Errorf("%s: a page waited %v", name, time.Since(asked))
						}
					}
				})
			}
			tabs.Wait()
			time.Sleep(time.Hour) // with no page open
			if n := c.guard.walks.Load(); n < c.least || n > c.most || c.guard.overlapped.Load() {
				t.Errorf("%s: ten pages made %d walks in a minute (at once: %v)", name, n, c.guard.overlapped.Load())
			}
		})
	}
}

func TestNoWalkFromBeforeAChangeIsShown(t *testing.T) {
	withListingCache(t, func(t *testing.T, cache *listingCache) {
		g := &slowGuard{takes: 1500 * time.Millisecond}
		cache.list(g, allLocks, false)
		cache.reset()
		if l := cache.list(g, allLocks, false); l != nil {
			t.Errorf("the page shows %+v", l)
		}
		if l := cache.list(g, allLocks, true); l == nil || l.Locked != 2 {
			t.Errorf("its refresh shows %+v", l)
		}
	})
}

func TestListingsAreBounded(t *testing.T) {
	withListingCache(t, func(t *testing.T, cache *listingCache) {
		g := &slowGuard{takes: time.Millisecond}
		for i := range 100 {
			cache.list(g, allLocks, true)
			cache.list(g, slowdoor.Query{Search: strconv.Itoa(i)}, false)
		}
		if len(cache.cached) != maxListings || g.walks.Load() != 101 {
			t.Errorf("%d listings are kept after %d walks", len(cache.cached), g.walks.Load())
		}
	})
}
