package share

import (
	"container/heap"
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Processor hands out turns at parsing. Go's scheduler is fair to goroutines, so without
// it a client with a thousand costly requests would get a thousand times the time.
//
// Large requests have a queue of their own, and half the cores. So an ordinary one never
// waits for a large one, and there is always a core left to talk to the store and the app.
type Processor struct {
	ordinary, large queue
	lull            *lull
	connections     atomic.Uint64 // numbers those of all its listeners
}

// NewProcessor returns one for a number of cores. Close it when its listeners have stopped.
func NewProcessor(cores int) (*Processor, error) {
	l, err := newLull(2 * cores)
	if err != nil {
		return nil, err
	}
	p := newProcessor(cores, l.then)
	p.lull = l
	return p, nil
}

func newProcessor(cores int, atLull func(func())) *Processor {
	return &Processor{
		ordinary: queue{free: cores, maxCharge: 5 * time.Millisecond, atLull: atLull},
		large:    queue{free: max(1, cores/2), maxCharge: 100 * time.Millisecond, atLull: atLull},
	}
}

// Close frees the processor's pipe and goroutine.
func (p *Processor) Close() error { return p.lull.close() }

func (p *Processor) queueFor(large bool) *queue {
	if large {
		return &p.large
	}
	return &p.ordinary
}

const (
	// headStart is how far ahead of the clients that keep the queue busy a new one begins.
	// It covers all the turns of a login, even if the system interrupts one.
	headStart = 50 * time.Millisecond

	// minCharge stands for the work that follows a turn, such as deciding and forwarding.
	// Without it, clients with quick turns would stay ahead of a new one for minutes.
	minCharge = time.Millisecond

	// lullInterval is how long turns may follow one another at once, so that a queue of
	// quick ones soon empties.
	lullInterval = 500 * time.Microsecond

	maxRemembered = 1 << 16 // clients
)

// A queue gives the next turn to the waiting client whose turns have taken the least time.
// Time counts only while somebody waits, so a busy office builds up no debt in peace.
type queue struct {
	// A turn that seems longer than this was interrupted, which is not its client's doing.
	maxCharge time.Duration
	atLull    func(func())

	mu       sync.Mutex
	free     int
	lines    map[client]*line
	order    byTime
	lastLull time.Time

	spent map[client]time.Duration
	level time.Duration // the most that any client had spent when it got a turn
}

// A line is one client's waiting requests.
type line struct {
	client  client
	spent   time.Duration
	waiters list.List // of channels, each closed when its turn comes
	index   int       // in the queue's order
}

// A turn is the right to parse, until end is called.
type turn struct {
	queue  *queue
	client client
	start  time.Time
}

// take returns nil if ctx ends first.
func (q *queue) take(ctx context.Context, who client) *turn {
	if ctx.Err() != nil {
		return nil
	}
	q.mu.Lock()
	if q.free > 0 {
		q.free--
		q.mu.Unlock()
		return &turn{q, who, time.Now()}
	}
	l, called := q.lineOf(who), make(chan struct{})
	place := l.waiters.PushBack(called)
	q.mu.Unlock()

	select {
	case <-called:
		return &turn{q, who, time.Now()}
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-called: // at the same moment
		q.passOn()
	default:
		q.remove(l, place)
	}
	return nil
}

func (t *turn) end() {
	if q := t.queue; q.finish(t) {
		// Requests that are past their turn come before those that are waiting for one.
		q.atLull(func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.lastLull = time.Now()
			q.passOn()
		})
	}
}

// finish charges a turn and passes it on, unless that has to wait for a lull.
func (q *queue) finish(t *turn) (needsLull bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.order) > 0 {
		now := time.Now()
		q.charge(t.client, min(max(now.Sub(t.start), minCharge), q.maxCharge))
		if now.Sub(q.lastLull) > lullInterval {
			return true
		}
	}
	q.passOn()
	return false
}

func (q *queue) spentBy(who client) time.Duration { return max(q.spent[who], q.level-headStart) }

func (q *queue) charge(who client, d time.Duration) {
	if q.spent == nil || len(q.spent) >= maxRemembered {
		q.spent = map[client]time.Duration{}
	}
	q.spent[who] = q.spentBy(who) + d
	if l := q.lines[who]; l != nil {
		l.spent = q.spent[who]
		heap.Fix(&q.order, l.index)
	}
}

// passOn gives a turn that has ended to the next in order.
func (q *queue) passOn() {
	if len(q.order) == 0 {
		q.free++
		q.spent, q.level = nil, 0
		return
	}
	l := q.order[0]
	q.level = max(q.level, l.spent)
	close(l.waiters.Front().Value.(chan struct{}))
	q.remove(l, l.waiters.Front())
}

func (q *queue) lineOf(who client) *line {
	if q.lines == nil {
		q.lines = map[client]*line{}
	}
	if q.lines[who] == nil {
		q.lines[who] = &line{client: who, spent: q.spentBy(who)}
		heap.Push(&q.order, q.lines[who])
	}
	return q.lines[who]
}

func (q *queue) remove(l *line, place *list.Element) {
	if l.waiters.Remove(place); l.waiters.Len() == 0 {
		heap.Remove(&q.order, l.index)
		delete(q.lines, l.client)
	}
}

// byTime is a heap of lines, with the one that has spent least on top.
type byTime []*line

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].spent < h[j].spent }

func (h byTime) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byTime) Push(l any) {
	l.(*line).index = len(*h)
	*h = append(*h, l.(*line))
}

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
