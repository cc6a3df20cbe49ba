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

	// A guard over either of these is large.
	smallGuard = 10_000
	quickWalk  = 100 * time.Millisecond

	smallRest = time.Second
	largeRest = 10 * time.Second

	patience    = time.Second // of a page, for a listing that it has none of
	longestWalk = 5 * time.Minute
)

// allLocks is the query that every page shares.
var allLocks = slowdoor.Query{}

// A lister is a guard. Listing its entries walks its whole store.
type lister interface {
	Entries(context.Context, slowdoor.Query) (slowdoor.Page, error)
}

// A listing is what one walk found. Its waits count from its time.
type listing struct {
	slowdoor.Page
	err  error
	at   time.Time
	took time.Duration
}

func (l *listing) isLarge() bool { return l.Tracked > smallGuard || l.took > quickWalk }

func (l *listing) isStale(now time.Time) bool {
	if l.isLarge() {
		return now.Sub(l.at) >= max(largeRest, 4*l.took)
	}
	return now.Sub(l.at) >= smallRest
}

// A walker shares listings among all open pages. It makes one walk at a time,
// and none while nobody looks.
type walker struct {
	now  func() time.Time
	turn chan struct{}

	mu    sync.Mutex
	asked map[question]*answer
}

type question struct {
	guard lister
	query slowdoor.Query
}

type answer struct {
	latest  *listing
	wanted  time.Time
	walking chan struct{} // closed when the walk ends; nil if there is none
	cancel  context.CancelFunc
}

func newWalker(now func() time.Time) *walker {
	return &walker{now: now, turn: make(chan struct{}, 1), asked: map[question]*answer{}}
}

// list returns the latest listing for a query, or nil if the first is still on its
// way. A page that is only refreshing itself does not renew a query of its own
// on a large guard, so more pages do not mean more walks.
func (w *walker) list(guard lister, query slowdoor.Query, refreshing bool) *listing {
	a, walking, wait := w.ask(question{guard, query}, refreshing)
	if walking != nil {
		select {
		case <-walking:
		case <-time.After(wait):
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return a.latest
}

func (w *walker) ask(q question, refreshing bool) (a *answer, walking <-chan struct{}, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a = w.asked[q]; a == nil {
		w.makeRoom()
		a = &answer{}
		w.asked[q] = a
	}
	a.wanted = w.now()
	switch l := a.latest; {
	case a.walking != nil:
	case l == nil, l.isStale(a.wanted) && (!refreshing || q.query == allLocks || !l.isLarge() || l.err != nil):
		w.start(q, a)
	}
	if a.latest != nil && refreshing {
		return a, a.walking, quickWalk
	}
	return a, a.walking, patience
}

func (w *walker) makeRoom() {
	if len(w.asked) >= maxListings {
		w.drop(slices.MinFunc(slices.Collect(maps.Keys(w.asked)), func(a, b question) int {
			return w.asked[a].wanted.Compare(w.asked[b].wanted)
		}))
	}
}

func (w *walker) drop(q question) {
	w.asked[q].cancel()
	delete(w.asked, q)
}

func (w *walker) start(q question, a *answer) {
	ctx, cancel := context.WithTimeout(context.Background(), longestWalk)
	a.walking, a.cancel = make(chan struct{}), cancel
	go func() {
		defer cancel()
		l := w.walk(ctx, q)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.asked[q] == a {
			a.latest = l
		}
		close(a.walking)
		a.walking = nil
	}()
}

func (w *walker) walk(ctx context.Context, q question) *listing {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return &listing{err: ctx.Err(), at: w.now()}
	}
	began := time.Now()
	q.query.Limit = maxListed
	page, err := q.guard.Entries(ctx, q.query)
	return &listing{Page: page, err: err, at: w.now(), took: time.Since(began)}
}

// reset drops every listing and ends every walk, since a change has outdated them.
func (w *walker) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for q := range w.asked {
		w.drop(q)
	}
}
